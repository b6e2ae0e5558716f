package tokenizer

import (
	"errors"
	"fmt"
)

// wordLevel gives one token for each word.
type wordLevel struct {
	vocab   *vocabulary
	unknown int32
}

func newWordLevel(spec *modelSpec) (model, error) {
	if spec.UnknownToken == nil {
		return nil, errors.New("model has no unk_token")
	}
	vocab, err := parseVocabulary(spec.Vocab)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	unknown, err := vocab.unknownID(*spec.UnknownToken)
	return &wordLevel{vocab, unknown}, err
}

func (w *wordLevel) vocabulary() *vocabulary { return w.vocab }

func (w *wordLevel) id(word string) int32 {
	if id, ok := w.vocab.id(word); ok {
		return id
	}
	return w.unknown
}

func (w *wordLevel) appendIDs(ids []int32, word string) []int32 { return append(ids, w.id(word)) }

func (w *wordLevel) appendPieces(pieces []piece, word string) []piece {
	return append(pieces, piece{w.id(word), 0, len(word)})
}
