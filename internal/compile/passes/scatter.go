package passes

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// These costs count conversions of one element of a scatter's target to F32 and back.
const (
	gatheredUpdateCost = 2  // to read an update's old value, and to write its total
	sortedPlaceCost    = 32 // to find the other rows of updates that land where one does
)

// widenScatter has a scatter of narrow floats combine in F32, so that each element is rounded once.
// A few updates of a large target convert only what they land on, and can still work in place.
func widenScatter(n *ir.Node) *ir.Node {
	if !n.Bodies[0].Rounds() {
		return nil
	}
	x, updates, indices, combine := n.Arg(0), n.Arg(1), n.Args()[2:], n.Bodies[0].Widened()
	walks, indexed := n.ScatterAxes()
	rowAxes := ir.AxesOfRows(n)
	order := lists.Concat(ir.OtherAxes(updates.Rank(), rowAxes...), rowAxes)
	width := ir.Product(ir.Pick(updates.Dims, rowAxes))
	rows := []int{updates.Count() / width, width}
	if x.Count() <= gatheredUpdateCost*updates.Count()+sortedPlaceCost*rows[0] {
		return ir.NewCast(ir.NewScatter(combine, ir.Widen(x), ir.Widen(updates), walks, indexed, indices...), n.DType)
	}

	// All the rows that land on one place add up in the first of them, and then each writes that total.
	asRows := func(a *ir.Node) *ir.Node { return ir.Widen(ir.NewReshape(ir.Permute(a, order), rows)) }
	old := ir.NewGather(x, walks, indexed, indices...)
	first := ir.NewBroadcast(firstEqual(ir.PlacesOfRows(n, rowAxes)), rows, []int{0})
	totals := ir.NewScatter(combine, asRows(old), asRows(updates), []int{-1, 1}, []int{0}, first)
	totals = ir.NewCast(ir.NewGather(totals, []int{-1, 1}, []int{0}, first), n.DType)
	totals = ir.NewBroadcast(ir.NewReshape(totals, ir.Pick(updates.Dims, order)), updates.Dims, order)
	return ir.NewScatter(ir.Overwriting(n.DType), x, totals, walks, indexed, indices...)
}

// firstEqual returns, for each of a vector of places, the position of the first one that equals it.
func firstEqual(places *ir.Node) *ir.Node {
	order := ir.NewArgSort(places, 0, places.Count(), false)
	first := ir.AtPositions(order, 0, startsOfRuns(ir.AtPositions(places, 0, order)))
	return ir.NewScatter(ir.Overwriting(dtype.I64), ir.IndexLike(first, 0), first, []int{-1}, []int{0}, order)
}

// startsOfRuns is firstEqual for places that are sorted.
func startsOfRuns(sorted *ir.Node) *ir.Node {
	previous := ir.Pad(sorted, ir.NewConst(dtype.I64, nil, dtype.Int(-1)), 0, 1, -1, 0)
	starts := ir.NewSelect(ir.Apply(ir.Equal, sorted, previous), ir.IndexLike(sorted, 0), ir.Numbering(sorted.Dims))
	return ir.NewCumulative(ir.Max, starts, 0, false)
}
