package rewrite

import "github.com/tenon-ml/tenon/internal/graph/ir"

// dropBarriers comes after all sharing, which is what they are there to stop. The order that they gave the nodes stays.
func dropBarriers(g *ir.Graph) {
	if !g.HasOp(ir.Barrier) {
		return
	}
	bypass := func(nodes []*ir.Node) {
		for i, n := range nodes {
			if n.Op == ir.Barrier {
				nodes[i] = n.Arg(len(n.Args()) - 1)
			}
		}
	}
	for _, n := range g.Nodes {
		bypass(n.Args())
	}
	bypass(g.Outputs)
	g.Prune()
}
