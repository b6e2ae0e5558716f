package matmul_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestRandomNarrowProducts(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/8, func(g *graphtest.Graph) []tensor {
		sizes := g.SizesWithin(graphtest.Pick(g, 1<<14, 1<<18), 3)
		sizes[1] *= graphtest.Pick(g, 1, 2, 4, 4)
		types := graphtest.Pick(g,
			[3]tenon.DType{tenon.BF16, tenon.BF16, tenon.F32}, [3]tenon.DType{tenon.U8, tenon.I8, tenon.I32},
			[3]tenon.DType{
				graphtest.Pick(g, tenon.I8, tenon.U8, tenon.I16, tenon.U16, tenon.I32),
				graphtest.Pick(g, tenon.I8, tenon.U8, tenon.I16, tenon.I32), tenon.I32,
			})
		operand := func(stored tenon.DType, rows, columns int) tensor {
			x := g.Input(stored, append(graphtest.Pick(g, nil, nil, []int{2}), rows, columns)...)
			if stored != tenon.BF16 && g.Chance(2) {
				x = g.Dense(stored, -1<<15, 1<<15, rows, columns) // which reaches the ends of each type
			}
			return g.Note("operand", x).Cast(types[2])
		}
		y := operand(types[0], sizes[0], sizes[1]).MatMul(operand(types[1], sizes[1], sizes[2]))
		g.Made = append(g.Made, y)
		_, y = graphtest.Pick(g, g.Unary, g.Choose, g.View)(y)
		return []tensor{y}
	})
}

func TestPrecisionLosesNoMoreThanItsType(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for seed := range 16 {
			g := graphtest.New(seed)
			rows := graphtest.Pick(g, 1, 7, 40)
			depth := graphtest.Pick(g, 64, 75, 200)
			columns := graphtest.Pick(g, 3, 70, 129)
			x := g.Dense(tenon.F32, -999, 1000, rows, depth)
			w := g.Dense(tenon.F32, -999, 1000, depth, columns)
			f := func(x tensor) tensor { return x.MatMul(w) }
			switch seed % 4 {
			case 1:
				w = w.Reshape(columns, depth)
				f = func(x tensor) tensor { return x.Dot(w, 1) }
			case 2:
				w = g.Dense(tenon.F32, -999, 1000, columns, rows, 3)
				f = func(x tensor) tensor { return x.Conv(w, tenon.ConvOptions{Padding: []int{1}}) }
			}
			// Each of at most 200 products of up to 1e6 errs by 2^-8 or so, and their errors mostly cancel.
			for _, precision := range []tenon.DType{tenon.BF16, tenon.I8} {
				got, err := tenon.Compile(f, tenon.Precision(precision)).Call(t.Context(), x)
				if err != nil {
					t.Fatal(err)
				}
				tenontest.Within(t, got, f(x), tenontest.Tolerance{Abs: 1.5e5})
			}
		}
	})
}

func BenchmarkNarrowProduct(b *testing.B) {
	const rows, columns, depth = 256, 1536, 1024
	for _, types := range [][3]tenon.DType{
		{tenon.BF16, tenon.BF16, tenon.F32}, {tenon.U8, tenon.I8, tenon.I32}, {tenon.I8, tenon.I8, tenon.I32},
	} {
		b.Run(fmt.Sprint(types), func(b *testing.B) {
			g := graphtest.New(1)
			x, w := g.Dense(types[0], -99, 100, rows, depth), g.Dense(types[1], -99, 100, columns, depth)
			graphtest.TimeCalls(b, func(x tensor) tensor {
				return x.Cast(types[2]).Dot(w.Cast(types[2]), 1)
			}, x, 2*rows*columns*depth)
		})
	}
}

func TestPrecisionI8AtTheEdges(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		const rows, columns = 20, 64
		for _, depth := range []int{64, 129, 8224, 8226} {
			// Equal values all round to the largest integer, and so give the largest sum.
			levels := make([]float32, rows)
			copy(levels, []float32{3, -1e30, 1e-30, float32(math.NaN())})
			x := tenon.FromSlice(levels, rows, 1).Add(tenon.Zeros(tenon.F32, rows, depth))
			w := tenon.FromSlice(slices.Repeat([]float32{-0.5}, depth*columns), depth, columns)
			compiled := tenon.Compile(func(x tensor) tensor { return x.MatMul(w) }, tenon.Precision(tenon.I8))
			got, err := compiled.Call(t.Context(), x)
			if err != nil {
				t.Fatal(err)
			}
			var want []float32
			for _, level := range levels {
				want = append(want, slices.Repeat([]float32{-0.5 * level * float32(depth)}, columns)...)
			}
			tenontest.Within(t, got, tenon.FromSlice(want, rows, columns), tenontest.Tolerance{Rel: 1e-3})
		}
	})
}
