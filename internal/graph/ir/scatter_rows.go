package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// AxesOfRows returns the axes of a scatter's updates that no index has a say in. Two rows along them
// land on the same elements, or share none.
func AxesOfRows(n *Node) (axes []int) {
	walks, indexed := n.ScatterAxes()
	for axis, walked := range walks {
		varies := slices.ContainsFunc(n.Args()[2:], func(index *Node) bool { return index.VariesAlong(axis) })
		shared := slices.Contains(walks[:axis], walked) || slices.Contains(walks[axis+1:], walked)
		if walked >= 0 && !varies && !shared && !slices.Contains(indexed, walked) {
			axes = append(axes, axis)
		}
	}
	return axes
}

// PlacesOfRows returns a vector with the row-major position in the target at which each row of updates starts.
func PlacesOfRows(n *Node, rowAxes []int) *Node {
	walks, indexed := n.ScatterAxes()
	dims, strides := lists.Clone(n.Arg(1).Dims), Strides(n.Dims)
	for _, axis := range rowAxes {
		dims[axis] = 1
	}
	places := NewConst(dtype.I64, dims, dtype.Int(0))
	advance := func(coordinate *Node, axis int) {
		places = Apply(Add, places, Apply(Mul, coordinate, IndexLike(places, strides[axis])))
	}
	for i, index := range n.Args()[2:] {
		for _, axis := range rowAxes {
			index = SliceAt(index, axis, 0, 1, 1)
		}
		advance(index, indexed[i])
	}
	for axis, walked := range walks {
		if walked >= 0 && dims[axis] > 1 {
			advance(NewIota(dtype.I64, dims, axis), walked)
		}
	}
	return NewReshape(places, []int{places.Count()})
}

// ScatterInTurn is NewScatter written as a Scan over the rows of updates, in the order of their targets.
// It serves a function with captures, and gives any function a gradient.
func (c Combiner) ScatterInTurn(x, updates *Node, walks, indexed []int, indices ...*Node) *Node {
	FixAll(x, updates)
	overwrite := func(values *Node) *Node {
		return NewScatter(Overwriting(x.DType), x, values, walks, indexed, indices...)
	}
	plain := overwrite(updates)
	if updates.Count() == 0 {
		return plain
	}
	old := NewGather(x, walks, indexed, indices...)
	if c.Rounds() {
		c, old, updates = c.Widened(), Widen(old), Widen(updates)
	}

	rowAxes := AxesOfRows(plain)
	places := PlacesOfRows(plain, rowAxes)
	count := places.Count()
	order := NewArgSort(places, 0, count, false)
	places = AtPositions(places, 0, order)
	continues := Apply(Equal, places, Pad(places, NewConst(dtype.I64, nil, dtype.Int(-1)), 0, 1, -1, 0))

	axes := lists.Concat(OtherAxes(updates.Rank(), rowAxes...), rowAxes)
	rows := []int{count, updates.Count() / count}
	rowOrder := NewBroadcast(order, rows, []int{0})
	sorted := func(a *Node) *Node { return AtPositions(NewReshape(Permute(a, axes), rows), 0, rowOrder) }
	initial := []*Node{NewConst(old.DType, rows[1:], dtype.Int(0))}
	inputs := []*Node{continues, sorted(old), sorted(updates)}
	_, running := NewScan(count, false, initial, inputs, func(carry, in []*Node) (next, y []*Node) {
		earlier := NewSelect(NewBroadcast(in[0], rows[1:], nil), carry[0], in[1])
		next = []*Node{c.Combine(earlier, in[2])}
		return next, next
	})

	// Back in their own order, the last of the rows that meet has their total.
	ranks := NewScatter(Overwriting(dtype.I64), IndexLike(order, 0), Numbering(order.Dims), []int{-1}, []int{0}, order)
	totals := NewCast(AtPositions(running[0], 0, NewBroadcast(ranks, rows, []int{0})), x.DType)
	return overwrite(NewBroadcast(NewReshape(totals, Pick(updates.Dims, axes)), updates.Dims, axes))
}
