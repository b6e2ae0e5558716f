package tenon

import (
	"fmt"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// queryPlaces says where each query stands. Its nodes are I64 and have the same sizes, with the queries last.
// A window and packed sequences both come down to a range of keys for each query, which is worked out from this.
type queryPlaces struct {
	firstKey *ir.Node // of the query's sequence
	keys     *ir.Node // how many that has
	position *ir.Node // the query's own, counted from firstKey
}

// farthest is beyond any axis, and small enough that sums of a few such numbers do not wrap.
const farthest = int64(1) << 60

func int64Like(n *ir.Node, v int64) *ir.Node { return ir.NewConst(dtype.I64, n.Dims, dtype.Int(v)) }

func withinReach(start *ir.Node) *ir.Node {
	return ir.Apply(ir.Max, ir.Apply(ir.Min, start, int64Like(start, 2*farthest)), int64Like(start, -2*farthest))
}

// keyRanges returns the first key that each query sees, and the one after its last.
func (p queryPlaces) keyRanges(o AttentionOptions) (from, to *ir.Node) {
	from, to = ir.IndexLike(p.keys, 0), p.keys
	if o.Causal {
		to = ir.Apply(ir.Min, to, ir.Apply(ir.Add, p.position, ir.IndexLike(to, 1)))
	}
	if o.Window > 0 {
		window := min(int64(o.Window), farthest)
		from = ir.Apply(ir.Max, from, ir.Apply(ir.Sub, p.position, int64Like(from, window-1)))
		to = ir.Apply(ir.Min, to, ir.Apply(ir.Add, p.position, int64Like(to, window)))
	}
	return ir.Apply(ir.Add, p.firstKey, from), ir.Apply(ir.Add, p.firstKey, to)
}

// batchPlaces is for queries that make one sequence in each batch entry.
func (l *attentionLayout) batchPlaces(o AttentionOptions) queryPlaces {
	// Only the axes that the options have are worked out. The others, such as heads, share the ranges.
	dims := append(l.axesUsedBy(o.QueryStart, o.KeyLength), l.queries.Value)
	query := len(dims) - 1
	perQuery := func(t Tensor, values *ir.Node) *ir.Node {
		return ir.NewBroadcast(values, dims, l.batchAxesOf(t.shape))
	}

	numbers := ir.NewIota(dtype.I64, dims, query)
	p := queryPlaces{firstKey: ir.IndexLike(numbers, 0), keys: ir.SizeLike(numbers, l.keys)}
	if !o.KeyLength.absent() {
		p.keys = perQuery(o.KeyLength, l.checkedKeyLength(o.KeyLength))
	}
	start := ir.SizeLike(numbers, l.keys.Sub(l.queries))
	if !o.QueryStart.absent() {
		start = perQuery(o.QueryStart, withinReach(ir.NewCast(o.QueryStart.node, dtype.I64)))
	}
	p.position = ir.Apply(ir.Add, start, numbers)
	return p
}

// axesUsedBy returns the batch's sizes, with 1 for the axes along which none of options varies.
func (l *attentionLayout) axesUsedBy(options ...Tensor) []int {
	dims := make([]int, len(l.batch))
	for axis := range dims {
		dims[axis] = 1
	}
	for _, t := range options {
		if t.absent() {
			continue
		}
		for i, axis := range l.batchAxesOf(t.shape) {
			if t.node.Dims[i] != 1 {
				dims[axis] = t.node.Dims[i]
			}
		}
	}
	return dims
}

// packedPlaces is for sequences that lie end to end.
func (l *attentionLayout) packedPlaces(o AttentionOptions) queryPlaces {
	queries := checkedCounts(o.Lengths.node, l.queries, "Lengths", "queries")
	queryEnds := checkedEnds(queries, l.queries, "Lengths", "queries")

	keys, option := queries, "Lengths"
	if !o.KeyLength.absent() {
		keys, option = perSequence(o.KeyLength, "KeyLength", o.Lengths), "KeyLength"
	}
	var firstKeys *ir.Node
	switch {
	case o.Pages.absent() && o.KeyLength.absent() && l.queries.AtMost(l.keys):
		firstKeys = ir.Apply(ir.Sub, queryEnds, queries)
	case o.Pages.absent():
		keys = checkedCounts(keys, l.keys, option, "keys")
		firstKeys = ir.Apply(ir.Sub, checkedEnds(keys, l.keys, option, "keys"), keys)
	default:
		// The rows of the table are joined, so each sequence starts where the last one's pages end.
		room := l.keys.Div(symbolic.Max(ir.SizeOf(queries, 0), symbolic.Of(1)))
		keys = checkedCounts(keys, room, option, "keys in a sequence's pages")
		firstKeys = ir.Apply(ir.Mul, ir.NewIota(dtype.I64, keys.Dims, 0), ir.SizeLike(keys, room))
	}
	starts := ir.Apply(ir.Sub, keys, queries)
	if !o.QueryStart.absent() {
		starts = withinReach(ir.NewCast(perSequence(o.QueryStart, "QueryStart", o.Lengths), dtype.I64))
	}

	sequences := sequenceNumbers(queryEnds, l.queries)
	perQuery := func(values *ir.Node) *ir.Node {
		// Queries after the last sequence make one more, which has no keys.
		values = ir.NewConcat(0, values, ir.NewConst(dtype.I64, []int{1}, dtype.Int(0)))
		return ir.NewGather(values, []int{-1}, []int{0}, sequences)
	}
	shifts := ir.Apply(ir.Sub, starts, ir.Apply(ir.Sub, queryEnds, queries))
	return queryPlaces{
		firstKey: perQuery(firstKeys),
		keys:     perQuery(keys),
		position: ir.Apply(ir.Add, perQuery(shifts), ir.NewIota(dtype.I64, sequences.Dims, 0)),
	}
}

// sequenceNumbers returns, for each of count places, how many sequences have ended by then.
func sequenceNumbers(ends *ir.Node, count symbolic.Size) *ir.Node {
	none := ir.NewConst(dtype.I64, []int{count.Value + 1}, dtype.Int(0))
	ir.SettleAs(none, []symbolic.Size{count.Plus(1)})
	ending := ir.NewScatter(ir.CombineBy(ir.Add, dtype.I64), none, ir.IndexLike(ends, 1), []int{-1}, []int{0}, ends)
	return ir.SliceFrom(ir.NewCumulative(ir.Add, ending, 0, false), 0, symbolic.Of(0), count, 1)
}

func perSequence(t Tensor, option string, lengths Tensor) *ir.Node {
	requireIndices(t)
	if t.Rank() > 1 || t.node.Count() != 1 && t.node.Count() != lengths.node.Count() {
		fault.Raise(ErrShape, "%s must have one number for each of the Lengths %v, but is %v",
			option, *lengths.shape, *t.shape)
	}
	return ir.NewBroadcast(t.node, lengths.node.Dims, ir.Span(0, t.Rank()))
}

// countedOption is what a length was out of range for.
type countedOption struct {
	option, unit string
	most         int
}

func (c countedOption) String() string {
	return fmt.Sprintf("%s, with %d %s", c.option, c.most, c.unit)
}

// checkedCounts returns counts as I64. It fails at run time unless each is from 0 to most.
func checkedCounts(counts *ir.Node, most symbolic.Size, option, unit string) *ir.Node {
	checked, source := ir.NewCheckCount(counts, most), here("Attention")
	source.Detail = countedOption{option, unit, most.Value}
	ir.Stamp(checked, source)
	return checked
}

// checkedEnds returns where each sequence ends. It fails at run time if one ends after most.
func checkedEnds(lengths *ir.Node, most symbolic.Size, option, unit string) *ir.Node {
	return checkedCounts(ir.NewCumulative(ir.Add, lengths, 0, false), most, "the sum of "+option, unit)
}
