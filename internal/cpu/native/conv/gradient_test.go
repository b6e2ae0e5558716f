package conv_test

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// weightGradient takes the input and the cotangent of a convolution with 3×3 weights.
func weightGradient(padding int) func(of [2]tensor) tensor {
	o := tenon.ConvOptions{Padding: []int{padding}}
	return func(of [2]tensor) tensor {
		w := tenon.Zeros(of[0].DType(), of[1].Size(1), of[0].Size(1), 3, 3)
		_, pull := tenon.VJP(func(w tensor) tensor { return of[0].Conv(w, o) }, w)
		return pull(of[1])
	}
}

func TestWeightGradientsAreNearF64(t *testing.T) {
	for i, c := range []struct{ images, in, out, height, width, padding int }{
		{8, 25, 27, 14, 15, 1},
		{1, 70, 24, 31, 33, 0},
		{3, 24, 67, 16, 17, 3},
		{4, 24, 24, 27, 26, -1},
	} {
		g := graphtest.New(i)
		gradient, positions := weightGradient(c.padding), func(size int) int { return size + 2*c.padding - 2 }
		x := g.Dense(tenon.F32, -3, 4, c.images, c.in, c.height, c.width)
		cotangent := g.Dense(tenon.F32, -3, 4, c.images, c.out, positions(c.height), positions(c.width))
		spoil := func(x tensor, v float64) tensor {
			at := tenon.FromSlice([]int{0, g.IntN(x.Shape().Count())})
			return x.Flatten().Scatter(0, at, x.Const(v), tenon.Overwrite).Reshape(x.Shape().Sizes()...)
		}
		for _, of := range [][2]tensor{{x, cotangent}, {spoil(x, math.NaN()), spoil(cotangent, math.Inf(1))}} {
			want := gradient([2]tensor{of[0].Cast(tenon.F64), of[1].Cast(tenon.F64)}).Cast(tenon.F32)
			if err := tenon.Eval(t.Context(), of, want); err != nil {
				t.Fatal(err)
			}
			enginetest.EachBackend(t, func(t *testing.T) {
				report, err := tenon.Explain(gradient(of))
				if err != nil || report.Backend != "portable" && !strings.Contains(report.String(), "winograd") {
					t.Errorf("error %v, and the steps\n%v", err, report)
				}
				// The sums are some 150 in size.
				enginetest.GuardPages(t, i%2 == 0, func() {
					tenontest.Within(t, gradient(of), want, tenontest.Tolerance{Abs: 3e-3})
				})
			})
		}
	}
}

func TestWeightGradientsAtAnyBatchSizeAndThreadCount(t *testing.T) {
	g, gradient := graphtest.New(1), weightGradient(1)
	compiled := tenon.Compile(gradient)
	var of [2]tensor
	for _, images := range []int{3, 8, 5, 7} {
		of = [2]tensor{g.Dense(tenon.F32, -3, 4, images, 24, 15, 16), g.Dense(tenon.F32, -3, 4, images, 32, 15, 16)}
		got, err := compiled.Call(t.Context(), of)
		if err != nil {
			t.Fatal(err)
		}
		want := gradient([2]tensor{of[0].Cast(tenon.F64), of[1].Cast(tenon.F64)}).Cast(tenon.F32)
		tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 3e-3})
	}
	of = [2]tensor{tenon.Concat(0, of[0], of[0]), tenon.Concat(0, of[1], of[1])}
	first, err := tenon.Data[float32](gradient(of))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	if second, _ := tenon.Data[float32](gradient(of)); err != nil || !slices.Equal(first, second) {
		t.Errorf("error %v, or five threads give other bits", err)
	}
}
