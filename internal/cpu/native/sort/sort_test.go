package sort_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

type tensor = tenon.Tensor

func TestRandomLongOrders(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/25, func(g *graphtest.Graph) []tensor {
		x := g.Note("input", graphtest.Patterned(g, g.IntN(len(graphtest.Patterns)), g.DType(), g.LongLines()...))
		return graphtest.WithSigns(g.Note(g.Order(graphtest.Pick(g, x, x, x.SwapAxes(0, -1), x.Reverse(-1)))))
	})
}

// A few of many floats are compared as they are, unless a NaN is near.
func TestTheFirstOfManyFloats(t *testing.T) {
	graphtest.AgainstPortable(t, 24, func(g *graphtest.Graph) []tensor {
		values := make([]float32, graphtest.Pick(g, 255, 256, 1000, 16384, 16400, 16641))
		for i := range values {
			values[i] = float32(g.IntN(4000) - 2000)
		}
		for range graphtest.Pick(g, 0, 1, 4, 200) {
			special := graphtest.Pick(g, math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1))
			values[graphtest.Pick(g, g.IntN(len(values)), len(values)-1)] = float32(special)
		}
		x := tenon.FromSlice(values).MulScalar(graphtest.Pick(g, 1.0, 1, 0)) // which leaves zeros of both signs
		x = x.Cast(graphtest.Pick(g, tenon.F32, tenon.F32, tenon.F16, tenon.BF16))
		_, greatest := x.TopK(0, 7, tenon.Descending)
		_, least := x.TopK(0, 7, tenon.Ascending)
		return []tensor{greatest, least}
	})
}
