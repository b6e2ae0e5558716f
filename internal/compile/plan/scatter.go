package plan

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// scatter adds, in reverse order, a step that fills out with the first argument and a
// Call that updates it there. If the first is a mere copy, reuseMemory may drop it.
func (p *planner) scatter(n *ir.Node, out Access) {
	call := &Call{Def: n.Def, Out: out, Args: []Operand{{Access: out, Dims: n.Dims}}}
	for _, arg := range n.Args()[1:] {
		// Reading the old values while it runs would keep the scatter from working in place.
		if arg.Op.Class() == ir.View && viewed(arg) == viewed(n.Arg(0)) {
			p.bufferOf(arg)
		}
		call.Args = append(call.Args, Operand{Access: p.view(arg, nil, func(*ir.Node) bool {
			return false
		}), Dims: arg.Dims})
	}
	p.plan.Steps = append(p.plan.Steps, Step{Node: n, Fused: []*ir.Node{n}, Call: call})
	p.write(n, n.Arg(0), nil, out)
}

// viewed returns the node beneath any views.
func viewed(n *ir.Node) *ir.Node {
	for i := 0; i < longestViewChain && n.Op.Class() == ir.View; i++ {
		n = n.Arg(0)
	}
	return n
}

// DetachStrides gives copies of accesses their own indirect terms, and returns all
// their lists of strides, which may then be replaced without changing the originals.
func DetachStrides(accesses ...*Access) []*[]int {
	for i := 0; i < len(accesses); i++ {
		a := accesses[i]
		a.Indirect = lists.Clone(a.Indirect)
		for j := range a.Indirect {
			index := *a.Indirect[j].Index
			a.Indirect[j].Index, accesses = &index, append(accesses, &index)
		}
	}
	return stridesOf(accesses)
}
