// Package rewrite turns a graph into an equal one that is cheaper to run.
//
// Every rule is exact for NaN, infinity, -0 and rounding, except that sums and
// contractions may be reordered and a written-out composite may become its kernel.
package rewrite

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Target describes the back end that a graph is for.
type Target struct {
	// HasKernel reports whether a composite can stay whole.
	HasKernel func(n *ir.Node) bool
	// Fuses reports whether a node can be part of a fused loop.
	Fuses func(n *ir.Node) bool
	// FirstConstant is the number of the first Param that is the same in every call.
	FirstConstant int
	// MultipliesBytes is set if one instruction multiplies whole bytes. Otherwise 16 bits are quicker than 8.
	MultipliesBytes bool
	// Derive, if set, returns an ir.Derived leaf with the value of a node that depends on constants alone, or else nil.
	Derive func(n *ir.Node) *ir.Node
}

// Lower simplifies g, shares equal nodes, and leaves only what target can run. The
// result has no empty arguments, and its outputs are distinct nodes and not Params.
func Lower(g *ir.Graph, target Target) *ir.Graph {
	g = recognize(g)
	if g.HasOp(ir.Sort) && g.HasOp(ir.ArgSort) {
		g = apply(g, simplify)
		g = apply(g, sortSharer(g))
	}
	if g.HasOp(ir.Conv) {
		g = apply(g, channelsLast(g), simplify)
	}
	g = rewriteNodes(g, g.Disposable, simplify, reverseScan, widenScatter, keepQuantized, target.quantizeWeights,
		target.lowerConv, target.decompose, target.turnMasks, target.guard, target.thinDot, splitLongReduction)
	dropBarriers(g)
	taken := map[*ir.Node]bool{}
	for i, n := range g.Outputs {
		if taken[n] || n.Op == ir.Param || n.Op == ir.Const {
			g.Outputs[i] = g.Add(ir.Alias(n))
			g.Outputs[i].Source = n.Source
		}
		taken[n] = true
	}
	return g
}

// InlineCalls replaces each Checkpoint and CustomGradient by its body.
func InlineCalls(g *ir.Graph) *ir.Graph {
	if !g.HasOp(ir.Checkpoint) && !g.HasOp(ir.CustomGradient) {
		return g
	}
	return ir.NewGraph(ir.InlineCalls(g.Outputs))
}

// A rule returns a replacement for n, or nil. The arguments of n are already
// rewritten, and n.ID is the ID of the original node that is being rewritten.
type rule func(n *ir.Node) *ir.Node

type rewriter struct {
	graph  *ir.Graph
	rules  []rule
	shared map[string]*ir.Node
	key    []byte
}

// apply copies g, trying the rules on each node until none applies.
func apply(g *ir.Graph, rules ...rule) *ir.Graph { return rewriteNodes(g, false, rules...) }

// rewriteNodes is apply, but with inPlace it takes g's own nodes, and so the rules must not look at g.
func rewriteNodes(g *ir.Graph, inPlace bool, rules ...rule) *ir.Graph {
	result := &ir.Graph{Nodes: make([]*ir.Node, 0, len(g.Nodes)+len(g.Nodes)/4), Disposable: true}
	r := rewriter{graph: result, rules: rules, shared: make(map[string]*ir.Node, len(g.Nodes))}
	copies := make([]*ir.Node, len(g.Nodes))
	rewritten := func(n *ir.Node) *ir.Node {
		if result.Has(n) {
			return n
		}
		return copies[n.ID]
	}
	for id, original := range g.Nodes {
		n := original
		if !inPlace {
			n = ir.New(n.Def, slices.Clone(n.Args())...)
		}
		for i, arg := range n.Args() {
			n.Args()[i] = rewritten(arg)
		}
		copies[id] = r.add(n, original)
	}
	for _, n := range g.Outputs {
		result.Outputs = append(result.Outputs, rewritten(n))
	}
	result.Prune()
	return result
}

func (r *rewriter) add(n, original *ir.Node) *ir.Node {
	if n.Op == ir.Result && n.Arg(0).Op == ir.Bundle {
		return n.Arg(0).Arg(n.ResultNumber())
	}
	n.Source, n.ID = original.Source, original.ID
	n.Inherit(original.Precision)
	for _, rule := range r.rules {
		if replacement := rule(n); replacement != nil {
			return r.adopt(replacement, original, map[*ir.Node]*ir.Node{})
		}
	}
	r.key = n.AppendKey(r.key[:0])
	for _, arg := range n.Args() {
		r.key = ir.AppendInts(r.key, []int{arg.ID})
	}
	if twin, ok := r.shared[string(r.key)]; ok {
		return twin
	}
	r.shared[string(r.key)] = n
	return r.graph.Add(n)
}

// adopt adds the new nodes that a rule built.
func (r *rewriter) adopt(n, original *ir.Node, adopted map[*ir.Node]*ir.Node) *ir.Node {
	if r.graph.Has(n) {
		return n
	}
	if adopted[n] == nil {
		args := make([]*ir.Node, len(n.Args()))
		for i, arg := range n.Args() {
			args[i] = r.adopt(arg, original, adopted)
		}
		adopted[n] = r.add(ir.New(n.Def, args...), original)
	}
	return adopted[n]
}
