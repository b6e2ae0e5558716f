package symbolic

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// Guard is a comparison that held while a function was traced, and that the trace depends on.
type Guard struct {
	Line fault.Line // of the user's code that made it

	left, right Size
	relation    relation
}

type relation uint8

const (
	equal relation = iota
	unequal
	below
	atMost
)

// String gives text such as "seq <= 512".
func (g Guard) String() string {
	left, right, relation := g.Sides()
	return left.String() + " " + relation + " " + right.String()
}

func (r relation) holds(left, right int) bool {
	switch r {
	case equal:
		return left == right
	case unequal:
		return left != right
	case below:
		return left < right
	}
	return left <= right
}

// Hold reports whether values of the variables pass all the guards.
func Hold(guards []Guard, variables []int) bool {
	for i := range guards {
		if g := &guards[i]; !g.relation.holds(g.left.At(variables), g.right.At(variables)) {
			return false
		}
	}
	return true
}

// guard notes a relation between resolved sizes, unless it always holds.
func (t *Table) guard(left, right Size, r relation) {
	if isLarge(left) && left.Formula == nil || isLarge(right) && right.Formula == nil {
		t.add(Guard{left: left, right: right, relation: r}, nil)
		return
	}
	excess := right.polynomial().plus(left.polynomial().times(constant(-1)))
	if r == unequal && left.Value > right.Value {
		excess = excess.times(constant(-1))
	}
	least := slices.Repeat([]int{t.Least()}, len(t.variables))
	if excess.isConstant() || r != equal && excess.rises() && r.holds(0, excess.at(least)) && excess.at(least) >= 0 {
		return
	}
	t.add(Guard{left: left, right: right, relation: r}, excess)
}

// add keeps a guard, given the difference of its sides if that is known.
func (t *Table) add(g Guard, difference polynomial) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isSame := func(other Guard) bool {
		return other.left == g.left && other.right == g.right && other.relation == g.relation
	}
	if t.closed || slices.ContainsFunc(t.guards, isSame) {
		return
	}
	g.Line = fault.Caller()
	t.guards = append(t.guards, g)
	if g.relation == equal {
		t.tie(difference)
	}
}

// Close ends the trace, and returns its guards. A size that is used afterwards leaves none.
func (t *Table) Close() []Guard {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return t.guards
}

// IsClosed reports whether the trace has ended.
func (t *Table) IsClosed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.closed
}

// mostBoundsTried limits the search for one variable's bound to a few milliseconds.
const mostBoundsTried = 1 << 16

// Bounds raises values of the variables, which pass the guards of a closed table, as far towards
// wanted as they still pass.
func (t *Table) Bounds(values, wanted []int) []int {
	bounds, resolved := lists.Clone(values), make([]Size, len(values))
	for i := range resolved {
		resolved[i] = t.variable(i).Resolved()
	}
	for i := range bounds {
		if resolved[i] != t.variable(i) {
			continue
		}
		trial := lists.Clone(bounds)
		for bound := wanted[i]; bound > max(values[i], wanted[i]-mostBoundsTried); bound-- {
			trial[i] = bound
			for j := range trial {
				trial[j] = resolved[j].At(trial)
			}
			if slices.Min(trial) >= Least && Hold(t.guards, trial) {
				bounds = trial
				break
			}
		}
	}
	return bounds
}
