package tokenizer

import (
	"fmt"
	"math"
)

// EncodeWindows covers a text with encodings of at most opts.MaxLength ids, each with the special tokens.
// Neighbours share overlap tokens, which transformers calls the stride. A text that fits gives one window.
func (t *Tokenizer) EncodeWindows(text string, overlap int, opts EncodeOptions) ([]Encoding, error) {
	room, err := t.processor.single.room(opts)
	if err != nil {
		return nil, err
	}
	whole, err := t.read(text, math.MaxInt, opts)
	if err != nil {
		return nil, err
	}
	return whole.windows(room, overlap, func(window sequence) Encoding {
		return t.processor.fill(t.processor.single, window, sequence{}, opts)
	})
}

// EncodePairWindows is like [Tokenizer.EncodeWindows] for the second text of a pair, such as a passage.
// Every window has the whole of the first, such as a question.
func (t *Tokenizer) EncodePairWindows(first, second string, overlap int, opts EncodeOptions) ([]Encoding, error) {
	room, err := t.processor.pair.room(opts)
	if err != nil {
		return nil, err
	}
	a, b, err := t.readPair(first, second, math.MaxInt, opts)
	if err != nil {
		return nil, err
	}
	left := room - len(a.ids)
	if left < len(b.ids) && left <= max(overlap, 0) {
		return nil, fmt.Errorf("tokenizer: the first text has %d tokens, which leaves too few of the "+
			"maximum length %d for windows that overlap by %d", len(a.ids), opts.MaxLength, overlap)
	}
	return b.windows(left, overlap, func(window sequence) Encoding {
		return t.processor.fill(t.processor.pair, a, window, opts)
	})
}

func (s sequence) windows(size, overlap int, encode func(sequence) Encoding) ([]Encoding, error) {
	switch {
	case overlap < 0:
		return nil, fmt.Errorf("tokenizer: overlap %d is negative", overlap)
	case len(s.ids) > size && overlap >= size:
		return nil, fmt.Errorf("tokenizer: overlap %d is not less than a window's %d tokens of text", overlap, size)
	}
	var windows []Encoding
	for start := 0; ; start += size - overlap {
		end := start + min(size, len(s.ids)-start)
		windows = append(windows, encode(s.slice(start, end)))
		if end == len(s.ids) {
			return windows, nil
		}
	}
}
