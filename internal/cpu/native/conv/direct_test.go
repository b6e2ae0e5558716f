package conv_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

func TestRandomNarrowConvolutions(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/20, func(g *graphtest.Graph) []tensor {
		groups := graphtest.Pick(g, 1, 2, 3, 9, 17, 35)
		in := graphtest.Pick(g, 1, 1, 2, 3, 4, 9)
		out := graphtest.Pick(g, 1, 1, 2, 3, 4, 8, 20, 40)
		spatial := graphtest.Pick(g, []int{graphtest.Pick(g, 1, 15, 70, 150)}, []int{
			graphtest.Pick(g, 1, 4, 9), graphtest.Pick(g, 1, 2, 19),
		})
		sizes, o := []int{groups * out, in}, tenon.ConvOptions{Groups: groups}
		for _, size := range spatial {
			taps := graphtest.Pick(g, 1, 2, 3, 3, 7, 3+28*(2-len(spatial)))
			dilation := graphtest.Pick(g, 1, 1, 2, 9)
			before := graphtest.Pick(g, 0, taps/2*dilation, taps*dilation, -1)
			after := graphtest.Pick(g, 0, taps/2*dilation, -1)
			after += max((taps-1)*dilation+1-size-before-after, 0)
			sizes = append(sizes, taps)
			o.Stride = append(o.Stride, graphtest.Pick(g, 1, 1, 2, 3))
			o.Dilation = append(o.Dilation, dilation)
			o.Padding = append(o.Padding, before)
			o.PaddingAfter = append(o.PaddingAfter, after)
		}
		x := g.Note("images",
			g.Input(graphtest.Pick(g, tenon.F32, tenon.F32, tenon.F64, tenon.BF16),
				append([]int{1 + g.IntN(2), groups * in}, spatial...)...))
		y := g.Note("conv", x.Conv(g.Note(fmt.Sprintf("kernel for %+v", o), g.Input(x.DType(), sizes...)), o))
		if g.Chance(3) { // an operand that steps through groups and their channels unevenly
			y = y.Reshape(y.Size(0), groups, out, -1).Add(g.Input(y.DType(), groups, 1, 1)).
				Reshape(y.Shape().Sizes()...)
		}
		y = y.Add(g.Input(y.DType(), y.Shape().Sizes()...))
		if g.Chance(3) {
			return []tensor{y}
		}
		spatialAxes := []tenon.Axis{2, 3}[:len(spatial)]
		return []tensor{y.Permute(slices.Concat([]tenon.Axis{0}, spatialAxes, []tenon.Axis{1})...)}
	})
}
