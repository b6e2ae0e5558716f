package native_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

var blockFormats = []tenon.BlockFormat{tenon.Q8_0, tenon.Q4_0, tenon.Q5_0, tenon.Q4_K, tenon.Q5_K, tenon.Q6_K, tenon.BlockFormat(quant.Q4_F32), tenon.BlockFormat(quant.Q8_F32)}

// wholeBytes returns activations that lose nothing to rounding: integers, with a 127 in each group of 32.
func (g *graph) wholeBytes(sizes ...int) tensor {
	x := g.dense(tenon.F32, pick(g, -127, -127, 120), 128, sizes...)
	if g.chance(4) {
		x = x.SwapAxes(-1, -2).Reshape(-1).AddScalar(0).Reshape(x.SwapAxes(-1, -2).Shape().Sizes()...).SwapAxes(-1, -2)
	}
	first := tenon.Iota(x.Shape().WithDType(tenon.I32), -1).ModScalar(32).EqualScalar(0)
	return tenon.Where(first, x.Const(pick(g, 127.0, -127)), x).Cast(pick(g, tenon.F32, tenon.F32, tenon.BF16)).Cast(tenon.F32)
}

func quantizedProduct(g *graph) []tensor {
	g.rounds = true
	format, batch := pick(g, blockFormats...), pick(g, nil, nil, nil, []int{2})
	rows, columns, depth := pick(g, 1, 1, 1, 2, 3, 4, 7, 70), pick(g, max(g.size(), 1), 120+g.IntN(300)), pick(g, 1, 32, 50, 96, 256, 300, 512, 1280)
	w := g.dense(tenon.F32, pick(g, -1000, -1000, 990), 1001, append(batch, columns, depth)...).DivScalar(float64(3e4 * depth))
	w = g.note(format.String(), w.Quantize(format, -1))
	x := g.note("activations", g.wholeBytes(append(batch, rows, depth)...))
	y := x.MatMul(w.SwapAxes(-1, -2))
	if g.chance(4) {
		y = w.MatMul(x.SwapAxes(-1, -2))
	}
	g.made = append(g.made, y)
	if g.chance(2) {
		_, y = pick(g, g.binary, g.unary, g.view)(y)
	}
	return []tensor{y}
}

func TestRandomQuantizedProducts(t *testing.T) {
	againstPortable(t, *graphCount/8, quantizedProduct)
}

func TestQuantizedProductsWithoutExtensions(t *testing.T) {
	defer native.WithoutExtensions()()
	// Other seeds than above, whose plans are still in the cache.
	againstPortable(t, *graphCount/20, func(g *graph) []tensor { g.Uint64(); return quantizedProduct(g) })
}

func TestExactActivationsAreNotRounded(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for seed := range 24 {
			g := newGraph(seed)
			rows, columns, depth := pick(g, 1, 5, 30), pick(g, 1, 20, 70, 300), pick(g, 40, 256, 1300)
			w := g.dense(tenon.F32, -99, 100, depth, columns).Quantize(blockFormats[seed%len(blockFormats)], 0)
			x := g.dense(tenon.F32, -9999, 9999, rows, depth)
			expanded := w.Cast(tenon.F64)
			enginetest.GuardPages(t, true, func() {
				got, err := tenon.Compile(func(x tensor) tensor { return x.MatMul(w) }, tenon.Precision(tenon.F32)).Call(t.Context(), x)
				if err != nil {
					t.Fatal(err)
				}
				tenontest.Within(t, got, x.Cast(tenon.F64).MatMul(expanded).Cast(tenon.F32), tenontest.Tolerance{Abs: 0.1 * float64(depth)})
			})
		}
	})
}

func TestRoundedActivationsKeepNaNAndZero(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		nan, values := float32(math.NaN()), make([]float32, 3*64)
		values[37], values[128] = nan, 1e-42
		for _, format := range blockFormats {
			y := tenon.FromSlice(values, 3, 64).Dot(tenon.Ones(tenon.F32, 2, 64).Quantize(format, 1), 1)
			tenontest.Within(t, y, tenon.FromSlice([]float32{nan, nan, 0, 0, 0, 0}, 3, 2), tenontest.Tolerance{Abs: 1e-40})
		}
	})
}

func BenchmarkQuantizedProduct(b *testing.B) {
	const columns, depth = 1536, 1024
	for _, format := range blockFormats {
		for _, rows := range []int{1, 256} {
			b.Run(fmt.Sprint(format, "/", rows), func(b *testing.B) {
				g := newGraph(1)
				x, w := g.dense(tenon.F32, -99, 100, rows, depth), g.dense(tenon.F32, -99, 100, columns, depth).Quantize(format, 1)
				timeCalls(b, func(x tensor) tensor { return x.Dot(w, 1) }, x, 2*float64(rows*columns*depth))
			})
		}
	}
}
