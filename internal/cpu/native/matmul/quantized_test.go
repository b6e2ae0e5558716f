package matmul_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestRandomQuantizedProducts(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/8, graphtest.QuantizedProduct)
}

func TestEveryFormatWithRoundedActivations(t *testing.T) {
	const columns, depth = 150, 512
	enginetest.EachBackend(t, func(t *testing.T) {
		for seed, format := range graphtest.BlockFormats {
			g := graphtest.New(seed)
			w := g.Dense(tenon.F32, -99, 100, columns, depth).DivScalar(100).Quantize(format, 1)
			for _, rows := range []int{1, 5} {
				// With a 127 in each group, rounding loses nothing.
				x := g.Dense(tenon.F32, -127, 128, rows, depth)
				first := tenon.Iota(x.Shape().WithDType(tenon.I32), 1).ModScalar(32).EqualScalar(0)
				x = tenon.Where(first, x.Const(127), x)
				want := x.Cast(tenon.F64).Dot(w.Cast(tenon.F64), 1).Cast(tenon.F32)
				if !tenontest.Within(t, x.Dot(w, 1), want, tenontest.Tolerance{Abs: 0.01}) {
					t.Errorf("that is %v with %d rows", format, rows)
				}
			}
		}
	})
}

func TestExactActivationsAreNotRounded(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for seed := range 24 {
			g := graphtest.New(seed)
			rows := graphtest.Pick(g, 1, 5, 30)
			columns := graphtest.Pick(g, 1, 20, 70, 300)
			depth := graphtest.Pick(g, 40, 256, 1300)
			format := graphtest.BlockFormats[seed%len(graphtest.BlockFormats)]
			w := g.Dense(tenon.F32, -99, 100, depth, columns).Quantize(format, 0)
			x := g.Dense(tenon.F32, -9999, 9999, rows, depth)
			expanded := w.Cast(tenon.F64)
			enginetest.GuardPages(t, true, func() {
				compiled := tenon.Compile(func(x tensor) tensor { return x.MatMul(w) }, tenon.Precision(tenon.F32))
				got, err := compiled.Call(t.Context(), x)
				if err != nil {
					t.Fatal(err)
				}
				tenontest.Within(t, got, x.Cast(tenon.F64).MatMul(expanded).Cast(tenon.F32),
					tenontest.Tolerance{Abs: 0.1 * float64(depth)})
			})
		}
	})
}

func TestRoundedActivationsKeepNaNAndZero(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		nan, values := float32(math.NaN()), make([]float32, 3*64)
		values[37], values[128] = nan, 1e-42
		for _, format := range graphtest.BlockFormats {
			y := tenon.FromSlice(values, 3, 64).Dot(tenon.Ones(tenon.F32, 2, 64).Quantize(format, 1), 1)
			tenontest.Within(t, y, tenon.FromSlice([]float32{nan, nan, 0, 0, 0, 0}, 3, 2),
				tenontest.Tolerance{Abs: 1e-40})
		}
	})
}

func BenchmarkQuantizedProduct(b *testing.B) {
	const columns, depth = 1536, 1024
	for _, format := range graphtest.BlockFormats {
		for _, rows := range []int{1, 256} {
			b.Run(fmt.Sprint(format, "/", rows), func(b *testing.B) {
				g := graphtest.New(1)
				x := g.Dense(tenon.F32, -99, 100, rows, depth)
				w := g.Dense(tenon.F32, -99, 100, columns, depth).Quantize(format, 1)
				graphtest.TimeCalls(b, func(x tensor) tensor { return x.Dot(w, 1) }, x, 2*float64(rows*columns*depth))
			})
		}
	}
}
