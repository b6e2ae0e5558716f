package selection

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The planner reads a Dot's second argument from its table, if indices pick whole matrices.
// These rules bring the other ways to write such a product to that form.

// picks describes an argument of a Dot that is a view of a Gather.
type picks struct {
	axes     []ir.FlatAxis // of the argument, along which the indices change
	count    int           // of the indices
	matrices int           // that they choose among
}

// longestPickedView bounds the search for the table.
const longestPickedView = 16

func isViewOrExpansion(n *ir.Node) bool {
	return n.Op == ir.Reshape || n.Op == ir.Broadcast || n.Op == ir.Slice || n.Op == ir.Dequantize || n.Widens()
}

// gatherUnder returns the Gather that n is a view of, or nil.
func gatherUnder(n *ir.Node) *ir.Node {
	for i := 0; i < longestPickedView && isViewOrExpansion(n); i++ {
		n = n.Arg(0)
	}
	if n.Op != ir.Gather {
		return nil
	}
	return n
}

// axisInView returns where an axis of the Gather under n lies in n, unless a view cuts it.
func axisInView(n *ir.Node, axis int) (flat ir.FlatAxis, ok bool) {
	if n.Op == ir.Gather {
		return ir.FlatAxisOf(n.Dims, axis), true
	}
	flat, ok = axisInView(n.Arg(0), axis)
	if !ok || n.Op == ir.Reshape {
		return flat, ok
	}
	to := ir.Span(0, n.Rank())
	if n.Op == ir.Broadcast {
		to = n.BroadcastTo()
	}
	return flat.Moved(n.Arg(0).Dims, n.Dims, to)
}

func picksOf(n *ir.Node) (p picks, ok bool) {
	gather := gatherUnder(n)
	if gather == nil {
		return p, false
	}
	_, indexed := gather.GatherAxes()
	p = picks{count: 1, matrices: ir.Product(ir.Pick(gather.Arg(0).Dims, indexed))}
	for axis, size := range gather.Dims {
		varies := slices.ContainsFunc(gather.Args()[1:], func(index *ir.Node) bool { return index.VariesAlong(axis) })
		if !varies || size == 1 {
			continue
		}
		flat, ok := axisInView(n, axis)
		if !ok {
			return p, false
		}
		p.axes = append(p.axes, flat)
		p.count *= size
	}
	return p, true
}

// depthOfEach returns how much of x's depth one index picks.
func (p picks) depthOfEach(x *ir.Node) int {
	depth := x.Dims[x.Rank()-1]
	for _, axis := range p.axes {
		depth = min(depth, axis.Stride)
	}
	return depth
}

// matrixPicks returns how an argument of a Dot is picked, if each index gives it a whole matrix.
func matrixPicks(dot, x *ir.Node) (p picks, ok bool) {
	p, ok = picksOf(x)
	depth, columns := x.Dims[x.Rank()-1], vectorsOf(dot, x)
	entry := depth * columns
	for _, axis := range p.axes {
		if axis.Stride < entry {
			columns /= axis.Size
		}
	}
	return p, ok && p.depthOfEach(x) == depth && columns >= plan.FewestPickedColumns
}

// pickedDot returns a better form of a product with a picked argument, or nil.
func (s *selector) pickedDot(n *ir.Node) *ir.Node {
	a, b, batch := n.Arg(0), n.Arg(1), n.BatchAxes()
	if weights := rewriteUnder(b, longestPickedView, s.sliceAsGather); weights != nil {
		if _, ok := matrixPicks(n, weights); ok {
			return ir.NewDot(a, weights, batch)
		}
	}
	if b.Op != ir.Dequantize {
		if weights := rewriteUnder(b, longestPickedView, expandTable); weights != nil {
			return ir.NewDot(a, weights, batch)
		}
	}
	if p, ok := picksOf(b); ok {
		if p.depthOfEach(b) < b.Dims[b.Rank()-1] && vectorsOf(n, a) <= fewVectors {
			return sumOverPicks(n, p.depthOfEach(b))
		}
		return nil
	}
	if p, ok := matrixPicks(n, a); ok && p.count > 1 && vectorsOf(n, b) <= fewVectors && !s.isPacked(b) {
		ofA, ofB := n.DotAxes()
		return ir.NewBroadcast(ir.NewDot(b, a, batch), n.Dims, append(ofB, ofA[batch:]...))
	}
	return nil
}

// sharesMatrices reports whether so many rows pick each matrix that they are better grouped than taken one by one.
func (p picks) sharesMatrices() bool { return p.count > p.matrices }

// sumOverPicks makes a batch axis of the indices that a product sums over. Each gives so much of the depth.
func sumOverPicks(n *ir.Node, each int) *ir.Node {
	const shortest = 16 // under which the partial sums would take about as much memory as the weights
	b, batch := n.Arg(1), n.BatchAxes()
	depth := b.Dims[b.Rank()-1]
	if each < shortest || depth%each != 0 || vectorsOf(n, b) < plan.FewestPickedColumns {
		return nil
	}
	split := func(x *ir.Node) *ir.Node {
		last := x.Rank() - 1
		x = ir.NewReshape(x, ir.SplitAxis(x.Dims, last, depth/each, each))
		return ir.Permute(x, lists.Insert(ir.OtherAxes(last+2, last), batch, last))
	}
	return ir.NewReduce(ir.Add, ir.NewDot(split(n.Arg(0)), split(b), batch+1), batch)
}

// rewriteUnder returns the view n with the first node under it that a rule replaces, or nil if there is none.
func rewriteUnder(n *ir.Node, depth int, rule func(*ir.Node) *ir.Node) *ir.Node {
	if replaced := rule(n); replaced != nil {
		return replaced
	}
	if depth == 0 || !isViewOrExpansion(n) {
		return nil
	}
	source := rewriteUnder(n.Arg(0), depth-1, rule)
	if source == nil {
		return nil
	}
	return ir.New(n.Def, lists.Concat([]*ir.Node{source}, n.Args()[1:])...)
}

// expandTable expands a quantised table once, where expanding what each index picks would be more.
// It is for a product that cannot read the blocks, as in the gradient of the rows.
func expandTable(n *ir.Node) *ir.Node {
	if n.Op != ir.Dequantize || n.Arg(0).Op != ir.Gather {
		return nil
	}
	gather, last := n.Arg(0), n.Rank()-1
	data := gather.Arg(0)
	walks, indexed := gather.GatherAxes()
	wholeRows := walks[last] == data.Rank()-1 && gather.Dims[last] == data.Dims[data.Rank()-1]
	if gather.Count() <= data.Count() || !wholeRows {
		return nil
	}
	var indices []*ir.Node
	for _, index := range gather.Args()[1:] {
		if index.Op != ir.Broadcast || slices.Contains(index.BroadcastTo(), last) {
			return nil
		}
		indices = append(indices, ir.NewBroadcast(index.Arg(0), n.Dims, index.BroadcastTo()))
	}
	table := ir.NewCopy(ir.NewDequantize(data, n.BlockFormat(), n.Dims[last]))
	return ir.NewGather(table, walks, indexed, indices...)
}

// sliceAsGather rewrites a DynamicSlice of a constant so that what its start chooses among does not overlap, and can
// be packed beforehand. It takes neighbouring matrices one by one, or one of those that lie end to end along an axis.
func (s *selector) sliceAsGather(n *ir.Node) *ir.Node {
	if n.Op != ir.Slice || n.Arg(1).Op != ir.CheckIndex || n.Slicing().Step != 1 || !s.isConstant(n) {
		return nil
	}
	table, start, axis := n.Arg(0), n.Arg(1), n.Slicing().Axis
	length := n.Dims[axis]
	switch {
	case length == 1:
		return nil
	case n.Rank() == 3 && axis == 0:
		indices := ir.Apply(ir.Add, ir.NewBroadcast(start, n.Dims[:1], nil), ir.NewIota(dtype.I64, n.Dims[:1], 0))
		return ir.NewGather(table, []int{-1, 1, 2}, []int{0}, ir.NewBroadcast(indices, n.Dims, []int{0}))
	case table.Dims[axis]%length != 0 || !isMultiple(start.Arg(0), length):
		return nil
	}
	// A start that has overflowed may be in range and yet no multiple. It fails as any other bad index does.
	count, unit := table.Dims[axis]/length, ir.IndexLike(start, length)
	divides := ir.Apply(ir.Equal, ir.Apply(ir.Rem, start, unit), ir.IndexLike(start, 0))
	index := ir.NewSelect(divides, ir.Apply(ir.Div, start, unit), ir.IndexLike(start, count))
	index = ir.NewCheckIndex(index, count, 1)
	table = ir.NewReshape(table, ir.SplitAxis(table.Dims, axis, count, length))
	return ir.NewGather(table, ir.OtherAxes(table.Rank(), axis), []int{axis}, ir.NewBroadcast(index, n.Dims, nil))
}

// isMultiple reports whether an integer is a product with a constant that unit divides.
func isMultiple(n *ir.Node, unit int) bool {
	for n.Op == ir.Reshape || n.Widens() {
		n = n.Arg(0)
	}
	isFactor := func(arg *ir.Node) bool { return arg.Op == ir.Const && arg.Value.Int()%int64(unit) == 0 }
	return n.Op == ir.Mul && n.DType.Bits() >= 32 && slices.ContainsFunc(n.Args(), isFactor)
}
