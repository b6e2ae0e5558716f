package passes

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// absorbing returns the source of n with those of the other work that composite replaces, for Explain to list.
func absorbing(n, composite *ir.Node) *fault.Source {
	const longestComposite = 32
	var passed []*ir.Node // first the composite's operands, which have sources, unlike its own nodes
	var pass func(n *ir.Node)
	pass = func(n *ir.Node) {
		if slices.Contains(passed, n) {
			return
		}
		passed = append(passed, n)
		if n.Source == nil {
			for _, arg := range n.Args() {
				pass(arg)
			}
		}
	}
	pass(composite)

	source, most := *n.Source, len(passed)+longestComposite
	var absorb func(args []*ir.Node)
	absorb = func(args []*ir.Node) {
		for _, arg := range args {
			if len(passed) == most || len(arg.Args()) == 0 || slices.Contains(passed, arg) {
				continue
			}
			passed = append(passed, arg)
			absorb(arg.Args())
			if arg.Op.Class() != ir.View && arg.Source != nil && arg.Source != n.Source {
				source.Absorbed = append(slices.Clip(source.Absorbed), arg.Source)
			}
		}
	}
	absorb(n.Args())
	return &source
}
