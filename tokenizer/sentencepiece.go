package tokenizer

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// pieceModel is what encoding needs of SentencePiece's ModelProto.
type pieceModel struct {
	tokens []string
	scores []float64
	types  []int32 // GGUF has the same values

	algorithm                               uint64
	byteFallback, spaceIsSuffix             bool
	unknown, bos, eos                       int32
	charsMap                                []byte
	addsPrefix, collapsesSpace, marksSpaces bool
}

// The values of pieceModel.algorithm.
const (
	unigramAlgorithm = 1
	bpeAlgorithm     = 2
)

// maxPieceLen bounds the work of finding merges, which tries every cut of every piece.
const maxPieceLen = 1024

var errNotPieceModel = errors.New("not a SentencePiece model, or one that is cut off")

// A protoField is a field of a protocol buffer. It has a value or data, by its wire type.
type protoField struct {
	number protowire.Number
	value  uint64
	data   []byte
}

func eachField(message []byte, visit func(protoField) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return errNotPieceModel
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		field, body := protoField{number: number}, message[tagSize:size]
		switch kind {
		case protowire.VarintType:
			field.value, _ = protowire.ConsumeVarint(body)
		case protowire.Fixed32Type:
			bits, _ := protowire.ConsumeFixed32(body)
			field.value = uint64(bits)
		case protowire.BytesType:
			field.data, _ = protowire.ConsumeBytes(body)
		}
		if err := visit(field); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

func parsePieceModel(data []byte) (*pieceModel, error) {
	m := &pieceModel{
		algorithm: unigramAlgorithm, bos: 1, eos: 2, addsPrefix: true, collapsesSpace: true, marksSpaces: true,
	}
	complete := false // the normalizer's settings are written after the pieces and the trainer's
	err := eachField(data, func(f protoField) error {
		switch f.number {
		case 1:
			return m.addPiece(f.data)
		case 2:
			return eachField(f.data, m.setTrainerField)
		case 3:
			complete = true
			return eachField(f.data, m.setNormalizerField)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case !complete || len(m.tokens) == 0:
		return nil, errNotPieceModel
	case m.algorithm != unigramAlgorithm && m.algorithm != bpeAlgorithm:
		return nil, unsupportedError{"SentencePiece's model_type", "word or char"}
	case m.spaceIsSuffix:
		return nil, unsupportedError{"SentencePiece's setting", "treat_whitespace_as_suffix"}
	}
	return m, nil
}

func (m *pieceModel) addPiece(message []byte) error {
	var token []byte
	score, kind := 0.0, ggufNormal
	err := eachField(message, func(f protoField) error {
		switch f.number {
		case 1:
			token = f.data
		case 2:
			score = float64(math.Float32frombits(uint32(f.value)))
		case 3:
			kind = int32(f.value)
		}
		return nil
	})
	switch id := len(m.tokens); {
	case err != nil || len(token) == 0:
		return errNotPieceModel
	case id == maxListed:
		return fmt.Errorf("there are more than the limit of %d pieces", maxListed)
	case len(token) > maxPieceLen:
		return fmt.Errorf("piece %d has %d bytes, and the limit is %d", id, len(token), maxPieceLen)
	case math.IsNaN(score):
		return fmt.Errorf("the score of piece %d is NaN", id)
	}
	m.tokens, m.scores, m.types = append(m.tokens, string(token)), append(m.scores, score), append(m.types, kind)
	return nil
}

func (m *pieceModel) setTrainerField(f protoField) error {
	switch f.number {
	case 3:
		m.algorithm = f.value
	case 24:
		m.spaceIsSuffix = f.value != 0
	case 35:
		m.byteFallback = f.value != 0
	case 40:
		m.unknown = int32(f.value)
	case 41:
		m.bos = int32(f.value)
	case 42:
		m.eos = int32(f.value)
	}
	return nil
}

func (m *pieceModel) setNormalizerField(f protoField) error {
	switch f.number {
	case 2:
		m.charsMap = f.data
	case 3:
		m.addsPrefix = f.value != 0
	case 4:
		m.collapsesSpace = f.value != 0
	case 5:
		m.marksSpaces = f.value != 0
	}
	return nil
}
