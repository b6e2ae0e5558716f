package conv_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// Each method must multiply its padding by the weights, in the gradients too.
func TestConvolutionsWithAnInfiniteWeight(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/40, func(g *graphtest.Graph) []tensor {
		groups := graphtest.Pick(g, 1, 1, 3, 17)
		in := graphtest.Pick(g, 1, 2, 20)
		out := graphtest.Pick(g, 1, 2, 20, 40)
		side, taps := graphtest.Pick(g, 3, 9), graphtest.Pick(g, 2, 3)
		o := tenon.ConvOptions{
			Groups: groups, Padding: []int{graphtest.Pick(g, 1, 3)}, Stride: []int{graphtest.Pick(g, 1, 2)},
			InputDilation: []int{graphtest.Pick(g, 1, 1, 2)},
		}
		if g.Chance(6) { // large enough for Winograd's method
			groups, in, out, side, taps, o = 1, 64, 64, 32, 3, tenon.ConvOptions{Padding: []int{1}}
		}
		withInfinity := func(x tensor) tensor {
			at := tenon.Scalar(graphtest.Pick(g, 0, -1, g.IntN(x.Shape().Count())))
			return x.Flatten().Scatter(0, at, x.Const(math.Inf(1)), tenon.Overwrite).Reshape(x.Shape().Sizes()...)
		}
		x := g.Input(tenon.F32, 1, groups*in, side, side)
		w := withInfinity(g.Input(tenon.F32, groups*out, in, taps, taps))
		y := g.Note("conv", x.Conv(w, o))
		cotangent := withInfinity(g.Input(tenon.F32, y.Shape().Sizes()...))
		_, grads := tenon.Grad(func(of [2]tensor) tensor {
			return of[0].Conv(of[1], o).Mul(cotangent).Sum()
		}, [2]tensor{x, w})
		return []tensor{y.IsNaN(), grads[0].IsNaN(), grads[1].IsNaN()}
	})
}

// The direct sums that replace such a tile read the weights as they were given, not the transformed ones.
func TestWinogradConfinesANaNWithWeightsFromAReader(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		const side, channels = 56, 64
		g := graphtest.New(1)
		w := g.Dense(tenon.F32, -1, 2, channels, channels, 3, 3)
		data, err := tenon.Bytes(w)
		if err != nil {
			t.Fatal(err)
		}
		pixels := make([]float32, channels*side*side)
		pixels[side+1] = float32(math.NaN())
		x, o := tenon.FromSlice(pixels, 1, channels, side, side), tenon.ConvOptions{Padding: []int{1}}
		unread := tenon.FromReaderAt(bytes.NewReader(data), w.Shape(), nil)
		got, err := tenon.Compile(func(x tensor) tensor { return x.Conv(unread, o).IsNaN() }).Call(t.Context(), x)
		if err != nil {
			t.Fatal(err)
		}
		tenontest.Equal(t, got, x.Conv(w, o).IsNaN())
	})
}

// Such taps are left out of the sums, but not their weights that are not finite.
func TestTapsThatMeetOnlyPadding(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/40, func(g *graphtest.Graph) []tensor {
		groups, dilation := graphtest.Pick(g, 1, 1, 9), graphtest.Pick(g, 4, 5, 9)
		in, out := graphtest.Pick(g, 1, 20), graphtest.Pick(g, 1, 20)
		o := tenon.ConvOptions{
			Groups: groups, Dilation: []int{dilation}, Stride: []int{graphtest.Pick(g, 1, 2)},
			Padding: []int{dilation, 2 * dilation}, PaddingAfter: []int{dilation + g.IntN(2), 2*dilation - g.IntN(3)},
		}
		w := withOneElement(g, signs(g, groups*out, in, 3, 5), math.Inf(1))
		return []tensor{signs(g, 2, groups*in, 4, 5).Conv(w, o)}
	})
}
