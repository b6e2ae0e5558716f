package passes

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A product with matrices that indices pick from a table, as in a mixture of experts, is a gather and a batched Dot.
// A back end without a grouped product would store a matrix for each row, so the rows are dealt into bins for it.

// pickedProduct is a Dot whose second argument rearranges a Gather. Its lists hold the Gather's axes.
type pickedProduct struct {
	dot, gather        *ir.Node
	batch, free, depth []int // in the order that they have in that argument
}

// binPicks returns a product with picked matrices as one product for each bin, or nil.
func binPicks(n *ir.Node) *ir.Node {
	if n.Op != ir.Dot || hasEmptyArg(n) {
		return nil
	}
	gather, flat := gatherUnder(n.Arg(1), longestScatteredView)
	if gather == nil || len(gather.Args()) != 2 {
		return nil
	}
	p, b := pickedProduct{dot: n, gather: gather}, n.Arg(1)
	walks, indexed := gather.GatherAxes()
	depth, matrix := b.Dims[b.Rank()-1], ir.Product(b.Dims[n.BatchAxes():])
	order := slices.DeleteFunc(ir.Span(0, len(flat)), func(axis int) bool { return flat[axis].Size == 1 })
	lists.SortStableFunc(order, func(a, b int) int { return cmp.Compare(flat[b].Stride, flat[a].Stride) })
	for _, axis := range order {
		stride, end := flat[axis].Stride, flat[axis].Stride*flat[axis].Size
		switch {
		case walks[axis] >= 0 && gather.Arg(1).VariesAlong(axis):
			return nil
		case stride%matrix == 0 && walks[axis] < 0:
			p.batch = append(p.batch, axis)
		case stride%depth == 0 && matrix%end == 0:
			p.free = append(p.free, axis)
		case depth%end == 0:
			p.depth = append(p.depth, axis)
		default:
			return nil
		}
	}
	isMatrix := len(p.walking(p.free)) > 0 && len(p.walking(p.depth)) > 0
	if !isMatrix || ir.Product(p.sizes(p.rows())) < fewestBinned*gather.Arg(0).Dims[indexed[0]] {
		return nil
	}
	return p.inBins()
}

// gatherUnder returns the Gather that x rearranges and perhaps widens, and where each of its axes lies in x.
func gatherUnder(x *ir.Node, depth int) (gather *ir.Node, flat []ir.FlatAxis) {
	if x.Op == ir.Gather {
		for axis := range x.Dims {
			flat = append(flat, ir.FlatAxisOf(x.Dims, axis))
		}
		return x, flat
	}
	if depth == 0 || x.Op != ir.Reshape && !x.IsPermutation() && !x.Widens() {
		return nil, nil
	}
	gather, flat = gatherUnder(x.Arg(0), depth-1)
	if !x.IsPermutation() {
		return gather, flat
	}
	for i, axis := range flat {
		moved, ok := axis.Moved(x.Arg(0).Dims, x.Dims, x.BroadcastTo())
		if !ok && axis.Size > 1 {
			return nil, nil
		}
		flat[i] = moved
	}
	return gather, flat
}

func (p *pickedProduct) sizes(axes []int) []int { return ir.Pick(p.gather.Dims, axes) }

// walking returns those of axes that run through a matrix, and picking returns the others.
func (p *pickedProduct) walking(axes []int) []int {
	walks, _ := p.gather.GatherAxes()
	return slices.DeleteFunc(lists.Clone(axes), func(axis int) bool { return walks[axis] < 0 })
}

func (p *pickedProduct) picking(axes []int) []int {
	walks, _ := p.gather.GatherAxes()
	return slices.DeleteFunc(lists.Clone(axes), func(axis int) bool { return walks[axis] >= 0 })
}

// rows returns the axes of the indices, with those that the product sums over last.
func (p *pickedProduct) rows() []int { return p.picking(lists.Concat(p.batch, p.free, p.depth)) }

func (p *pickedProduct) inBins() *ir.Node {
	a, rows := p.dot.Arg(0), p.rows()
	columns, depth := p.walking(p.free), p.walking(p.depth)
	// The first argument's own axes count as one, which follows the Gather's.
	own := p.gather.Rank()
	sizes := append(lists.Clone(p.gather.Dims), ir.Product(a.Dims[p.dot.BatchAxes():a.Rank()-1]))
	arranged := func(x *ir.Node, has, wanted []int) *ir.Node {
		var to []int
		for _, axis := range has {
			to = append(to, slices.Index(wanted, axis))
		}
		return ir.NewBroadcast(ir.NewReshape(x, ir.Pick(sizes, has)), ir.Pick(sizes, wanted), to)
	}
	count := ir.Product(p.sizes(rows))
	x := arranged(a, lists.Concat(p.batch, []int{own}, p.depth), lists.Concat(rows, []int{own}, depth))
	x = ir.NewReshape(x, []int{count, sizes[own], ir.Product(p.sizes(depth))})

	_, indexed := p.gather.GatherAxes()
	members, binIndices := dealIntoBins(p.indices(), p.gather.Arg(0).Dims[indexed[0]])
	y := ir.NewDot(takeRows(x, ir.ApplyConst(ir.Max, members, 0)), p.matrices(binIndices), 1)

	// Sorted, the members are the empty places and then each row in turn.
	room := members.Count()
	places := ir.SliceAt(ir.NewArgSort(ir.NewReshape(members, []int{room}), 0, room, false), 0, room-count, count, 1)
	y = takeRows(ir.NewReshape(y, []int{room, y.Count() / room}), places)

	summed := ir.Product(p.sizes(p.picking(p.depth)))
	y = ir.NewReduce(ir.Add, ir.NewReshape(y, []int{count / summed, summed, y.Dims[1]}), 1)
	y = arranged(y, lists.Concat(p.batch, p.picking(p.free), []int{own}, columns),
		lists.Concat(p.batch, []int{own}, p.free))
	return ir.NewReshape(y, p.dot.Dims)
}

// indices returns the index of each row, as a vector.
func (p *pickedProduct) indices() *ir.Node {
	indices, rows := p.gather.Arg(1), p.rows()
	others := ir.OtherAxes(indices.Rank(), rows...)
	for _, axis := range others {
		indices = ir.SliceAt(indices, axis, 0, 1, 1)
	}
	return ir.NewReshape(ir.Permute(indices, lists.Concat(rows, others)), []int{indices.Count()})
}

// matrices returns those that a vector of indices picks, as the second argument of a Dot.
func (p *pickedProduct) matrices(indices *ir.Node) *ir.Node {
	walks, indexed := p.gather.GatherAxes()
	columns, depth := p.walking(p.free), p.walking(p.depth)
	axes := lists.Concat(columns, depth)
	dims := lists.Concat(indices.Dims, p.sizes(axes))
	binWalks := lists.Concat([]int{-1}, ir.Pick(walks, axes))
	picked := ir.NewGather(p.gather.Arg(0), binWalks, indexed, ir.NewBroadcast(indices, dims, []int{0}))
	picked = ir.NewReshape(picked, []int{dims[0], ir.Product(p.sizes(columns)), ir.Product(p.sizes(depth))})
	return ir.NewCast(picked, p.dot.Arg(1).DType)
}

// takeRows picks along the first axis of x, which becomes the axes of indices.
func takeRows(x, indices *ir.Node) *ir.Node {
	dims := lists.Concat(indices.Dims, x.Dims[1:])
	walks := lists.Concat(slices.Repeat([]int{-1}, indices.Rank()), ir.Span(1, x.Rank()))
	return ir.NewGather(x, walks, []int{0}, ir.NewBroadcast(indices, dims, ir.Span(0, indices.Rank())))
}
