package graphtest

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

func (g *Graph) combine() tenon.Combine {
	return Pick[tenon.Combine](g, tenon.Overwrite, tensor.Add, tensor.Maximum, tensor.Sub,
		func(old, update tensor) tensor { return update.Sub(old) })
}

func (g *Graph) scatter(x tensor) (string, tensor) {
	axis := g.Axis(x)
	size, sizes := x.Size(axis), x.Shape().Resize(axis, g.IntN(12)).Sizes()
	if size == 0 {
		return "same", x
	}
	indices := g.Dense(Pick(g, tenon.I32, tenon.I64), -size, size, Pick(g, sizes, sizes[axis:axis+1])...)
	return fmt.Sprint("scatter ", axis), g.Small(Pick(g, tensor.Scatter, tensor.ScatterFresh)(x, axis, indices,
		g.Input(x.DType(), sizes...), g.combine()))
}

func (g *Graph) Update(x tensor) (string, tensor) {
	axis := g.Axis(x)
	size := x.Size(axis)
	length := g.IntN(size + 1)
	update := Pick(g, x.Slice(axis, 0, length), g.Input(x.DType(), x.Shape().Resize(axis, length).Sizes()...))
	if g.Chance(2) {
		return fmt.Sprint("dynamic update ", axis), x.DynamicUpdate(update,
			axis.At(g.Dense(tenon.I32, 0, size-length+1)))
	}
	starts := g.Dense(tenon.I64, 0, size-length+1, 3, 1)
	return fmt.Sprint("scatter slices ", axis), g.Small(x.ScatterSlices([]tenon.Axis{axis}, starts, update,
		g.combine()))
}

func (g *Graph) compress(x tensor) (string, tensor) {
	axis := g.Axis(x)
	kept, _ := x.CompressPadded(axis, g.Input(tenon.Bool, x.Size(axis)), g.Size())
	return fmt.Sprint("compress ", axis), kept
}
