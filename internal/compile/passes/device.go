package passes

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// ForDevice comes before [ForExport]. It avoids the large temporaries that a device's compiler would store:
// a matrix for each row of a grouped product, a whole quantised table for a few of its rows, all of
// a model's quantised weights decoded at once, and a copy of the keys for each head that shares them.
func ForDevice(g *ir.Graph) *ir.Graph {
	g, ctx := inlineCalls(g), context.Background() // only a context fails a pass
	if g.HasOp(ir.Dot) && g.HasOp(ir.Gather) {
		g, _ = rewrite.Apply(ctx, g, binPicks)
	}
	if g.HasOp(ir.Dequantize) || g.HasOp(ir.Attention) {
		g, _ = rewrite.Apply(ctx, g, Canonical(), decodeLate, shareKeys, gatherPages, gatherUnrepeated)
	}
	return g
}

// decodeLate makes a product's quantised weights depend on its other argument, by a zero that XLA cannot see through.
// XLA fuses the decoding only into a product with one row. For more it would decode every layer before the
// first, and in training keep them for the way back. A barrier does not stop that on every device.
func decodeLate(n *ir.Node) *ir.Node {
	if n.Op != ir.Dot || n.Arg(0).Count() <= n.Arg(0).Dims[n.Arg(0).Rank()-1] {
		return nil
	}
	x := n.Arg(0)
	data, steps := ir.QuantizedView(n.Arg(1))
	if data == nil || data.Op == ir.Or {
		return nil
	}
	first := ir.NewReshape(ir.SliceAt(ir.NewReshape(x, []int{x.Count()}), 0, 0, 1, 1), nil)
	const pastAnyCount = 6 // of the ones in 32 bits
	zero := ir.ApplyBits(ir.ShiftRightLogical, ir.Apply(ir.OnesCount, ir.AsUnsigned(first)), pastAnyCount)
	data = ir.Apply(ir.Or, data, ir.NewBroadcast(ir.NewCast(zero, dtype.U8), data.Dims, nil))
	return ir.New(n.Def, x, ir.Replay(data, steps, nil))
}

// shareKeys makes more queries of the batch axes along which attention's keys and values only repeat.
func shareKeys(n *ir.Node) *ir.Node {
	if n.Op != ir.Attention {
		return nil
	}
	a, query := ir.UnpackAttention(&n.Def, n.Args()), n.Rank()-2
	shared := slices.DeleteFunc(ir.Span(0, query), func(axis int) bool {
		return !repeatsAlong(a.K, axis) || !repeatsAlong(a.V, axis) || a.Pages != nil && !repeatsAlong(a.Pages, axis)
	})
	if len(shared) == 0 {
		return nil
	}
	own := ir.OtherAxes(query, shared...)
	order := lists.Concat(own, shared, []int{query, query + 1})
	merged := append(ir.Pick(n.Dims, own), ir.Product(ir.Pick(n.Dims, shared))*n.Dims[query])
	limitsAsRanges(&a)
	for _, x := range []**ir.Node{&a.Q, &a.Bias, &a.Mask, &a.KeyFrom, &a.KeyTo} {
		if *x != nil {
			*x = ir.NewReshape(ir.Permute(*x, order[:(*x).Rank()]), lists.Concat(merged, (*x).Dims[query+1:]))
		}
	}
	for _, x := range []**ir.Node{&a.K, &a.V, &a.Pages} {
		if *x != nil {
			*x = withoutRepeats(*x, shared)
		}
	}
	result := ir.NewReshape(ir.NewAttention(a, n.AttentionForm()), ir.Pick(n.Dims, order))
	return ir.NewBroadcast(result, n.Dims, order)
}

func repeatsAlong(x *ir.Node, axis int) bool {
	return x.Op == ir.Broadcast && x.Dims[axis] > 1 && !x.VariesAlong(axis)
}

// withoutRepeats drops axes along which a Broadcast repeats.
func withoutRepeats(x *ir.Node, dropped []int) *ir.Node {
	kept := ir.OtherAxes(x.Rank(), dropped...)
	var dims, to []int
	for from, axis := range x.BroadcastTo() {
		if at := slices.Index(kept, axis); at >= 0 {
			dims, to = append(dims, x.Arg(0).Dims[from]), append(to, at)
		}
	}
	return ir.NewBroadcast(ir.NewReshape(x.Arg(0), dims), ir.Pick(x.Dims, kept), to)
}

// limitsAsRanges replaces QueryStart and KeyLength, which hold for all of a batch entry's queries.
func limitsAsRanges(a *ir.AttentionArgs[*ir.Node]) {
	if a.QueryStart == nil && a.KeyLength == nil {
		return
	}
	query := a.Q.Rank() - 2
	dims, keys := a.Q.Dims[:query+1], a.K.Dims[query]
	if a.Pages != nil {
		keys = ir.PagedKeys(a.Pages.Dims, a.K.Dims)
	}
	numbers := ir.NewIota(dtype.I64, dims, query)
	to := ir.IndexLike(numbers, keys)
	if a.KeyLength != nil {
		to = ir.Restore(a.KeyLength, dims, query)
	}
	if a.QueryStart != nil {
		start := ir.Apply(ir.Min, ir.Restore(a.QueryStart, dims, query), to) // so that the sum does not wrap
		to = ir.Apply(ir.Min, to, ir.Apply(ir.Add, start, ir.ApplyConst(ir.Add, numbers, 1)))
	}
	a.KeyFrom, a.KeyTo, a.QueryStart, a.KeyLength = ir.IndexLike(to, 0), to, nil, nil
}

func gatherPages(n *ir.Node) *ir.Node {
	if n.Op != ir.Attention {
		return nil
	}
	a := ir.UnpackAttention(&n.Def, n.Args())
	if a.Pages == nil {
		return nil
	}
	return ir.NewAttention(ir.GatherPages(a), n.AttentionForm())
}

// gatherUnrepeated reads from the source of a Broadcast, such as the pool of pages that a batch shares.
func gatherUnrepeated(n *ir.Node) *ir.Node {
	if n.Op != ir.Gather || n.Arg(0).Op != ir.Broadcast || n.Arg(0).IsPermutation() {
		return nil
	}
	view := n.Arg(0)
	inSource := func(axes []int) (mapped []int) {
		for _, axis := range axes {
			if axis < 0 || repeatsAlong(view, axis) {
				mapped = append(mapped, -1)
			} else {
				mapped = append(mapped, slices.Index(view.BroadcastTo(), axis))
			}
		}
		return mapped
	}
	walks, indexed := n.GatherAxes()
	if slices.Contains(inSource(indexed), -1) {
		return nil
	}
	return ir.NewGather(view.Arg(0), inSource(walks), inSource(indexed), n.Args()[1:]...)
}
