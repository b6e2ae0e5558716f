package bert_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/tenontest"
)

// mixedBatch has texts of 40 tokens with their padding, which holds the given id.
func mixedBatch(lengths []int32, padding int32) bert.Input {
	const seq = 40
	ids, types := slices.Repeat([]int32{padding}, len(lengths)*seq), make([]int32, len(lengths)*seq)
	for row, length := range lengths {
		for i := range min(length, seq) {
			ids[row*seq+int(i)], types[row*seq+int(i)] = (7*i+int32(row))%50, i%2
		}
	}
	return bert.Input{
		IDs: tenon.FromSlice(ids, len(lengths), seq), TypeIDs: tenon.FromSlice(types, len(lengths), seq),
		Lengths: tenon.FromSlice(lengths),
	}
}

func withoutPadding(states tenon.Tensor, in bert.Input) tenon.Tensor {
	positions := tenon.Iota(states.Shape().WithDType(tenon.I32), bert.Seq)
	return tenon.Where(positions.Less(in.Lengths.Named(bert.Batch)), states, states.Const(0))
}

func TestPackedTextsMatchPaddedOnes(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		model := load(t, "testdata/base")
		for _, lengths := range [][]int32{{1}, {0, 0}, {0, 3, 0}, {40, 40}, {40, 1, 0, 17, 33, 16, 1, 1, 39, 9}} {
			in := mixedBatch(lengths, 1)
			want := withoutPadding(model.Apply(nil, in, nil).States, in)
			tenontest.Close(t, withoutPadding(must(model.Encode(t.Context(), in)), in), want)

			traced := tenon.Compile(func(in bert.Input) tenon.Tensor { return must(model.Encode(t.Context(), in)) })
			tenontest.Close(t, withoutPadding(must(traced.Call(t.Context(), in)), in), want)
			captured := tenon.Compile(func(struct{}) tenon.Tensor { return must(model.Encode(t.Context(), in)) })
			tenontest.Close(t, withoutPadding(must(captured.Call(t.Context(), struct{}{})), in), want)
		}
	})
}

func TestPaddingIsNeverLookedUp(t *testing.T) {
	const unknownID = 5000
	if _, err := load(t, "testdata/base").Encode(t.Context(), mixedBatch([]int32{3, 20}, unknownID)); err != nil {
		t.Error(err)
	}
}

func TestALengthBeyondItsRowIsAnError(t *testing.T) {
	_, err := load(t, "testdata/base").Encode(t.Context(), mixedBatch([]int32{3, 41}, 1))
	if !errors.Is(err, tenon.ErrIndex) {
		t.Errorf("got %v", err)
	}
}
