package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
)

// A CustomGradient or a Checkpoint is one call of its first body, with an argument for each Param. It has
// that body's values, and differs in its gradients. A CustomGradient's second body takes the
// call's arguments, results and cotangents, and gives the cotangents of its first so many arguments.

// NewCall returns the results of a CustomGradient or a Checkpoint.
func NewCall(op Op, bodies []*Func, args ...*Node) []*Node {
	require(alike(bodies[0].Params, args), op, "the arguments do not suit the body")
	return NewResults(Def{Op: op, Results: TypesOf(bodies[0].Outputs...), Bodies: bodies}, args...)
}

// IsCall reports whether op is CustomGradient or Checkpoint.
func (op Op) IsCall() bool { return op == CustomGradient || op == Checkpoint }

// InlineCalls returns nodes with the values of roots, in which each call is replaced by its body.
// It is for after all gradients have been taken. What depends on no call is not copied.
func InlineCalls(roots []*Node) []*Node {
	in := inliner{}
	return copyChanged(roots, hasArgs, func(n *Node, args []*Node, changed bool) *Node {
		if !changed && !n.Op.IsCall() {
			return nil
		}
		built := in.build(n, args)
		if n.Op == Result && args[0].Op.IsCall() && n.Source != nil {
			Label(built.Arg(0), n.Source.Label)
		}
		return built
	})
}

func hasArgs(_ *Node, args []*Node) bool { return len(args) > 0 }

// inliner has the results of each call that it has built.
type inliner map[*Node][]*Node

func (in inliner) build(n *Node, args []*Node) *Node {
	if n.Op == Result && args[0].Op.IsCall() {
		// A node of its own, since the body's may have other users and another source.
		return NewStopGradient(in[args[0]][n.ResultNumber()])
	}
	built := New(n.Def, args...)
	if n.Op.IsCall() {
		in[built] = n.Bodies[0].Rebuild(args, in.build)
	}
	return built
}

// copyChanged walks from roots through the nodes that enter accepts. It gives replace each node with
// the stand-ins of its arguments, and whether any of those is new. If that returns nil, the node stays.
func copyChanged(
	roots []*Node, enter func(n *Node, args []*Node) bool, replace func(n *Node, args []*Node, changed bool) *Node,
) []*Node {
	copies := map[*Node]*Node{}
	standIns := func(nodes []*Node) []*Node {
		found := lists.Clone(nodes)
		for i, n := range nodes {
			if copied, ok := copies[n]; ok {
				found[i] = copied
			}
		}
		return found
	}
	Walk(roots, enter, func(n *Node, args []*Node) {
		copiedArgs := standIns(args)
		if copied := replace(n, copiedArgs, !slices.Equal(copiedArgs, args)); copied != nil {
			copied.Source = n.Source
			copied.Put(n.place, n.split)
			copies[n] = copied
		}
	})
	return standIns(roots)
}
