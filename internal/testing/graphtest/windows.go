package graphtest

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

func (g *Graph) pad(x tensor) (string, tensor) {
	axis := g.Axis(x)
	if x.Size(axis) == 0 {
		return "same", x
	}
	before, after, o := g.IntN(6)-1, g.IntN(5), tenon.PadOptions{Mode: tenon.PadMode(g.IntN(4))}
	if o.Mode == tenon.PadConstant {
		o.Between, o.Value = g.IntN(2), g.Input(x.DType())
	}
	return fmt.Sprint("pad ", axis, before, after, o.Mode, o.Between), x.Pad(axis, before, after, o)
}

func (g *Graph) pool(x tensor) (string, tensor) {
	o := tenon.PoolOptions{Ceil: g.Chance(3), ExcludePadding: g.Chance(2)}
	var window []int
	for _, axis := range g.Perm(x.Rank())[:min(x.Rank(), 1+g.IntN(2))] {
		size := 1 + g.IntN(max(min(x.Size(tenon.Axis(axis)), 4), 1))
		window, o.Axes = append(window, size), append(o.Axes, tenon.Axis(axis))
		o.Stride = append(o.Stride, 1+g.IntN(3))
		o.Padding = append(o.Padding, g.IntN(size))
	}
	name := fmt.Sprint(" pool ", window, o)
	switch {
	case g.Chance(2):
		return "max" + name, x.MaxPool(window, o)
	case g.Rounds:
		return "average" + name, x.AvgPool(window, o)
	case g.Chance(2):
		return "argmax" + name, x.ArgMaxPool(window, o)
	}
	return "sum" + name, g.Small(x).ReduceWindow(window, tensor.Add, o)
}

func (g *Graph) rearrange(x tensor) (string, tensor) {
	axis, other, offset := g.Axis(x), g.Axis(x), g.IntN(7)-3
	switch which := g.IntN(4); {
	case which == 0 && x.Rank() < 6:
		return fmt.Sprint("stack ", axis), tenon.Stack(axis, x, g.Input(x.DType(), x.Shape().Sizes()...))
	case which == 1 && axis != other:
		return fmt.Sprint("diagonal ", axis, other, offset), x.Diagonal(axis, other, offset)
	case which == 2 && x.Rank() > 1:
		return fmt.Sprint("triangle ", offset), Pick(g, tensor.Triu, tensor.Tril)(x, offset)
	case which == 3 && x.Rank() < 6 && x.Size(-1) < 20:
		return fmt.Sprint("diag ", offset), x.Diag(offset)
	}
	return fmt.Sprint("roll ", axis, offset), x.Roll(axis, offset)
}

func (g *Graph) compose(x tensor) (string, tensor) {
	axis := g.Axis(x)
	size := x.Size(axis)
	x = g.Small(x)
	switch which := g.IntN(4); {
	case which == 0 && x.Rank() < 6:
		return "outer", x.Outer(g.Input(x.DType(), 1+g.IntN(9)))
	case size == 0:
		return "same", x
	case which == 1 && g.Rounds:
		return fmt.Sprint("variance ", axis), x.Var(tenon.VarOptions{}, axis)
	case which == 2 && g.Rounds && size > 1:
		o := tenon.RopeOptions{Interleaved: g.Chance(2), Width: 2 + 2*g.IntN(size/2)}
		positions := g.Dense(tenon.I32, 0, 9, x.Shape().Remove(axis).Sizes()...)
		return fmt.Sprint("rope ", axis, o.Interleaved, o.Width), x.Rope(axis, positions, o)
	case which == 3 && size < 200:
		return fmt.Sprint("einsum ", axis), g.Small(tenon.Einsum("...i,ij,j->j...", x.MoveLast(axis),
			g.Input(x.DType(), size, 3), g.Input(x.DType(), 3)))
	}
	least := func(old, update tensor) tensor { return tenon.Where(old.Less(update), old, update) }
	return fmt.Sprint("reduce ", axis), x.Reduce(least, axis, tenon.Keep)
}
