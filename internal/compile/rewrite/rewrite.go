// Package rewrite is the machinery of passes over a graph: it matches patterns, applies rules until none
// fits, shares equal nodes, and runs a list of passes. The rules are in packages passes and selection.
package rewrite

import (
	"context"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A Rule returns a replacement for n, or nil. The arguments of n are already rewritten, and n.ID is the ID
// of the original node that is being rewritten. The nodes of a replacement meet the rules in their turn.
type Rule func(n *ir.Node) *ir.Node

// Apply copies g, trying the rules on each node until none applies.
func Apply(ctx context.Context, g *ir.Graph, rules ...Rule) (*ir.Graph, error) {
	return apply(ctx, g, false, rules)
}

// Consume is Apply for rules that do not look at g. It may use g's own nodes, which is quicker.
func Consume(ctx context.Context, g *ir.Graph, rules ...Rule) (*ir.Graph, error) {
	return apply(ctx, g, g.Disposable, rules)
}

// nodesPerPoll is about a millisecond of rewriting.
const nodesPerPoll = 1024

type rewriter struct {
	graph *ir.Graph
	rules []Rule
	twins twins
}

func apply(ctx context.Context, g *ir.Graph, inPlace bool, rules []Rule) (*ir.Graph, error) {
	result := &ir.Graph{Nodes: make([]*ir.Node, 0, len(g.Nodes)+len(g.Nodes)/4), Disposable: true}
	r := rewriter{graph: result, rules: rules, twins: newTwins(result)}
	copies := make([]*ir.Node, len(g.Nodes))
	rewritten := func(n *ir.Node) *ir.Node {
		if result.Has(n) {
			return n
		}
		return copies[n.ID]
	}
	for id, original := range g.Nodes {
		if id%nodesPerPoll == nodesPerPoll-1 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		n := original
		if !inPlace {
			n = ir.New(n.Def, lists.Clone(n.Args())...)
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
	return result, nil
}

// add returns the node of the new graph that stands for n.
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
	return r.twins.add(n)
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
