package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
)

// A model splits one word into tokens of its vocabulary.
type model interface {
	appendIDs(ids []int32, word string) []int32

	// appendPieces is appendIDs with offsets.
	appendPieces(pieces []piece, word string) []piece

	vocabulary() *vocabulary
}

// modelSpec holds the settings of every kind of model at once, so that the
// vocabulary, which is nearly all of the file, is not parsed twice.
type modelSpec struct {
	Type         string          `json:"type"`
	Vocab        json.RawMessage `json:"vocab"`
	Merges       json.RawMessage `json:"merges"`
	UnknownToken *string         `json:"unk_token"`
	Prefix       *string         `json:"continuing_subword_prefix"`
	MaxWordChars *int            `json:"max_input_chars_per_word"`
	Suffix       string          `json:"end_of_word_suffix"`
	UnknownID    *int32          `json:"unk_id"`
	Dropout      float64         `json:"dropout"`
	FuseUnknown  bool            `json:"fuse_unk"`
	ByteFallback bool            `json:"byte_fallback"`
	IgnoreMerges bool            `json:"ignore_merges"`

	built       model // if it was read from another kind of file
	exactScores bool  // as when a class of transformers reads the file with Python's own parser
	inFloat32   bool  // as when it calls SentencePiece
}

func newModel(spec *modelSpec) (model, error) {
	if spec == nil {
		return nil, errors.New(`not a tokenizer.json: it has no "model"`)
	}
	if spec.built != nil {
		return spec.built, nil
	}
	switch kind := spec.kind(); kind {
	case "WordPiece":
		return newWordPiece(spec)
	case "BPE":
		return parseBPE(spec)
	case "Unigram":
		return parseUnigram(spec)
	case "WordLevel":
		return newWordLevel(spec)
	default:
		return nil, unsupportedError{"model", kind}
	}
}

// kind works out the type from the settings when the file is too old to state it.
func (spec *modelSpec) kind() string {
	switch {
	case spec.Type != "":
		return spec.Type
	case spec.Merges != nil:
		return "BPE"
	case bytes.HasPrefix(spec.Vocab, []byte("[")):
		return "Unigram"
	case spec.Prefix != nil && spec.MaxWordChars != nil:
		return "WordPiece"
	}
	return "WordLevel"
}
