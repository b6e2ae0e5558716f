package engine_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

// The known answers are those that Random123 publishes for Threefry-2x32-20.
func TestThreefryGivesThePublishedAnswers(t *testing.T) {
	const count = 37
	enginetest.EachBackend(t, func(t *testing.T) {
		for want, keyAndCounter := range map[uint64][4]uint32{
			0x6b200159_99ba4efe: {},
			0x1cb996fc_bb002be7: {0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff},
			0xc4923a9c_483df7a0: {0x13198a2e, 0x03707344, 0x243f6a88, 0x85a308d3},
		} {
			var words []*ir.Node
			for _, word := range keyAndCounter {
				words = append(words, ir.NewScalar(dtype.I32, []int{count}, dtype.Int(int64(int32(word)))))
			}
			kernel := ir.NewThreefry(dtype.U64, words...)
			for name, n := range map[string]*ir.Node{"kernel": kernel, "decomposition": ir.Decompose(kernel)} {
				buffers, err := engine.Values(t.Context(), []*ir.Node{n}, engine.Options{})
				if err != nil {
					t.Fatal(err)
				}
				if got := memory.As[uint64](buffers[0].Bytes); !slices.Equal(got, slices.Repeat([]uint64{want}, count)) {
					t.Errorf("%s: got %x, want %x", name, got, want)
				}
				buffers[0].Release()
			}
		}
	})
}
