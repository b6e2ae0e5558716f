package conv_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

type tensor = tenon.Tensor

// BenchmarkConv times layers as they are inside a network, with the channels last.
func BenchmarkConv(b *testing.B) {
	for _, c := range []struct{ batch, side, in, out, taps, stride, groups, spread int }{
		{1, 224, 3, 64, 7, 2, 1, 1}, {1, 56, 64, 64, 3, 1, 1, 1}, {1, 56, 64, 256, 1, 1, 1, 1},
		{1, 56, 256, 512, 1, 2, 1, 1},
		{1, 56, 128, 128, 3, 2, 1, 1}, {8, 28, 128, 128, 3, 1, 1, 1}, {1, 14, 256, 256, 3, 1, 1, 1},
		{1, 7, 512, 512, 3, 1, 1, 1},
		{1, 7, 2048, 512, 1, 1, 1, 1}, {64, 28, 1, 32, 3, 1, 1, 1}, {1, 112, 16, 16, 3, 1, 1, 1},
		{1, 56, 128, 128, 3, 1, 32, 1},
		{1, 56, 144, 144, 3, 1, 144, 1}, {1, 14, 384, 384, 7, 1, 384, 1}, {1, 28, 128, 64, 4, 1, 1, 2},
		{1, 28, 128, 64, 3, 1, 1, 2},
	} {
		b.Run(fmt.Sprintf("%+v", c), func(b *testing.B) {
			g := graphtest.New(1)
			x := g.Dense(tenon.F32, -3, 4, c.batch, c.side, c.side, c.in)
			w := g.Dense(tenon.F32, -3, 4, c.out, c.in/c.groups, c.taps, c.taps)
			layer := func(x tensor) tensor {
				return x.Conv(w, tenon.ConvOptions{
					Input: []tenon.Axis{3, 1, 2}, Stride: []int{c.stride}, Padding: []int{c.taps / 2},
					Groups: c.groups, InputDilation: []int{c.spread},
				}).Relu()
			}
			pixels := layer(x).Shape().Count() / c.out
			graphtest.TimeCalls(b, layer, x, 2*float64(pixels)*float64(w.Shape().Count())/float64(c.spread*c.spread))
		})
	}
}
