package passes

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

// separateOutputs gives each output a node, and so a buffer, that is no other output's and no input's.
func separateOutputs(g *ir.Graph) {
	taken := map[*ir.Node]bool{}
	for i, n := range g.Outputs {
		if taken[n] || n.Op == ir.Param || n.Op == ir.Const {
			g.Outputs[i] = g.Add(ir.Alias(n))
			g.Outputs[i].Source = n.Source
		}
		taken[n] = true
	}
}
