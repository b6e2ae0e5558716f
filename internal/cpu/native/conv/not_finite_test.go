package native_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
)

// Each method must multiply its padding by the weights, in the gradients too.
func TestConvolutionsWithAnInfiniteWeight(t *testing.T) {
	againstPortable(t, *graphCount/40, func(g *graph) []tensor {
		groups, in, out := pick(g, 1, 1, 3, 17), pick(g, 1, 2, 20), pick(g, 1, 2, 20, 40)
		side, taps := pick(g, 3, 9), pick(g, 2, 3)
		o := tenon.ConvOptions{
			Groups: groups, Padding: []int{pick(g, 1, 3)}, Stride: []int{pick(g, 1, 2)}, InputDilation: []int{pick(g, 1, 1, 2)},
		}
		if g.chance(6) { // large enough for Winograd's method
			groups, in, out, side, taps, o = 1, 64, 64, 32, 3, tenon.ConvOptions{Padding: []int{1}}
		}
		withInfinity := func(x tensor) tensor {
			at := tenon.Scalar(pick(g, 0, -1, g.IntN(x.Shape().Count())))
			return x.Flatten().Scatter(0, at, x.Const(math.Inf(1)), tenon.Overwrite).Reshape(x.Shape().Sizes()...)
		}
		x := g.input(tenon.F32, 1, groups*in, side, side)
		w := withInfinity(g.input(tenon.F32, groups*out, in, taps, taps))
		y := g.note("conv", x.Conv(w, o))
		cotangent := withInfinity(g.input(tenon.F32, y.Shape().Sizes()...))
		_, grads := tenon.Grad(func(of [2]tensor) tensor { return of[0].Conv(of[1], o).Mul(cotangent).Sum() }, [2]tensor{x, w})
		return []tensor{y.IsNaN(), grads[0].IsNaN(), grads[1].IsNaN()}
	})
}
