package rewrite

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// sortSharer returns the rule that reads a Sort off the ArgSort which g computes anyway. Equal nodes of g must be shared.
func sortSharer(g *ir.Graph) rule {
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
	return func(n *ir.Node) *ir.Node {
		if n.Op == ir.Sort && ranked[orderingOf(g.Nodes[n.ID])] {
			return ir.Decompose(n)
		}
		return nil
	}
}

// reverseScan turns a scan between two reversals into a scan from the other end.
func reverseScan(n *ir.Node) *ir.Node {
	if !reverses(n) || n.Arg(0).Op != ir.Cumulative {
		return nil
	}
	combine, axis, reverse := n.Arg(0).Cumulation()
	x := n.Arg(0).Arg(0)
	if n.Slicing().Axis != axis || !reverses(x) || x.Slicing().Axis != axis {
		return nil
	}
	return ir.NewCumulative(combine, x.Arg(0), axis, !reverse)
}

func reverses(n *ir.Node) bool {
	return n.Op == ir.Slice && n.Slicing().Step == -1 && slices.Equal(n.Dims, n.Arg(0).Dims)
}
