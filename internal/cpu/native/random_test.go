package native_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
)

// Results that follow from one another element for element become one step with several stores.
func TestRandomChainsOfResults(t *testing.T) {
	againstPortable(t, *graphCount/5, func(g *graph) []tensor {
		sizes := g.sizesWithin(pick(g, 1<<10, 1<<17), 3)
		y := g.input(tenon.F32, sizes[0], sizes[1])
		switch g.IntN(4) {
		case 0:
			y = y.MatMul(g.input(tenon.F32, sizes[1], sizes[2]))
		case 1:
			y = y.Sub(y.Max(pick[tenon.Axis](g, 0, 1), tenon.Keep))
		case 2:
			y = y.Add(y).Sum(pick[tenon.Axis](g, 0, 1))
		}
		var results []tensor
		for range 2 + g.IntN(3) {
			g.made = append(g.made, y)
			if y = g.note(pick(g, g.binary, g.binary, g.binary, g.unary, g.choose, g.cast, g.view)(y)); !g.chance(4) {
				results = append(results, y)
			}
		}
		return append(results, y)
	})
}

func TestRandomConvolutionGradients(t *testing.T) {
	againstPortable(t, *graphCount/20, func(g *graph) []tensor {
		groups := pick(g, 1, 1, 1, 2)
		in, out := pick(g, 1, 3, 8, 33), pick(g, 1, 5, 16, 70)
		x, w := []int{pick(g, 1, 2, 6), groups * in}, []int{groups * out, in}
		for range pick(g, 1, 2, 2, 3) {
			x, w = append(x, 5+g.IntN(max(40/len(x)/len(x), 3))), append(w, 1+g.IntN(3))
		}
		o := tenon.ConvOptions{Groups: groups, Stride: []int{1 + g.IntN(2)}, Dilation: []int{1 + g.IntN(2)}, Padding: []int{g.IntN(3)}}
		y, pull := tenon.VJP(func(at []tensor) tensor { return at[0].Conv(at[1], o) }, []tensor{g.input(tenon.F32, x...), g.input(tenon.F32, w...)})
		g.note(fmt.Sprint("convolution of ", x, w, o), y)
		return pull(g.input(tenon.F32, y.Shape().Sizes()...))
	})
}

// Such products have their operands exchanged, or their depth split.
func TestRandomProductsOfLongDepthOrFewRows(t *testing.T) {
	againstPortable(t, *graphCount/100, func(g *graph) []tensor {
		rows, depth, columns := pick(g, 2, 17, 64), pick(g, 256, 1024, 1031, 1300), pick(g, 3, 70, 130)
		a := pick(g, g.input(tenon.F32, rows, depth), g.input(tenon.F32, depth, rows).Permute())
		b := pick(g, g.input(tenon.F32, depth, columns), g.input(tenon.F32, columns, depth).Permute())
		return []tensor{g.note("product", a.MatMul(b)).Add(g.input(tenon.F32, columns))}
	})
}
