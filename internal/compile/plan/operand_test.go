package plan

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

func TestIntegersOfAnyTypeAreRead(t *testing.T) {
	buffers := [][]byte{{0x01, 0x9F, 0xFE, 0xFF, 0x07, 0, 0, 0}}
	for _, c := range []struct {
		dt     dtype.DType
		offset int
		want   int64
	}{
		{dtype.U8, 2, 254}, {dtype.I8, 2, -2}, {dtype.I16, 1, -2}, {dtype.U16, 1, 0xFFFE},
		{dtype.I32, 1, 7}, {dtype.U32, 0, 0xFFFE9F01}, {dtype.I64, 0, 0x7FFFE9F01},
		{dtype.U4, 2, 15}, {dtype.I4, 3, -7},
	} {
		if got := (&Access{DType: c.dt}).Integer(buffers, c.offset); got != c.want {
			t.Errorf("%v at %d is %d, want %d", c.dt, c.offset, got, c.want)
		}
	}
}

func TestAKeyLengthSizesTheKeysAndValues(t *testing.T) {
	var in inputs
	p := in.plan(ir.NewAttention(ir.AttentionArgs[*ir.Node]{
		Q: in.floats(3, 2, 8), K: in.floats(3, 10, 8), V: in.floats(3, 10, 4), Scale: in.floats(),
		KeyLength: in.add(dtype.I64, 3),
	}, ir.SelectingMasks))
	a := p.Steps[0].Call.Attention()
	buffers := make([][]byte, len(p.Buffers))
	buffers[a.KeyLength.Buffer] = memory.BytesOf([]int64{6, -1, 11})
	for entry, want := range []int{6, 0, 10} {
		got := []int{a.K.Size(buffers, 1, entry), a.V.Size(buffers, 1, entry), a.V.Size(buffers, 2, entry)}
		if !slices.Equal(got, []int{want, want, 4}) {
			t.Errorf("entry %d has the sizes %v, but %d keys", entry, got, want)
		}
	}
}
