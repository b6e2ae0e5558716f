package bert

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/tokenizer"
)

// LongTexts says what becomes of a text that has more than [Model.MaxTokens] tokens, or of a pair that has.
// [Model.Entities] and [Model.Answer] need no such choice: they read any text whole, in overlapping windows.
type LongTexts int

// The choices.
const (
	// Refuse, the default, makes it a [*TooLongError].
	Refuse LongTexts = iota

	// Truncate drops its end, as sentence-transformers does. Of a pair, the longer text is cut first.
	Truncate

	// Average splits it into consecutive windows, each with the model's special tokens and prompt, and gives
	// the mean of their vectors, weighted by the text's tokens in each. If the model ends by normalising its
	// vectors, the mean is normalised too. Scores are averaged in the same way, and each window of a pair has
	// the whole query. [Model.Tokenize], which has one row for a text, still refuses it.
	Average
)

// A TooLongError is the error for the first text that a model cannot read whole. See [LongTexts].
type TooLongError struct {
	Index     int // of the text among those of the call, from 0
	Tokens    int // of the text, with the model's special tokens, the prompt and any query
	MaxTokens int
}

func (e *TooLongError) Error() string {
	return fmt.Sprintf("text %d has %d tokens, and the model reads at most %d; shorten it, or set Options.LongTexts",
		e.Index, e.Tokens, e.MaxTokens)
}

// windows splits the ids of a long text. It returns nil if the prompt leaves no room for any of them.
func (r *textReader) windows(ids []int32) []sequence {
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
		windows = append(windows, sequence{ids: slices.Concat(opening, part, r.closing), share: share})
	}
	return windows
}

// pairWindows splits the second text of a pair that has so many tokens. It returns nil if the first leaves no room.
func (r *textReader) pairWindows(first, second string, tokens int) ([]sequence, error) {
	frame, err := r.tokenizer.EncodePair(first, "", tokenizer.EncodeOptions{})
	if err != nil || len(frame.IDs) >= r.maxTokens {
		return nil, err
	}
	encodings, err := r.tokenizer.EncodePairWindows(first, second, 0, tokenizer.EncodeOptions{MaxLength: r.maxTokens})
	windows := r.sequencesOf(encodings)
	for i, window := range windows {
		windows[i].share = float32(len(window.ids)-len(frame.IDs)) / float32(tokens-len(frame.IDs))
	}
	return windows, err
}

func (r *textReader) sequencesOf(encodings []tokenizer.Encoding) (sequences []sequence) {
	for _, e := range encodings {
		sequences = append(sequences, r.sequenceOf(e))
	}
	return sequences
}

// overlapFor returns how many tokens neighbouring windows share, if each has room for so many.
func overlapFor(room int) int {
	const usual = 128 // as in transformers' pipeline for answers
	return min(usual, room/2)
}

func commonPrefix(a, b []int32) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// byText gives each of count texts the result of its sequence, or the weighted mean of those of its windows.
func byText(count int, sequences []sequence, results [][]float32, normalized bool) [][]float32 {
	texts, sums := make([][]float32, count), map[int][]float64{}
	for i, s := range sequences {
		if s.share == 0 {
			texts[s.index] = results[i]
			continue
		}
		if sums[s.index] == nil {
			sums[s.index] = make([]float64, len(results[i]))
		}
		for j, value := range results[i] {
			sums[s.index][j] += float64(s.share) * float64(value)
		}
	}
	for index, sum := range sums {
		texts[index] = meanOf(sum, normalized)
	}
	return texts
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
