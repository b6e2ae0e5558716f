package ir

import (
	"fmt"
	"strings"
)

// Graph is a function of its Param nodes. It owns its nodes, and nothing evaluates them.
type Graph struct {
	Nodes   []*Node // each after its arguments; Nodes[i].ID is i
	Outputs []*Node

	// Disposable means that nothing else refers to the nodes, so a pass may take them for its result.
	Disposable bool
}

// Add appends n, whose arguments are already in the graph.
func (g *Graph) Add(n *Node) *Node {
	n.ID = len(g.Nodes)
	g.Nodes = append(g.Nodes, n)
	return n
}

// Has reports whether n belongs to the graph.
func (g *Graph) Has(n *Node) bool { return n.ID < len(g.Nodes) && g.Nodes[n.ID] == n }

// Prune drops the nodes that no output needs. Index checks stay, so that a rewrite cannot hide an error.
func (g *Graph) Prune() {
	live := make([]bool, len(g.Nodes))
	for _, n := range g.Outputs {
		live[n.ID] = true
	}
	for id := len(g.Nodes) - 1; id >= 0; id-- {
		if live[id] = live[id] || g.Nodes[id].Op == CheckIndex; live[id] {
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

// String lists the nodes, one to a line.
func (g *Graph) String() string {
	var text strings.Builder
	for _, n := range g.Nodes {
		fmt.Fprintf(&text, "%%%d = %v %v%v", n.ID, n.Op, n.DType, n.Dims)
		for _, arg := range n.Args() {
			fmt.Fprintf(&text, " %%%d", arg.ID)
		}
		if len(n.Ints) > 0 {
			fmt.Fprintf(&text, " %v", n.Ints)
		}
		text.WriteByte('\n')
		for _, body := range n.Bodies {
			for line := range strings.Lines(body.String()) {
				text.WriteString("\t" + line)
			}
		}
	}
	return text.String()
}
