package ir

import "slices"

// Graph is a function of its Param nodes. It owns its nodes, and nothing evaluates them.
type Graph struct {
	Nodes   []*Node // each after its arguments; Nodes[i].ID is i
	Outputs []*Node

	// Disposable means that nothing else refers to the nodes, so a pass may take them for its result.
	Disposable bool
}

// Add appends a new node, whose arguments are already in the graph.
//
//go:noinline
func (g *Graph) Add(n *Node) *Node {
	if n.cell != nil {
		n.args, n.cell = n.Args(), nil
	}
	n.ID = len(g.Nodes)
	g.Nodes = append(g.Nodes, n)
	return n
}

// Has reports whether n belongs to the graph.
func (g *Graph) Has(n *Node) bool { return n.ID < len(g.Nodes) && g.Nodes[n.ID] == n }

// Prune drops the nodes that no output needs. Effects stay, and index checks, so that a rewrite cannot hide an error.
func (g *Graph) Prune() {
	live := make([]bool, len(g.Nodes))
	for _, n := range g.Outputs {
		live[n.ID] = true
	}
	for id := len(g.Nodes) - 1; id >= 0; id-- {
		if live[id] || g.Nodes[id].Op == CheckIndex || g.Nodes[id].HasEffects() {
			live[id] = true
			for _, arg := range g.Nodes[id].Args() {
				live[arg.ID] = true
			}
		}
	}
	all := g.Nodes
	g.Nodes = g.Nodes[:0]
	for id, n := range all {
		if live[id] {
			g.Add(n)
		}
	}
}

// HasOp reports whether some node applies op.
func (g *Graph) HasOp(op Op) bool {
	return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Op == op })
}

// NewGraph returns a graph of copies of all that outputs need.
func NewGraph(outputs []*Node) *Graph {
	g, copies := &Graph{Disposable: true}, map[*Node]*Node{}
	Walk(outputs, func(*Node, []*Node) bool { return true }, func(n *Node, args []*Node) {
		copies[n] = g.Add(New(n.Def, lookUp(copies, args)...))
		copies[n].Source = n.Source
	})
	g.Outputs = lookUp(copies, outputs)
	return g
}
