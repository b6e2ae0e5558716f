package native_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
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
			y, which := input(x.DType()), g.IntN(7)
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
			case which == 4:
				shift := graphtest.Pick(g, tensor.ShiftLeft, tensor.ShiftRightLogical, tensor.ShiftRightArithmetic)
				x = shift(x, graphtest.Pick(g, x.Const(float64(g.IntN(18))), g.Dense(x.DType(), -1, 18, sizes[0], 1)))
			default:
				x = graphtest.Pick(g, tensor.Add, tensor.Sub, tensor.Mul)(x, graphtest.Pick(g, y, y.Neg(), y.Abs(), y.Sign()))
			}
			g.Note(fmt.Sprint("step ", which), x)
		}
		return []tensor{graphtest.Pick(g, x, x, x.Max(-1), x.Min(0))}
	})
}

func TestRandomNarrowingCasts(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/15, func(g *graphtest.Graph) []tensor {
		to := graphtest.Pick(g, tenon.I8, tenon.U8, tenon.I16, tenon.U16, tenon.Bool, tenon.BF16, tenon.F16)
		reach := graphtest.Pick(g, 2, 300, 70_000)
		y := g.Dense(graphtest.Pick(g, tenon.I32, tenon.F32), -reach, reach, 1+g.IntN(400)).Cast(to)
		if to.IsFloat() {
			return []tensor{y, g.Dense(to, -9, 9, 1+g.IntN(400)).Neg(), g.Dense(to, -9, 9, 1+g.IntN(400)).Abs()}
		}
		return []tensor{y}
	})
}

// Such copies read and write past a row, so the guard pages matter here.
func TestRandomCopiesOfShortRows(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/8, func(g *graphtest.Graph) []tensor {
		dt := graphtest.Pick(g, tenon.U8, tenon.U8, tenon.F16, tenon.F32, tenon.F64)
		x := g.Dense(dt, 0, 250, 1+g.IntN(3), graphtest.Pick(g, 1+g.IntN(30), 3001), 2+g.IntN(16/(1+g.IntN(8))))
		part := x.Slice(2, g.IntN(2), x.Size(2)-g.IntN(2))
		return []tensor{graphtest.Pick(g, x.Reverse(1), part, part.Reverse(1), x.SwapAxes(0, 1), tenon.Concat(2, x, part))}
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

// Small integers take a shorter way to and from a float than those beside them in the vector may.
func TestCastsOfLongIntegers(t *testing.T) {
	var values []int64
	for bit := range 64 {
		for _, offset := range []int64{-1, 0, 1, 1<<bit>>24 + 1, 1<<bit>>53 + 1} {
			values = append(values, 1<<bit+offset, -(1<<bit + offset), 5)
		}
	}
	singles, doubles := make([]float32, len(values)), make([]float64, len(values))
	for i, v := range values {
		singles[i], doubles[i] = float32(v), float64(v)
	}
	eachGenerator(t, func(t *testing.T) {
		x := tenon.FromSlice(values)
		tenontest.Within(t, x.Cast(tenon.F32), tenon.FromSlice(singles), tenontest.Tolerance{})
		tenontest.Within(t, x.Cast(tenon.F64), tenon.FromSlice(doubles), tenontest.Tolerance{})
		back := func() tensor {
			return tenon.FromSlice(append(doubles, -0.5, 2.5, -2.5, math.NaN(), math.Inf(1), -1e30)).Cast(tenon.I64)
		}
		tenontest.Within(t, back(), onPortable(t, back), tenontest.Tolerance{})
	})
}
