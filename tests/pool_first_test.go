package tenon_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
)

// The values are small whole numbers and the windows hold 4 or 8, so every order of the sums gives the same result.
func TestAveragesOfPointwiseConvolutions(t *testing.T) {
	type T = tenon.Tensor
	const in, out, height = 5, 19, 4
	whole := func(seed int, dims ...int) ([]float32, T) {
		count := 1
		for _, size := range dims {
			count *= size
		}
		values := make([]float32, count)
		for i := range values {
			values[i] = float32((i*i+seed*i)%11 - 5)
		}
		return values, vector(values...).Reshape(dims...)
	}
	var cases []edgeCase
	for _, width := range []int{2, 3, 9, 34} {
		for _, rows := range []int{2, height} {
			xs, x := whole(1, in, height, width)
			ws, w := whole(2, out, in, 1, 1)
			biases, bias := whole(3, out, 1, 1)
			shortcuts, shortcut := whole(4, out, height, width)
			down, along := height/rows, width/2
			want := make([]float32, out*down*along)
			for i, sum := range shortcuts {
				channel, row, pixel := i/(height*width), i/width%height, i%width
				for k := range in {
					sum += ws[channel*in+k] * xs[(k*height+row)*width+pixel]
				}
				if pixel/2 < along {
					want[(channel*down+row/rows)*along+pixel/2] += (sum + biases[channel]) / float32(2*rows)
				}
			}
			cases = append(cases, edgeCase{
				name: fmt.Sprintf("%d rows of %d", rows, width), x: x, want: vector(want...).Reshape(out, down, along),
				f: func(x T) T {
					y := x.Conv(w, tenon.ConvOptions{}).Add(bias)
					return shortcut.Add(y).AvgPool([]int{rows, 2}, tenon.PoolOptions{})
				},
			})
		}
	}
	checkEdges(t, cases)
}
