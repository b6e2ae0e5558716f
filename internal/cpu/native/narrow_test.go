package native_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

// Loops over one narrow width keep their elements side by side, so each must be tried over its whole range.
func TestRandomLoopsOfNarrowIntegers(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/3, func(g *graphtest.Graph) []tensor {
		types := graphtest.Pick(g, []tenon.DType{tenon.I8, tenon.U8, tenon.Bool}, []tenon.DType{tenon.I16, tenon.U16})
		sizes := []int{1 + g.IntN(5), graphtest.Pick(g, 1+g.IntN(70), 1+g.IntN(600))}
		input := func(dt tenon.DType) tensor {
			shape := graphtest.Pick(g, sizes, sizes, sizes[1:], []int{sizes[0], 1})
			if reach := graphtest.Pick(g, 2, 1<<15); dt != tenon.Bool {
				return g.Dense(dt, -reach, reach, shape...)
			}
			return g.Dense(dt, 0, graphtest.Pick(g, 2, 300), shape...)
		}
		x := input(graphtest.Pick(g, types...))
		for range 1 + g.IntN(4) {
			y, which := input(x.DType()), g.IntN(6)
			switch {
			case which == 0:
				x = x.Cast(graphtest.Pick(g, types...))
			case which == 1:
				compare := graphtest.Pick(g, tensor.Less, tensor.LessEqual, tensor.Equal, tensor.NotEqual)
				x = tenon.Where(compare(x, y).Not(), x, graphtest.Pick(g, y.Not(), x.Const(1)))
			case which == 2 && x.Rank() == 2:
				x = graphtest.Pick(g, tensor.Max, tensor.Min)(x, g.Axis(x), tenon.Keep).Xor(y)
			case which == 3 || x.DType() == tenon.Bool:
				x = graphtest.Pick(g, tensor.And, tensor.Or, tensor.Xor, tensor.Maximum, tensor.Minimum)(x.Not(), y)
			default:
				x = graphtest.Pick(g, tensor.Add, tensor.Sub, tensor.Mul)(x, graphtest.Pick(g, y, y.Neg(), y.Abs()))
			}
			g.Note(fmt.Sprint("step ", which), x)
		}
		return []tensor{graphtest.Pick(g, x, x, x.Max(-1), x.Min(0))}
	})
}

func TestRandomTransposes(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/15, func(g *graphtest.Graph) []tensor {
		dt := graphtest.Pick(g, g.DType(), g.DType(), tenon.Bool, tenon.F8E5M2, tenon.C64, tenon.C128)
		size := func() int { return graphtest.Pick(g, 1+g.IntN(20), 64+g.IntN(300), 256) }
		x := g.Dense(dt, -1000, 1000, 1+g.IntN(2), size(), size()).SwapAxes(1, 2)
		if g.Chance(2) {
			return []tensor{x}
		}
		mask := g.Input(tenon.Bool, x.Shape().Sizes()[1+g.IntN(2):]...)
		return []tensor{tenon.Where(mask, x, g.Input(dt, x.Size(1), 1))}
	})
}
