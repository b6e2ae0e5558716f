package tenon_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
)

// BenchmarkPool has the layers of well-known image models, each beside the same pooling of a padded copy.
func BenchmarkPool(b *testing.B) {
	for _, c := range []struct {
		channels, side, window, stride, padding int
		channelsLast                            bool
	}{
		{64, 112, 3, 2, 1, false}, {64, 112, 3, 2, 1, true}, {64, 112, 2, 2, 0, false},
		{192, 28, 3, 1, 1, false}, {192, 28, 3, 1, 1, true}, {256, 20, 5, 1, 2, false},
	} {
		x, axes := counting(unnamed.Of(c.channels), unnamed.Of(c.side), unnamed.Of(c.side)), []tenon.Axis{1, 2}
		if c.channelsLast {
			x, axes = x.Reshape(c.side, c.side, c.channels), []tenon.Axis{0, 1}
		}
		window, plain := []int{c.window, c.window}, tenon.PoolOptions{Axes: axes, Stride: []int{c.stride}}
		padded := plain
		padded.Padding = []int{c.padding}
		run := func(name string, f func(x tenon.Tensor) tenon.Tensor) {
			b.Run(fmt.Sprint(c, name), func(b *testing.B) {
				compiled := tenon.Compile(f)
				for b.Loop() {
					y, err := compiled.Call(b.Context(), x)
					mustSucceed(b, err)
					tenon.Release(y)
				}
			})
		}
		run("max", func(x tenon.Tensor) tenon.Tensor { return x.MaxPool(window, padded) })
		run("average", func(x tenon.Tensor) tenon.Tensor { return x.AvgPool(window, padded) })
		run("max of a copy", func(x tenon.Tensor) tenon.Tensor {
			for _, axis := range axes {
				x = x.Pad(axis, c.padding, c.padding, tenon.PadOptions{Value: x.Const(math.Inf(-1))})
			}
			return x.MaxPool(window, plain)
		})
	}
}
