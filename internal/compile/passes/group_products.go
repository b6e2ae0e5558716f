package passes

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The gradient of a table whose matrices are picked by rows scatters one product for each row. Written so, it would
// store a whole matrix for each. This pass deals the rows with equal indices into bins, and makes each bin one product.

const (
	// fewestBinned is the rows for each matrix under which there would be about as many bins as rows.
	fewestBinned = 3
	// largestBin is enough depth to pay for storing a product. Larger bins would only have more padding.
	largestBin = 256
	// longestScatteredView bounds the search for the product.
	longestScatteredView = 16
)

func mayScatterProducts(g *ir.Graph) bool { return g.HasOp(ir.Scatter) && g.HasOp(ir.Dot) }

func groupProducts(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
	return rewrite.Consume(ctx, g, func(n *ir.Node) *ir.Node {
		if p, ok := scatteredProductOf(n); ok {
			return p.inBins()
		}
		return nil
	})
}

// scatteredProduct is a Scatter that adds a Dot's result. Its lists hold axes of the updates, in the Dot's order.
type scatteredProduct struct {
	scatter, dot *ir.Node
	batch        []int    // the Dot's batch axes
	own          [2][]int // the other axes of each of its arguments
	rows         []int    // those of all these along which the index changes
}

func scatteredProductOf(n *ir.Node) (p scatteredProduct, ok bool) {
	if n.Op != ir.Scatter || len(n.Args()) != 3 || !n.DType.Is(dtype.Float) || hasEmptyArg(n) {
		return p, false
	}
	dot, flat := productUnder(n.Arg(1))
	if combine, _ := n.Bodies[0].Known(); combine != ir.Add || dot == nil || dot.DType != n.DType || hasEmptyArg(dot) {
		return p, false
	}
	p = scatteredProduct{scatter: n, dot: dot}
	walks, indexed := n.ScatterAxes()
	columns := ir.Product(dot.Dims[dot.Arg(0).Rank()-1:])
	matrix := ir.Product(dot.Dims[dot.BatchAxes():])
	order := slices.DeleteFunc(ir.Span(0, len(flat)), func(axis int) bool { return flat[axis].Size == 1 })
	lists.SortStableFunc(order, func(a, b int) int { return cmp.Compare(flat[b].Stride, flat[a].Stride) })
	for _, axis := range order {
		stride, end := flat[axis].Stride, flat[axis].Stride*flat[axis].Size
		switch {
		case stride%matrix == 0 && walks[axis] < 0:
			p.batch = append(p.batch, axis)
		case stride%columns == 0 && matrix%end == 0:
			p.own[0] = append(p.own[0], axis)
		case columns%end == 0:
			p.own[1] = append(p.own[1], axis)
		default:
			return p, false
		}
		if walks[axis] < 0 {
			p.rows = append(p.rows, axis)
		} else if n.Arg(2).VariesAlong(axis) {
			return p, false
		}
	}
	// Rows that lie along both arguments would be repeated, and single lines are no larger than their factors.
	repeats := len(p.kept(0)) < len(p.own[0]) && len(p.kept(1)) < len(p.own[1])
	isMatrix := len(p.kept(0)) > 0 && len(p.kept(1)) > 0
	return p, isMatrix && !repeats && ir.Product(p.sizes(p.rows)) >= fewestBinned*n.Dims[indexed[0]]
}

// productUnder returns the Dot that x rearranges, if any, and where each of x's axes lies in it.
// It passes over the rounding of a narrow table's gradient, which then happens once, after the sum.
func productUnder(x *ir.Node) (dot *ir.Node, flat []ir.FlatAxis) {
	for axis := range x.Dims {
		flat = append(flat, ir.FlatAxisOf(x.Dims, axis))
	}
	for range longestScatteredView {
		switch {
		case x.Op == ir.Dot:
			return x, flat
		case x.IsPermutation():
			back := make([]int, x.Rank())
			for from, to := range x.BroadcastTo() {
				back[to] = from
			}
			for i, axis := range flat {
				moved, ok := axis.Moved(x.Dims, x.Arg(0).Dims, back)
				if !ok && axis.Size > 1 {
					return nil, nil
				}
				flat[i] = moved
			}
		case x.Op != ir.Reshape && (x.Op != ir.Cast || !x.DType.Is(dtype.Float) || x.DType.Bits() < 16):
			return nil, nil
		}
		x = x.Arg(0)
	}
	return nil, nil
}

func (p *scatteredProduct) sizes(axes []int) []int { return ir.Pick(p.scatter.Arg(1).Dims, axes) }

// kept returns the axes of one of the Dot's arguments that the table has too.
func (p *scatteredProduct) kept(side int) []int {
	return slices.DeleteFunc(lists.Clone(p.own[side]), func(axis int) bool { return slices.Contains(p.rows, axis) })
}

// inBins returns the Scatter with one update for each bin.
func (p *scatteredProduct) inBins() *ir.Node {
	n := p.scatter
	walks, indexed := n.ScatterAxes()
	indices := n.Arg(2)
	others := ir.OtherAxes(indices.Rank(), p.rows...)
	for _, axis := range others {
		indices = ir.SliceAt(indices, axis, 0, 1, 1)
	}
	indices = ir.Permute(indices, lists.Concat(p.rows, others))
	members, binIndices := dealIntoBins(ir.NewReshape(indices, []int{indices.Count()}), n.Dims[indexed[0]])

	first, second := 0, 1
	if slices.Max(ir.Pick(walks, p.kept(0))) > slices.Max(ir.Pick(walks, p.kept(1))) {
		first, second = second, first // so that the products lie as the table does
	}
	products := ir.NewDot(p.binned(first, members), p.binned(second, members), 1)
	products.Precision = p.dot.Precision
	binWalks := lists.Concat([]int{-1}, ir.Pick(walks, p.kept(first)), ir.Pick(walks, p.kept(second)))
	binIndices = ir.NewBroadcast(binIndices, products.Dims, []int{0})
	return ir.NewScatter(n.Bodies[0], n.Arg(0), products, binWalks, indexed, binIndices)
}

// binned returns one of the Dot's arguments as [bins, kept..., depth]. The depth runs through a bin's members.
func (p *scatteredProduct) binned(side int, members *ir.Node) *ir.Node {
	x, kept := p.dot.Arg(side), p.sizes(p.kept(side))
	depth := x.Dims[x.Rank()-1]
	has, wanted := lists.Concat(p.batch, p.own[side]), lists.Concat(p.rows, p.kept(side))
	var to []int
	for _, axis := range has {
		to = append(to, slices.Index(wanted, axis))
	}
	x = ir.NewReshape(x, append(p.sizes(has), depth))
	x = ir.NewBroadcast(x, append(p.sizes(wanted), depth), append(to, len(wanted)))
	x = ir.NewReshape(x, []int{ir.Product(p.sizes(p.rows)), ir.Product(kept), depth})

	bins, size := members.Dims[0], members.Dims[1]
	dims := []int{bins, size, depth, ir.Product(kept)}
	spread := func(y *ir.Node) *ir.Node { return ir.NewBroadcast(y, dims, []int{0, 1}) }
	x = ir.NewGather(x, []int{-1, -1, 2, 1}, []int{0}, spread(ir.Apply(ir.Max, members, ir.IndexLike(members, 0))))
	x = ir.NewSelect(spread(ir.Apply(ir.Less, members, ir.IndexLike(members, 0))), ir.Like(x, 0), x)
	x = ir.NewReshape(ir.NewCopy(x), lists.Concat([]int{bins, size * depth}, kept))
	return ir.Permute(x, ir.EndingWith(x.Rank(), 1))
}

// dealIntoBins returns, for a vector of indices below count, the positions in each bin and the index that they share.
// There are enough bins for any indices, and -1 fills what is left of them.
func dealIntoBins(indices *ir.Node, count int) (members, binIndices *ir.Node) {
	rows := indices.Count()
	size := min(tiling.CeilDiv(rows, count), largestBin)
	bins := (rows + count*(size-1)) / size

	order := ir.NewArgSort(indices, 0, rows, false)
	sorted := ir.AtPositions(indices, 0, order)
	constant := func(v int) *ir.Node { return ir.IndexLike(sorted, v) }
	place := ir.Apply(ir.Rem, ir.Apply(ir.Sub, ir.Numbering(sorted.Dims), startsOfRuns(sorted)), constant(size))
	opens := ir.NewCast(ir.Apply(ir.Equal, place, constant(0)), dtype.I64)
	bin := ir.Apply(ir.Sub, ir.NewCumulative(ir.Add, opens, 0, false), constant(1))

	fill := func(length, rest int, at, values *ir.Node) *ir.Node {
		empty := ir.NewConst(dtype.I64, []int{length}, dtype.Int(int64(rest)))
		return ir.NewScatter(ir.Overwriting(dtype.I64), empty, values, []int{-1}, []int{0}, at)
	}
	members = fill(bins*size, -1, ir.Apply(ir.Add, ir.Apply(ir.Mul, bin, constant(size)), place), order)
	return ir.NewReshape(members, []int{bins, size}), fill(bins, 0, bin, sorted)
}
