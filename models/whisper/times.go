package whisper

import (
	"slices"

	"github.com/tenon-ml/tenon/models/internal/decoding"
)

// timeRule keeps the tokens in the form <start> text <end> <start> text <end>, with times that never go back.
func (m *Model) timeRule(generated []int32, scores []float32) {
	first, n := m.prompts.firstTime(), len(generated)
	text, times := scores[:first], scores[first:]
	scores[m.prompts.NoTimes] = decoding.Never
	if n == 0 {
		decoding.Forbid(text)
		if latest := m.prompts.LatestStart; latest != nil && *latest < len(times) {
			decoding.Forbid(times[*latest+1:])
		}
		return
	}
	afterTime := generated[n-1] >= first
	closed := afterTime && n > 1 && generated[n-2] < first
	if closed {
		decoding.Forbid(text[:m.search.Stop[0]])
	} else if afterTime {
		decoding.Forbid(times)
	}
	for _, id := range slices.Backward(generated) {
		if id < first {
			continue
		}
		if !closed {
			id++ // a segment ends after it starts, but the next may start as it ends
		}
		decoding.Forbid(times[:id-first])
		break
	}
	// A time's probability is spread over its neighbours, so they compete with the text together.
	together := float32(decoding.LogSumExp(times))
	if !slices.ContainsFunc(text, func(score float32) bool { return score >= together }) {
		decoding.Forbid(text)
	}
}

// A span is the tokens of a segment, and its frames within the window.
type span struct {
	tokens     []int32
	start, end int
}

// split divides a window's tokens where two times meet, and says how many frames they cover. Text after the last
// such place is cut off by the window, and is left for the next, unless a time closes it.
func (p *prompts) split(tokens []int32, frames int) (spans []span, covered int) {
	isTime := func(i int) bool { return i >= 0 && tokens[i] >= p.firstTime() }
	frameOf := func(i int) int { return max(0, int(tokens[i]-p.firstTime())) * framesPerTime }
	from, last := 0, len(tokens)-1
	for i := 1; i <= last; i++ {
		if isTime(i-1) && isTime(i) {
			spans = append(spans, span{tokens[from:i:i], frameOf(from), frameOf(i - 1)})
			from = i
		}
	}
	if len(spans) == 0 {
		end := frames
		for i := range tokens {
			if frameOf(i) > 0 {
				end = frameOf(i)
			}
		}
		return []span{{tokens, 0, end}}, frames
	}
	if isTime(last) && !isTime(last-1) {
		return append(spans, span{tokens[from:], frameOf(from), frameOf(last)}), frames
	}
	if end := spans[len(spans)-1].end; end > 0 {
		return spans, min(end, frames)
	}
	return spans, frames
}
