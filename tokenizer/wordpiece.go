package tokenizer

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// wordPiece takes the longest token that starts a word, then the longest
// continuation each time. A word that it cannot finish is one unknown token.
type wordPiece struct {
	vocab        *vocabulary
	unknown      int32
	prefix       string
	maxWordChars int
}

func newWordPiece(spec *modelSpec) (model, error) {
	switch {
	case spec.UnknownToken == nil:
		return nil, errors.New("model has no unk_token")
	case spec.Prefix == nil:
		return nil, errors.New("model has no continuing_subword_prefix")
	case spec.MaxWordChars == nil || *spec.MaxWordChars < 0:
		return nil, errors.New("model has no max_input_chars_per_word, or a negative one")
	}
	vocab, err := parseVocabulary(spec.Vocab)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	unknown, err := vocab.unknownID(*spec.UnknownToken)
	return &wordPiece{vocab, unknown, *spec.Prefix, *spec.MaxWordChars}, err
}

func (w *wordPiece) vocabulary() *vocabulary { return w.vocab }

func (w *wordPiece) appendIDs(ids []int32, word string) []int32 {
	if len(word) > w.maxWordChars && utf8.RuneCountInString(word) > w.maxWordChars {
		return append(ids, w.unknown)
	}
	before := len(ids)
	for prefix := ""; word != ""; prefix = w.prefix {
		id, size := w.longestPiece(prefix, word)
		if size == 0 {
			return append(ids[:before], w.unknown)
		}
		ids, word = append(ids, id), word[size:]
	}
	return ids
}

func (w *wordPiece) appendPieces(pieces []piece, word string) []piece {
	var scratch [16]int32
	ids := w.appendIDs(scratch[:0], word)
	start, prefix := 0, ""
	for _, id := range ids[:len(ids)-1] {
		_, size := w.longestPiece(prefix, word[start:])
		pieces = append(pieces, piece{id, start, start + size})
		start, prefix = start+size, w.prefix
	}
	return append(pieces, piece{ids[len(ids)-1], start, len(word)})
}

// longestPiece returns the longest token that is prefix followed by the first
// size bytes of word. The size is 0 if there is none.
func (w *wordPiece) longestPiece(prefix, word string) (id int32, size int) {
	size = max(0, min(len(word), w.vocab.longest-len(prefix)))
	var scratch [128]byte
	joined := append(append(scratch[:0], prefix...), word[:size]...)
	for ; size > 0; size-- {
		if size < len(word) && !utf8.RuneStart(word[size]) {
			continue
		}
		if id, ok := w.vocab.idOfBytes(joined[:len(prefix)+size]); ok {
			return id, size
		}
	}
	return 0, 0
}
