package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// closeAll is Close for several functions, which all take everything that any of them captures.
func closeAll(params []*Node, inside func(*Node) bool, results ...[]*Node) (bodies []*Func, captures []*Node) {
	whole, captures := Close(params, lists.Concat(results...), inside)
	if len(results) == 1 {
		return []*Func{whole}, captures
	}
	outputs := whole.Outputs
	for _, own := range results {
		bodies, outputs = append(bodies, NewFunc(whole.Params, outputs[:len(own)])), outputs[len(own):]
	}
	return bodies, captures
}

// insideLoop returns the test for what belongs in a loop's body, which was traced since start.
// Work that is the same in every iteration is left outside, unless it is free or might fail.
func insideLoop(start Moment, results []*Node) func(*Node) bool {
	stays := map[*Node]bool{}
	Walk(results, func(n *Node, _ []*Node) bool { return n.Since(start) }, func(n *Node, args []*Node) {
		stays[n] = n.Op == Param || mayFail(n) || slices.ContainsFunc(args, func(arg *Node) bool { return stays[arg] })
	})
	return func(n *Node) bool { return stays[n] || n.Since(start) && costsNothing(n) }
}

func mayFail(n *Node) bool {
	switch n.Op {
	case Div, Rem, FloorDiv, Mod, Pow:
		return n.DType.Is(dtype.Integer)
	}
	return n.Op.Checks() || len(n.Bodies) > 0
}

// costsNothing reports whether n is cheaper to work out where it is used than to load.
func costsNothing(n *Node) bool {
	args := n.Args()
	widens := n.Op == Cast && len(args) > 0 && args[0].DType.WidensTo(n.DType)
	return widens || n.Op.Class() == Leaf || n.Op.Class() == View && n.Op != Gather
}

// SinkCaptures moves into the bodies of a branch or a loop the captures that are constants or views of a Param,
// so that they are not stored and a weight is still known for one. It returns nil if there is none.
func SinkCaptures(n *Node) *Node {
	sinks := map[*Node]bool{}
	captures := n.Operands()[n.FirstCapture():]
	for _, capture := range captures {
		var chain []*Node
		for ; len(capture.Args()) > 0 && costsNothing(capture); capture = capture.Arg(0) {
			chain = append(chain, capture)
		}
		for _, view := range chain {
			sinks[view] = capture.Op.Class() == Leaf
		}
	}
	sinkable := func(n *Node) bool { return sinks[n] || n.Op == Const }
	if !slices.ContainsFunc(captures, sinkable) {
		return nil
	}
	start, params := Now(), ParamsLike(n.Bodies[0].Params[:n.FirstCapture()]...)
	var results [][]*Node
	for _, body := range n.Bodies {
		results = append(results, body.Inline(lists.Concat(params, captures)...))
	}
	def, own := n.Def, n.Args()[:len(n.Args())-len(captures)]
	def.Bodies, captures = closeAll(params, func(n *Node) bool { return n.Since(start) || sinkable(n) }, results...)
	return New(def, lists.Concat(own, captures)...)
}

// Relabel returns d with a copy of a tuple's bodies, in which label has replaced each node's source.
// It meets the nodes of equal definitions in the same order.
func (d Def) Relabel(label func(*fault.Source) *fault.Source) Def {
	if !d.IsTuple() {
		return d
	}
	d.Bodies = lists.Clone(d.Bodies)
	for i, body := range d.Bodies {
		f := &Func{key: body.key, effects: body.effects}
		for _, n := range body.Nodes {
			f.Add(New(n.Relabel(label), Pick(f.Nodes, ids(n.Args()))...)).Source = label(n.Source)
		}
		f.Params, f.Outputs = f.Nodes[:len(body.Params)], Pick(f.Nodes, ids(body.Outputs))
		d.Bodies[i] = f
	}
	return d
}
