package bert

import (
	"fmt"
	"math"
	"slices"
)

// LongTexts says what becomes of a text that has more than [Model.MaxTokens] tokens.
type LongTexts int

const (
	// Refuse makes it a [*TooLongError].
	Refuse LongTexts = iota

	// Truncate drops its end, as sentence-transformers does.
	Truncate

	// Average splits it into consecutive windows, each with the model's special tokens and prompt, and gives
	// the mean of their vectors, weighted by the text's tokens in each. If the model ends by normalising its
	// vectors, the mean is normalised too. [Model.Tokenize], which has one row for a text, still refuses it.
	Average
)

// A TooLongError is the error for the first text that the model cannot read whole.
type TooLongError struct {
	Index     int // of the text among those of the call, from 0
	Tokens    int // of the text, with the model's special tokens and prompt
	MaxTokens int
}

func (e *TooLongError) Error() string {
	return fmt.Sprintf(
		"text %d has %d tokens, and the model reads at most %d; shorten it, or set bert.Options.LongTexts",
		e.Index, e.Tokens, e.MaxTokens)
}

// windows splits the ids of a long text. It returns nil if the prompt leaves no room for any of them.
func (r *textReader) windows(index int, ids []int32) []sequence {
	// A prompt's last token may join the text's first, and then counts as text.
	opening := ids[:commonPrefix(ids[:len(ids)-len(r.closing)], r.opening)]
	text := ids[len(opening) : len(ids)-len(r.closing)]
	room := r.maxTokens - len(opening) - len(r.closing)
	if room < 1 {
		return nil
	}
	var windows []sequence
	for part := range slices.Chunk(text, room) {
		share := float32(len(part)) / float32(len(text))
		windows = append(windows, sequence{index: index, ids: slices.Concat(opening, part, r.closing), share: share})
	}
	return windows
}

func commonPrefix(a, b []int32) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// windowSums holds, by a text's index, the weighted sum of the vectors of its windows.
type windowSums map[int][]float64

func (sums windowSums) add(window sequence, vector []float32) {
	if sums[window.index] == nil {
		sums[window.index] = make([]float64, len(vector))
	}
	sum := sums[window.index]
	for i, value := range vector {
		sum[i] += float64(window.share) * float64(value)
	}
}

// meanOf turns one of the sums into a text's vector.
func meanOf(sum []float64, normalized bool) []float32 {
	length := 1.0
	if normalized {
		var squares float64
		for _, value := range sum {
			squares += value * value
		}
		length = max(math.Sqrt(squares), leastNorm)
	}
	mean := make([]float32, len(sum))
	for i, value := range sum {
		mean[i] = float32(value / length)
	}
	return mean
}
