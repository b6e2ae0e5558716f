package conv_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// byteLayer convolves one square image of U8, with its channels last, by a constant square kernel of I8.
type byteLayer struct{ side, groups, in, out, taps, stride int }

// checkExact has the image's first rows at their highest, and the first two outputs' weights at their
// ends, which gives the largest sums. The other values are mostly extremes, which gives the largest points.
func (l byteLayer) checkExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, uint64(l.in)))
	channels, outputs, depth := l.groups*l.in, l.groups*l.out, l.taps*l.taps*l.in
	x, w := make([]uint8, l.side*l.side*channels), make([]int8, outputs*depth)
	for i := range x {
		x[i] = []uint8{255, 0, uint8(r.Uint32())}[r.IntN(3)*min(i/(3*l.side*channels), 1)]
	}
	for i := range w {
		w[i] = []int8{-128, 127, []int8{-128, 127, int8(r.Uint32())}[r.IntN(3)]}[min(i/depth, 2)]
	}
	side := (l.side-1)/l.stride + 1
	want := make([]int32, side*side*outputs)
	for i := range want {
		pixel, output := i/outputs, i%outputs
		for tap := range l.taps * l.taps {
			row, column := pixel/side*l.stride+tap/l.taps-l.taps/2, pixel%side*l.stride+tap%l.taps-l.taps/2
			if min(row, column) < 0 || max(row, column) >= l.side {
				continue
			}
			weights := w[output*depth+tap*l.in:][:l.in]
			for in, v := range x[(row*l.side+column)*channels+output/l.out*l.in:][:l.in] {
				want[i] += int32(v) * int32(weights[in])
			}
		}
	}

	kernel := tenon.FromSlice(w, outputs, l.taps, l.taps, l.in)
	o := tenon.ConvOptions{
		Input: []tenon.Axis{2, 0, 1}, Kernel: []tenon.Axis{0, 3, 1, 2},
		Stride: []int{l.stride}, Padding: []int{l.taps / 2}, Groups: l.groups,
	}
	layer := tenon.Compile(func(x tensor) tensor { return x.Cast(tenon.I32).Conv(kernel.Cast(tenon.I32), o) })
	got, err := layer.Call(t.Context(), tenon.FromSlice(x, l.side, l.side, channels))
	if err != nil {
		t.Fatal(err)
	}
	tenontest.Equal(t, got, tenon.FromSlice(want, side, side, outputs))
}

func checkByteLayers(t *testing.T, layers ...byteLayer) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for i, l := range layers {
			t.Run(fmt.Sprint(l), func(t *testing.T) { enginetest.GuardPages(t, i%2 == 0, func() { l.checkExact(t) }) })
		}
	})
}

func TestSmallConvolutionsOfBytesAreExact(t *testing.T) {
	checkByteLayers(t,
		byteLayer{11, 1, 3, 19, 7, 2}, byteLayer{7, 1, 21, 70, 3, 1}, byteLayer{9, 1, 37, 24, 1, 2},
		byteLayer{10, 21, 1, 1, 3, 1}, byteLayer{7, 5, 2, 3, 5, 2}, byteLayer{6, 2, 7, 33, 3, 1})
}

// These are at and just past the most channels for which Winograd's tiles of 4 by 4 and of 2 by 4 are exact.
func TestWideConvolutionsOfBytesAreExact(t *testing.T) {
	checkByteLayers(t,
		byteLayer{23, 1, 114, 67, 3, 1}, byteLayer{24, 1, 116, 64, 3, 1},
		byteLayer{12, 1, 456, 64, 3, 1}, byteLayer{11, 1, 458, 70, 3, 1})
}

func TestRandomConvolutionsOfIntegers(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/12, func(g *graphtest.Graph) []tensor {
		groups := graphtest.Pick(g, 1, 1, 1, 3, 17)
		in, out := graphtest.Pick(g, 1, 2, 3, 4, 9, 16), graphtest.Pick(g, 1, 2, 5, 16, 21)
		sizes, taps := []int{1 + g.IntN(2), groups * in}, []int{groups * out, in}
		o := tenon.ConvOptions{Groups: groups}
		for range graphtest.Pick(g, 1, 2, 2, 3) {
			sizes, taps = append(sizes, 5+g.IntN(3)), append(taps, 1+g.IntN(3))
			o.Stride, o.Dilation = append(o.Stride, 1+g.IntN(2)), append(o.Dilation, graphtest.Pick(g, 1, 1, 2))
			o.Padding, o.PaddingAfter = append(o.Padding, g.IntN(3)), append(o.PaddingAfter, g.IntN(2))
			o.InputDilation = append(o.InputDilation, graphtest.Pick(g, 1, 1, 1, 1, 2))
		}
		x := g.Input(graphtest.Pick(g, tenon.U8, tenon.U8, tenon.I8, tenon.I16, tenon.I32), sizes...)
		w := g.Input(graphtest.Pick(g, tenon.I8, tenon.I8, tenon.U8, tenon.I16, tenon.I32), taps...)
		y := x.Cast(tenon.I32).Conv(w.Cast(tenon.I32), o)
		g.Made = append(g.Made, y)
		_, y = graphtest.Pick(g, g.Unary, g.Choose, g.View)(y)
		return []tensor{y}
	})
}
