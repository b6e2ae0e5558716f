package stablehlo

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func (w *writer) iota(t tensor, axis int) value {
	return w.op("iota", t, integer("iota_dimension", axis))
}

func (w *writer) reshape(x value, dims []int) value {
	if slices.Equal(x.dims, dims) {
		return x
	}
	return w.op("reshape", tensor{x.dt, dims}, "", x)
}

// broadcast is [ir.NewBroadcast].
func (w *writer) broadcast(x value, dims, to []int) value {
	order := ir.Span(0, len(to))
	lists.SortStableFunc(order, func(a, b int) int { return to[a] - to[b] })
	x = w.permute(x, order)
	if slices.Equal(x.dims, dims) {
		return x
	}
	return w.op("broadcast_in_dim", tensor{x.dt, dims}, array("broadcast_dimensions", ir.Pick(to, order)), x)
}

// permute is [ir.Permute].
func (w *writer) permute(x value, order []int) value {
	if slices.IsSorted(order) {
		return x
	}
	return w.op("transpose", tensor{x.dt, ir.Pick(x.dims, order)}, array("permutation", order), x)
}

func (w *writer) concat(axis int, parts ...value) value {
	if len(parts) == 1 {
		return parts[0]
	}
	size := 0
	for _, part := range parts {
		size += part.dims[axis]
	}
	result := tensor{parts[0].dt, ir.Resized(parts[0].dims, axis, size)}
	return w.op("concatenate", result, integer("dimension", axis), parts...)
}

// sliceAt is [ir.SliceAt] with a positive step.
func (w *writer) sliceAt(x value, axis, start, length, step int) value {
	rank := len(x.dims)
	if length == x.dims[axis] {
		return x
	}
	return w.op("slice", tensor{x.dt, ir.Resized(x.dims, axis, length)}, fields(
		array("start_indices", ir.Resized(make([]int, rank), axis, start)),
		array("limit_indices", ir.Resized(x.dims, axis, start+ir.Dilated(length, step))),
		array("strides", ir.Resized(ones(rank), axis, step))), x)
}

// corner returns the coordinates of the element that is at start along one axis, and first along the others.
func (w *writer) corner(rank, axis int, start value) []value {
	coordinates := slices.Repeat([]value{w.index(0)}, rank)
	coordinates[axis] = start
	return coordinates
}

func (w *writer) dynamicSlice(x value, dims []int, corner []value) value {
	return w.op("dynamic_slice", tensor{x.dt, dims}, array("slice_sizes", dims), append([]value{x}, corner...)...)
}

func (w *writer) dynamicUpdate(x, update value, corner []value) value {
	return w.op("dynamic_update_slice", x.tensor, "", append([]value{x, update}, corner...)...)
}

func (w *writer) slice(n *ir.Node, args []value) value {
	x, start := args[0], args[1]
	axis, step := n.Slicing().Axis, n.Slicing().Step
	stride := max(step, -step)
	span := ir.Dilated(n.Dims[axis], stride)
	back := 0
	if step < 0 {
		back = span - 1
	}
	first := 0
	if n.Arg(1).Op == ir.Const {
		first = int(n.Arg(1).Value.Int()) - back
	} else {
		lowest := w.apply("subtract", start, w.index(back))
		x = w.dynamicSlice(x, ir.Resized(x.dims, axis, span), w.corner(n.Rank(), axis, lowest))
	}
	x = w.sliceAt(x, axis, first, n.Dims[axis], stride)
	if step < 0 {
		return w.op("reverse", x.tensor, array("dimensions", []int{axis}), x)
	}
	return x
}
