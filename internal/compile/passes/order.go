package passes

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func sortsTwice(g *ir.Graph) bool { return g.HasOp(ir.Sort) && g.HasOp(ir.ArgSort) }

// shareSorts reads a Sort off the ArgSort which g computes anyway. Equal nodes of g must be shared.
func shareSorts(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
	type ordering struct {
		operand int
		attrs   ir.Attrs
	}
	orderingOf := func(n *ir.Node) ordering { return ordering{n.Arg(0).ID, n.Attrs} }
	ranked := map[ordering]bool{}
	for _, n := range g.Nodes {
		if n.Op == ir.ArgSort && slices.Equal(n.Dims, n.Arg(0).Dims) {
			ranked[orderingOf(n)] = true
		}
	}
	return rewrite.Apply(ctx, g, func(n *ir.Node) *ir.Node {
		if n.Op == ir.Sort && ranked[orderingOf(g.Nodes[n.ID])] {
			return ir.Decompose(n)
		}
		return nil
	})
}

func reversed(p pattern) pattern {
	return op(ir.Slice, p).If(func(n *ir.Node) bool { return n.Slicing().Step == -1 && keepsDims(n) })
}

// accumulateFromOtherEnd replaces a running total between two reversals.
func accumulateFromOtherEnd(n *ir.Node) *ir.Node {
	combine, axis, reverse := n.Arg(0).Cumulation()
	inner := n.Arg(0).Arg(0)
	if n.Slicing().Axis != axis || inner.Slicing().Axis != axis {
		return nil
	}
	return ir.NewCumulative(combine, inner.Arg(0), axis, !reverse)
}
