package rewrite

import "github.com/tenon-ml/tenon/internal/graph/ir"

// ForExport prepares g for another compiler: it simplifies, shares equal nodes, and replaces
// each node for which lower returns a replacement. Only constants are empty in the result.
func ForExport(g *ir.Graph, lower func(n *ir.Node) *ir.Node) *ir.Graph {
	return apply(InlineCalls(g), func(n *ir.Node) *ir.Node {
		if (n.Op == ir.Cholesky || n.Op == ir.TriangularSolve) && !isEmpty(n) {
			return nil // the other compiler divides these into blocks of its own
		}
		return simplify(n)
	}, widenScatter, splitTransposed, keepQuantized, lower)
}
