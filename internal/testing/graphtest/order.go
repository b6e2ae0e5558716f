package graphtest

import (
	"fmt"
	"math"

	"github.com/tenon-ml/tenon"
)

func (g *Graph) Order(x tensor) (string, tensor) {
	axis, order := g.Axis(x), Pick(g, tenon.Ascending, tenon.Descending)
	size := x.Size(axis)
	k := min(Pick(g, 1, 1+g.IntN(8), g.IntN(size/24+1), g.IntN(size+1)), size)
	values, positions := x.TopK(axis, k, order)
	results := []tensor{x.Sort(axis, order), values}
	if !g.Rounds { // values that differ by rounding may change places
		results = append(results, x.ArgSort(axis, order), positions)
	}
	which := g.IntN(len(results))
	return fmt.Sprint("order ", which, " along ", axis, " direction ", order, " k ", k), results[which]
}

func (g *Graph) Cumulate(x tensor) (string, tensor) {
	axis, backwards := g.Axis(x), g.Chance(4)
	if backwards {
		x = x.Reverse(axis)
	}
	results := []tensor{x.CumMax(axis), x.CumMin(axis)}
	if !g.Rounds {
		results = append(results, g.Small(x).CumSum(axis), x.Sign().CumProd(axis))
	}
	which := g.IntN(len(results))
	y := results[which]
	if backwards {
		y = y.Reverse(axis)
	}
	return fmt.Sprint("running total ", which, " along ", axis, " backwards ", backwards), y
}

// Patterns give the element at each position of a line.
var Patterns = []struct {
	Name string
	at   func(g *Graph, position, length int) float64
}{
	{"random", func(g *Graph, _, _ int) float64 { return 100 * g.NormFloat64() }},
	{"ascending", func(_ *Graph, position, _ int) float64 { return float64(position) }},
	{"descending", func(_ *Graph, position, _ int) float64 { return -float64(position) }},
	{"constant", func(*Graph, int, int) float64 { return 1 }},
	{"organ-pipe", func(_ *Graph, position, length int) float64 { return float64(min(position, length-position)) }},
	{"special", func(g *Graph, _, _ int) float64 {
		return Pick(g, 0, math.Copysign(0, -1), 1, -1, math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1),
			1e-40, -1e-40)
	}},
}

func Patterned(g *Graph, pattern int, dt tenon.DType, sizes ...int) tensor {
	data, length := make([]float64, Elements(sizes)), sizes[len(sizes)-1]
	for i := range data {
		data[i] = Patterns[pattern].at(g, i%length, length)
	}
	return tenon.FromSlice(data).Reshape(sizes...).Cast(dt)
}

func (g *Graph) LongLines() []int {
	if g.Chance(4) {
		return []int{1 + g.IntN(3), Pick(g, 16_384, 16_385, 32_769, 40_000, 65_536, 70_001)}
	}
	if g.Chance(3) {
		return []int{1 + g.IntN(5), 1 + g.IntN(Pick(g, 600, 5000, 20_000))}
	}
	return g.SizesWithin(1<<16, 2+g.IntN(2))
}

// WithSigns adds a result that tells -0 from +0.
func WithSigns(y tensor) []tensor {
	wide := y.Cast(tenon.F64)
	return []tensor{y, wide.Const(1).Div(wide)}
}
