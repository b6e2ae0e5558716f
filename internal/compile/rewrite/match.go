package rewrite

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Matcher searches tables by backtracking. It reuses its memory, and so serves one goroutine.
type Matcher struct {
	// Uses has the number of users of the nodes that a pattern may ask that of.
	Uses map[*ir.Node]int

	row         *Row
	root        *ir.Node
	replacement *ir.Node
	goals       []pair // what must still match
	bindings    []pair // of variables
}

type pair struct {
	pattern *Pattern
	node    *ir.Node
}

// Rewrite returns the replacement that a table has for n, or nil.
func (m *Matcher) Rewrite(t *Table, n *ir.Node) *ir.Node {
	for i := range t[n.Op] {
		m.row, m.root = &t[n.Op][i], n
		m.goals, m.bindings = m.goals[:0], m.bindings[:0]
		if m.match(m.row.Pattern, n) {
			return m.replacement
		}
	}
	return nil
}

// Of returns the node that a variable is bound to, or nil.
func (m *Matcher) Of(variable *Pattern) *ir.Node {
	for _, binding := range m.bindings {
		if binding.pattern == variable {
			return binding.node
		}
	}
	return nil
}

// match reports whether n matches p, and then all the other goals are met. If not, it leaves m as it was.
func (m *Matcher) match(p *Pattern, n *ir.Node) bool {
	if !m.fits(p, n) {
		return false
	}
	goals, bindings := len(m.goals), len(m.bindings)
	if p.variable != nil {
		m.bindings = append(m.bindings, pair{p.variable, n})
	}
	for i, arg := range slices.Backward(p.args) {
		m.goals = append(m.goals, pair{arg, n.Arg(i)})
	}
	for _, alternative := range p.alternatives {
		if m.match(alternative, n) {
			return true
		}
	}
	if p.alternatives == nil && m.meetGoals() {
		return true
	}
	m.goals, m.bindings = m.goals[:goals], m.bindings[:bindings]
	return false
}

// fits checks all of p that concerns n itself.
func (m *Matcher) fits(p *Pattern, n *ir.Node) bool {
	if len(p.ops) > 0 && !slices.Contains(p.ops, n.Op) || len(p.args) > len(n.Args()) {
		return false
	}
	if p.variable != nil {
		if bound := m.Of(p.variable); bound != nil && bound != n {
			return false
		}
	}
	for _, test := range p.tests {
		if !test(n) {
			return false
		}
	}
	return !p.usedOnce || m.Uses[n] == 1
}

func (m *Matcher) meetGoals() bool {
	if len(m.goals) == 0 {
		m.replacement = m.row.Replace(m, m.root)
		return m.replacement != nil
	}
	last := len(m.goals) - 1
	goal := m.goals[last]
	m.goals = m.goals[:last]
	if m.match(goal.pattern, goal.node) {
		return true
	}
	m.goals = append(m.goals, goal)
	return false
}
