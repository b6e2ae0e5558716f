//go:build integration

package pjrt_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/linalg"
	"github.com/tenon-ml/tenon/tenontest"
)

func normal(seed uint64, sizes ...int) tensor {
	x, _ := tenon.NewRNG(seed).Normal(tenon.NewShape(tenon.F32, sizes...), 0, 1)
	return x
}

func multiply(in [2]tensor) tensor { return in[0].MatMul(in[1]) }

// exactProduct multiplies in F64 on the CPU, after rounding the operands to dt.
func exactProduct(in [2]tensor, dt tenon.DType) tensor {
	return in[0].Cast(dt).Cast(tenon.F64).MatMul(in[1].Cast(dt).Cast(tenon.F64)).Cast(tenon.F32)
}

// withinF32 is far less than what rounding the operands or the sums to BF16 would change.
var withinF32 = tenontest.Tolerance{Abs: 2e-5}

func TestPrecisionRoundsOperandsAndNotSums(t *testing.T) {
	ctx, d := t.Context(), pjrttest.Plugin(t).Devices()[0]
	in := [2]tensor{normal(1, 2, 9, 40), normal(2, 2, 40, 7)}
	tenontest.Within(t, must(tenon.Compile(multiply, tenon.OnDevice(d)).Call(ctx, in)), exactProduct(in, tenon.F32), withinF32)
	for precision, rounded := range map[tenon.DType]tenon.DType{
		tenon.F32: tenon.F32, tenon.BF16: tenon.BF16, tenon.I8: tenon.BF16,
	} {
		want, option := exactProduct(in, rounded), tenon.Precision(precision)
		tenontest.Within(t, must(tenon.Compile(multiply, tenon.OnDevice(d), option).Call(ctx, in)), want, withinF32)

		lazy, stream := multiply([2]tensor{in[0].To(d), in[1].To(d)}), tenon.NewStream(option)
		stream.Eval(ctx, lazy)
		must(0, stream.Wait(ctx))
		tenontest.Within(t, lazy, want, withinF32)

		// A function keeps its own precision within another, even in a loop.
		inner := tenon.Compile(multiply, option)
		outer := tenon.Compile(func(in [2]tensor) tensor {
			_, products := tenon.Scan(func(carry tensor, pair [2]tensor) (_, _ tensor) {
				return carry, must(inner.Call(ctx, pair))
			}, tenon.Zeros(tenon.F32), in, 0)
			return products
		}, tenon.OnDevice(d), tenon.Precision(tenon.BF16))
		tenontest.Within(t, must(outer.Call(ctx, in)), want, withinF32)
	}
}

func TestPrecisionLeavesOtherTypesAndFactorisationsExact(t *testing.T) {
	rounding := []tenon.Option{tenon.OnDevice(pjrttest.Quick(t).Devices()[0]), tenon.Precision(tenon.BF16)}
	f := func(in [2]tensor) []tensor {
		x, y := in[0], in[1]
		z := tenon.Complex(x, y)
		q, r := linalg.QR(x)
		return []tensor{
			x.Cast(tenon.F64).MatMul(y.Cast(tenon.F64)), z.MatMul(z),
			z.Reshape(1, 4, 4, 4).Conv(z.Reshape(4, 4, 2, 2), tenon.ConvOptions{}),
			q.Abs(), r.Abs(), linalg.SingularValues(x), linalg.EighValues(x.Add(x.SwapAxes(0, 1))),
		}
	}
	in := [2]tensor{normal(1, 8, 8), normal(2, 8, 8)}
	got := must(tenon.Compile(f, rounding...).Call(t.Context(), in))
	for i, want := range f(in) {
		if !tenontest.Within(t, got[i], want, withinF32) {
			t.Errorf("that is result %d", i)
		}
	}
}

func TestPrecisionReachesAttentionConvolutionsAndGradients(t *testing.T) {
	onDevice := tenon.OnDevice(pjrttest.Quick(t).Devices()[0])
	in := [2]tensor{normal(1, 2, 2, 8, 8), normal(2, 2, 2, 8, 8)}
	for mark, f := range map[string]func(in [2]tensor) tensor{
		"xbf16>": func(in [2]tensor) tensor {
			return tenon.Attention(in[0], in[1], in[1], 2, 2, 3, tenon.AttentionOptions{Causal: true})
		},
		"precision HIGH>": func(in [2]tensor) tensor {
			return in[0].Conv(in[1].Slice(2, 0, 3).Slice(3, 0, 3), tenon.ConvOptions{}).MulScalar(0.1)
		},
	} {
		withGradients := func(in [2]tensor) [3]tensor {
			y, back := tenon.VJP(f, in)
			grads := back(y)
			return [3]tensor{y, grads[0], grads[1]}
		}
		compiled := tenon.Compile(withGradients, onDevice, tenon.Precision(tenon.BF16))
		got := must(compiled.Call(t.Context(), in))
		for i, want := range withGradients(in) {
			const fewRoundings = 4 * 0x1p-8
			largest := must(tenon.Item[float32](want.MaxAbs()))
			tenontest.Within(t, got[i], want, tenontest.Tolerance{Abs: fewRoundings * float64(largest)})
		}
		var module strings.Builder
		must(0, compiled.WriteStableHLO(t.Context(), &module, in))
		products := 0
		for line := range strings.Lines(module.String()) {
			if strings.Contains(line, "precision_config") {
				products++
				if !strings.Contains(line, mark) {
					t.Errorf("this product is not rounded: %s", line)
				}
			}
		}
		if products < 3 {
			t.Errorf("found only %d products", products)
		}
	}
}

func TestNarrowOperandsMultiplyExactly(t *testing.T) {
	onDevice := tenon.OnDevice(pjrttest.Quick(t).Devices()[0])
	var pairs [][2]tensor
	for _, types := range [][2]tenon.DType{
		{tenon.F16, tenon.F16}, {tenon.F16, tenon.BF16}, {tenon.BF16, tenon.U8}, {tenon.I8, tenon.Bool},
		{tenon.F8E4M3FN, tenon.F8E5M2}, {tenon.I16, tenon.I8}, {tenon.I4, tenon.F8E4M3FNUZ},
	} {
		pair := [2]tensor{normal(1, 9, 40).MulScalar(100).Cast(types[0]), normal(2, 40, 7).MulScalar(50).Cast(types[1])}
		pairs = append(pairs, pair)
	}
	got := must(tenon.Compile(func(pairs [][2]tensor) (products []tensor) {
		for _, pair := range pairs {
			products = append(products, pair[0].Cast(tenon.F32).MatMul(pair[1].Cast(tenon.F32)))
		}
		return products
	}, onDevice).Call(t.Context(), pairs))
	for i, pair := range pairs {
		const largestSum = 1e5
		if !tenontest.Within(t, got[i], exactProduct(pair, tenon.F32), tenontest.Tolerance{Abs: largestSum * 0x1p-21}) {
			t.Errorf("that is %v by %v", pair[0].DType(), pair[1].DType())
		}
	}
}

// The conformance suite holds the CPU to PyTorch's convolutions, and this holds those that cuDNN lacks to the CPU.
func TestIntegerAndComplexConvolutions(t *testing.T) {
	onDevice := tenon.OnDevice(pjrttest.Quick(t).Devices()[0])
	cases := []struct {
		x, kernel []int
		options   tenon.ConvOptions
	}{
		{[]int{2, 4, 11}, []int{6, 4, 3}, tenon.ConvOptions{Dilation: []int{2}, Padding: []int{3}, PaddingAfter: []int{-1}}},
		{[]int{2, 4, 7, 9}, []int{6, 2, 3, 2}, tenon.ConvOptions{Stride: []int{2, 3}, Padding: []int{1, -1}, Groups: 2}},
		{[]int{4, 2, 4, 3}, []int{6, 2, 3, 3}, tenon.ConvOptions{InputDilation: []int{2}, Padding: []int{2}, BatchGroups: 2}},
		{[]int{1, 2, 3, 4, 5}, []int{3, 2, 2, 1, 3}, tenon.ConvOptions{Same: true}},
	}
	for _, types := range [][2]tenon.DType{
		{tenon.U4, tenon.U4}, {tenon.I8, tenon.I8}, {tenon.I8, tenon.I32}, {tenon.U8, tenon.I32},
		{tenon.I64, tenon.I64}, {tenon.C64, tenon.C64},
	} {
		t.Run(fmt.Sprint(types), func(t *testing.T) {
			draw := func(seed uint64, sizes []int) tensor {
				if types[0] == tenon.C64 {
					return tenon.Complex(normal(seed, sizes...), normal(seed+2, sizes...))
				}
				bits, _ := tenon.NewRNG(seed).Bits(tenon.NewShape(tenon.I64, sizes...))
				return bits.Cast(types[0])
			}
			var in [][2]tensor
			for _, c := range cases {
				in = append(in, [2]tensor{draw(1, c.x), draw(2, c.kernel)})
			}
			convolve := func(in [][2]tensor) (results []tensor) {
				for i, c := range cases {
					results = append(results, in[i][0].Cast(types[1]).Conv(in[i][1].Cast(types[1]), c.options))
				}
				return results
			}
			got := must(tenon.Compile(convolve, onDevice).Call(t.Context(), in))
			for i, want := range convolve(in) {
				if types[0] == tenon.C64 {
					tenontest.Within(t, got[i], want, withinF32)
				} else {
					tenontest.Equal(t, got[i], want)
				}
			}
		})
	}
}

func TestAGPUsQuotientsAndRootsAreCorrectlyRounded(t *testing.T) {
	plugin := pjrttest.Plugin(t)
	defer plugin.DivideAsForCUDA()()
	edges := []float32{0, float32(math.Copysign(0, -1)), 5, -7, math.MaxFloat32, float32(math.Inf(1)), float32(math.NaN())}
	a, b := must(tenon.Data[float32](normal(1, 500))), must(tenon.Data[float32](normal(2, 500)))
	for _, edge := range edges {
		a = append(a, slices.Repeat([]float32{edge}, len(edges))...)
		b = append(b, edges...)
	}
	got := must(tenon.Compile(func(in [2]tensor) [3]tensor {
		return [3]tensor{in[0].Div(in[1]), in[0].DivScalar(49), in[0].Sqrt()}
	}, tenon.OnDevice(plugin.Devices()[0])).Call(t.Context(), [2]tensor{floats(a...), floats(b...)}))
	var want [3][]float32
	for i := range a {
		for j, result := range []float32{a[i] / b[i], a[i] / 49, float32(math.Sqrt(float64(a[i])))} {
			want[j] = append(want[j], result)
		}
	}
	for i := range want {
		tenontest.Equal(t, got[i], floats(want[i]...))
	}
}
