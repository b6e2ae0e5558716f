package sort_test

import (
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
