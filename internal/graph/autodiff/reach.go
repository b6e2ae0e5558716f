package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// RequireReach refuses a loss whose gradient would be zero by mistake: one that does not depend on
// any variable, or does so only through integers. A comparison or a StopGradient is taken as meant.
func RequireReach(start ir.Moment, variables []*ir.Node, loss *ir.Node) {
	reaches, lostAt := map[*ir.Node]bool{}, map[*ir.Node]*ir.Node{}
	for _, variable := range variables {
		reaches[variable] = Carries(variable)
	}
	ir.Walk([]*ir.Node{loss}, func(n *ir.Node, _ []*ir.Node) bool {
		return n.Since(start) && !reaches[n]
	}, func(n *ir.Node, args []*ir.Node) {
		for _, arg := range args {
			if lostAt[arg] != nil {
				lostAt[n] = lostAt[arg]
			}
		}
		switch {
		case !slices.ContainsFunc(args, func(arg *ir.Node) bool { return reaches[arg] }):
		case n.DType.Is(dtype.Integer):
			lostAt[n] = n
		default:
			reaches[n] = true
		}
	})
	switch {
	case reaches[loss]:
	case lostAt[loss] != nil:
		refuse(lostAt[loss],
			"has no gradient, since it gives integers, and the loss depends on its variables in no other way")
	default:
		fault.Raise(fault.ErrValue,
			"the loss depends on no float or complex tensor of its argument; what it captures is constant")
	}
}
