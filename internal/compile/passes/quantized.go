package passes

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// dequantizeRows has a gather or a slice of quantised values expand only the rows that it picks.
func dequantizeRows(n *ir.Node) *ir.Node {
	if rows := viewOfBlocks(n, longestBlockView); rows != nil {
		return ir.NewReshape(rows, n.Dims)
	}
	return nil
}

// viewBlocksFirst moves a permutation of quantised values after a view of it that leaves the blocks whole.
func viewBlocksFirst(n *ir.Node) *ir.Node {
	if viewOfBlocks(n.Arg(0).Arg(0), longestBlockView) == nil {
		return nil
	}
	var permuted *ir.Node
	switch n.Op {
	case ir.Gather:
		permuted = gatherFirst(n)
	case ir.Slice:
		permuted = sliceFirst(n)
	default:
		permuted = reshapeFirst(n)
	}
	if permuted == nil || permuted.Op == ir.Broadcast && viewOfBlocks(permuted.Arg(0), longestBlockView) == nil {
		return nil
	}
	return permuted
}

// gatherFirst moves a permutation after a gather of it, whose result then has the source's order of axes.
func gatherFirst(n *ir.Node) *ir.Node {
	ownAxis := func(axis int) int { return slices.Index(n.Arg(0).BroadcastTo(), axis) } // -1 stays so
	walks, indexed := n.GatherAxes()
	order := ir.Span(0, n.Rank())
	lists.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ownAxis(walks[a]), ownAxis(walks[b])) })
	var indices []*ir.Node
	for _, index := range n.Args()[1:] {
		index = ir.Permute(index, order)
		if index.Op == ir.Broadcast && index.Arg(0).Op == ir.Broadcast {
			index = joinBroadcasts(index)
		}
		indices = append(indices, index)
	}
	own := func(axes []int) (mapped []int) {
		for _, axis := range axes {
			mapped = append(mapped, ownAxis(axis))
		}
		return mapped
	}
	gather := ir.NewGather(n.Arg(0).Arg(0), own(ir.Pick(walks, order)), own(indexed), indices...)
	return ir.NewBroadcast(gather, n.Dims, order)
}

// reshapeFirst moves a permutation after a reshape of the first axes, which it leaves in place, or after a squeeze.
// For any other reshape it returns nil.
func reshapeFirst(n *ir.Node) *ir.Node {
	permuted, to := n.Arg(0), n.Arg(0).BroadcastTo()
	still := 0
	for still < len(to) && to[still] == still {
		still++
	}
	first := n.Rank() - (len(to) - still)
	if first < 0 || !slices.Equal(n.Dims[first:], permuted.Dims[still:]) {
		return squeezeFirst(n)
	}
	moved := ir.Span(0, first)
	for _, axis := range to[still:] {
		moved = append(moved, axis-still+first)
	}
	return ir.NewBroadcast(ir.NewReshape(permuted.Arg(0), ir.Pick(n.Dims, moved)), n.Dims, moved)
}

// squeezeFirst is reshapeFirst for a reshape that only drops the axes of size 1.
func squeezeFirst(n *ir.Node) *ir.Node {
	permuted := n.Arg(0)
	isSingle := func(axis int) bool { return permuted.Dims[axis] == 1 }
	kept := slices.DeleteFunc(ir.Span(0, permuted.Rank()), isSingle)
	if !slices.Equal(ir.Pick(permuted.Dims, kept), n.Dims) {
		return nil
	}
	to := slices.DeleteFunc(lists.Clone(permuted.BroadcastTo()), isSingle)
	for i, axis := range to {
		to[i] = slices.Index(kept, axis)
	}
	return ir.NewBroadcast(ir.NewReshape(permuted.Arg(0), ir.Pick(n.Dims, to)), n.Dims, to)
}

// multiplyBlocks gives a product with quantised values the Dequantize itself as its second argument.
func multiplyBlocks(n *ir.Node) *ir.Node {
	if n.Arg(1).Op == ir.Dequantize {
		return nil
	}
	a, b, batch := n.Arg(0), n.Arg(1), n.BatchAxes()
	if weights := viewOfBlocks(b, longestBlockView); weights != nil && weights.Rank() == b.Rank() {
		return ir.NewDot(a, weights, batch)
	}
	if weights := viewOfBlocks(a, longestBlockView); weights != nil && weights.Rank() == a.Rank() {
		ofA, ofB := n.DotAxes()
		return ir.NewBroadcast(ir.NewDot(b, weights, batch), n.Dims, append(ofB, ofA[batch:]...))
	}
	return nil
}

const longestBlockView = 16

// viewOfBlocks returns n as a Dequantize of views of the blocks, or nil if it is none or its
// views cut into them. Where the blocks lie along several last axes of n, the result has one.
func viewOfBlocks(n *ir.Node, depth int) *ir.Node {
	if n.Op == ir.Dequantize {
		return n
	}
	if n.Op.Class() != ir.View || n.Rank() == 0 || depth == 0 {
		return nil
	}
	source := viewOfBlocks(n.Arg(0), depth-1)
	if source == nil {
		return nil
	}
	// The axes before these count rows, in the argument and in n.
	from, to := source.Rank()-1, n.Rank()-1
	for to > 0 && ir.Product(n.Dims[to:]) < source.Dims[from] {
		to--
	}
	if ir.Product(n.Dims[to:]) != source.Dims[from] {
		return nil
	}
	data, blocked := source.Arg(0), ir.Span(from, n.Arg(0).Rank())
	dims := append(lists.Clone(n.Dims[:to]), data.Dims[from])
	switch {
	case n.Op == ir.Reshape:
		data = ir.NewReshape(data, dims)
	case n.Op == ir.Broadcast && slices.Equal(n.BroadcastTo()[from:], ir.Span(to, n.Rank())):
		data = ir.NewBroadcast(data, dims, append(lists.Clone(n.BroadcastTo()[:from]), to))
	case n.Op == ir.Slice && n.Slicing().Axis < from && from == to:
		s := n.Slicing()
		data = ir.NewSlice(data, s.Axis, n.Arg(1), n.Dims[s.Axis], s.Step)
	case n.Op == ir.Gather:
		walks, indexed := n.GatherAxes()
		indices := indicesOfRows(n.Args()[1:], dims)
		if !slices.Equal(walks[to:], blocked) || slices.Max(indexed) >= from || indices == nil {
			return nil
		}
		data = ir.NewGather(data, append(lists.Clone(walks[:to]), from), indexed, indices...)
	default:
		return nil
	}
	return ir.NewDequantize(data, source.BlockFormat(), source.Dims[from])
}

// indicesOfRows returns a gather's indices with other dimensions, or nil unless they vary along the rows' axes alone.
func indicesOfRows(indices []*ir.Node, dims []int) (resized []*ir.Node) {
	withinRow := func(axis int) bool { return axis >= len(dims)-1 }
	for _, index := range indices {
		if index.Op != ir.Broadcast || slices.ContainsFunc(index.BroadcastTo(), withinRow) {
			return nil
		}
		resized = append(resized, ir.NewBroadcast(index.Arg(0), dims, index.BroadcastTo()))
	}
	return resized
}
