// Package autodiff turns graphs into the graphs of their derivatives and of their batched forms.
//
// A rule says how a cotangent passes back through an operation. That is a linear map, so forward
// mode is its transpose, which the same rules give. For complex numbers the cotangent of z is
// ∂L/∂Re(z) + i ∂L/∂Im(z), as in PyTorch.
//
// Like package ir, this one fails by panicking with a *fault.Fault.
package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Tape is the operations on the way from some variables to some results. It holds their
// arguments itself, so evaluating them changes nothing.
type Tape struct {
	variables, results []*ir.Node

	steps []step // each after those of its arguments
}

// step is one operation on a tape.
type step struct {
	*ir.Node
	args   []*ir.Node
	active []bool // for each argument, whether its derivative is wanted

	// For a Cond or a Scan: what its rule must add each argument's cotangent to, or nil.
	sums []*ir.Node
	// For a Callback in forward mode: whether each result is on the tape. A routine's gradient may depend on that.
	picked []bool
}

// Carries reports whether values of n's type have derivatives.
func Carries(n *ir.Node) bool { return n.DType.Is(dtype.Inexact) }

func differentiable(n *ir.Node) bool { return (Carries(n) || n.IsTuple()) && !rules[n.Op].flat }

// Record finds the operations between variables, which were made after start, and results.
func Record(start ir.Moment, variables, results []*ir.Node) *Tape {
	t := &Tape{variables: variables, results: results}
	active := make(map[*ir.Node]bool, len(variables))
	for _, variable := range variables {
		active[variable] = Carries(variable)
	}
	ir.Walk(results, func(n *ir.Node, args []*ir.Node) bool {
		return len(args) > 0 && n.Since(start) && !active[n] && differentiable(n)
	}, func(n *ir.Node, args []*ir.Node) {
		if !slices.ContainsFunc(args, func(arg *ir.Node) bool { return active[arg] }) {
			return
		}
		s := step{Node: n, args: args, active: make([]bool, len(args))}
		for i, arg := range args {
			s.active[i] = active[arg]
		}
		active[n], t.steps = true, append(t.steps, s)
	})
	return t
}

// Pull returns the cotangent of each variable, given those of the results. Nil stands for zero.
func (t *Tape) Pull(cotangents []*ir.Node) []*ir.Node {
	terms := map[*ir.Node][]*ir.Node{}
	note := func(n, term *ir.Node) {
		if term != nil && n.Count() > 0 {
			ir.SettleLike(term, n)
			terms[n] = append(terms[n], term)
		}
	}
	for i, result := range t.results {
		note(result, cotangents[i])
	}
	ofResults := map[*ir.Node][]*ir.Node{} // by tuple, and then by number
	blame := blamer{transform: "Grad"}
	for i := len(t.steps) - 1; i >= 0; i-- {
		s := &t.steps[i]
		own := ofResults[s.Node]
		if len(terms[s.Node]) > 0 {
			own = blame.stamp(s.Node, sumFor(s.Node, terms[s.Node]))
			delete(terms, s.Node)
		}
		switch {
		case own == nil:
		case rules[s.Op].picks:
			noteResult(ofResults, s, own[0])
		case s.Op == ir.Cond || s.Op == ir.Scan:
			s, places := handOverSums(s, terms)
			for j, term := range blame.stamp(s.Node, s.pull(own)...) {
				if places[j] != nil {
					*places[j] = term
				} else if s.active[j] {
					note(s.args[j], term)
				}
			}
		default:
			for j, term := range blame.stamp(s.Node, s.pull(own)...) {
				if s.active[j] {
					note(s.args[j], term)
				}
			}
		}
	}
	pulled := make([]*ir.Node, len(t.variables))
	for i, variable := range t.variables {
		pulled[i] = blame.stamp(variable, sumFor(variable, terms[variable]))[0]
	}
	return pulled
}

// pull applies the step's rule. Each cotangent has the sizes of its argument, even where those vary.
func (s *step) pull(cotangents []*ir.Node) []*ir.Node {
	pulled := rules[s.Op].pull(s.withoutEffects(), cotangents)
	for i, term := range pulled {
		if term != nil && s.active[i] {
			ir.SettleLike(term, s.args[i])
		}
	}
	return pulled
}

// withoutEffects returns the step for a rule, which may run its bodies again.
func (s *step) withoutEffects() *step {
	if !s.HasEffects() {
		return s
	}
	quiet := *s
	quiet.Node = ir.CopyWithoutEffects(s.Node, s.args)
	quiet.Source = s.Source
	return &quiet
}

// sumFor adds the terms of n's cotangent.
func sumFor(n *ir.Node, terms []*ir.Node) *ir.Node {
	total := sum(terms)
	if total != nil {
		ir.SettleLike(total, n)
	}
	return total
}

func noteResult(ofResults map[*ir.Node][]*ir.Node, s *step, g *ir.Node) {
	tuple, number := s.args[0], s.ResultNumber()
	if ofResults[tuple] == nil {
		ofResults[tuple] = make([]*ir.Node, len(tuple.Results))
	}
	ofResults[tuple][number] = plus(ofResults[tuple][number], g)
}

// Push returns the tangent of each result, given those of the variables. Nil stands for zero.
func (t *Tape) Push(tangents []*ir.Node) []*ir.Node {
	known := map[*ir.Node][]*ir.Node{} // one for each of a node's results
	tangentsOf := func(nodes []*ir.Node) []*ir.Node {
		found := make([]*ir.Node, len(nodes))
		for i, n := range nodes {
			if own := known[n]; own != nil && n.Count() > 0 {
				found[i] = own[0]
			}
		}
		return found
	}
	for i, variable := range t.variables {
		if Carries(variable) {
			known[variable] = tangents[i : i+1]
		}
	}
	blame, picked := blamer{transform: "JVP"}, t.pickedOfCallbacks()
	for _, s := range t.steps {
		if rules[s.Op].picks {
			if own := known[s.args[0]]; own != nil {
				known[s.Node] = own[s.ResultNumber():]
			}
			continue
		}
		given := tangentsOf(s.args)
		s.active, s.picked = present(given), picked[s.Node]
		if slices.Contains(s.active, true) && s.Count() > 0 {
			push := rules[s.Op].push
			if push == nil {
				push = pushByTransposing
			}
			known[s.Node] = blame.stamp(s.Node, push(s.withoutEffects(), given)...)
		}
	}
	return tangentsOf(t.results)
}

func (t *Tape) pickedOfCallbacks() map[*ir.Node][]bool {
	picked := map[*ir.Node][]bool{}
	for _, s := range t.steps {
		if s.Op == ir.Callback {
			picked[s.Node] = make([]bool, len(s.Results))
		} else if rules[s.Op].picks && picked[s.args[0]] != nil {
			picked[s.args[0]][s.ResultNumber()] = true
		}
	}
	return picked
}

// pushByTransposing pulls tangents back through the graph of a step's own pull.
func pushByTransposing(s *step, tangents []*ir.Node) []*ir.Node {
	results := s.ResultTypes()
	start, cotangents := ir.Now(), make([]*ir.Node, len(results))
	for i, result := range results {
		cotangents[i] = ir.Alias(ir.NewConst(result.DType, result.Dims, result.DType.Literal(0)))
	}
	if !s.IsTuple() {
		ir.SettleLike(cotangents[0], s.Node)
	}
	wanted := carried(cotangents)
	for i, isPicked := range s.picked {
		if !isPicked {
			wanted[i] = nil
		}
	}
	var pulled, given []*ir.Node
	for i, g := range s.pull(wanted) {
		if g != nil && s.active[i] {
			pulled, given = append(pulled, g), append(given, tangents[i])
		}
	}
	return Record(start, cotangents, pulled).Pull(given)
}

// pullThrough returns the cotangents of the active args of f, given those of its results.
func pullThrough(f function, args []*ir.Node, active []bool, cotangents []*ir.Node) []*ir.Node {
	return trace(f, args, active).Pull(cotangents)
}

// trace records f with a variable for each of args, of which only the active ones reach it.
func trace(f function, args []*ir.Node, active []bool) *Tape {
	start := ir.Now()
	variables := make([]*ir.Node, len(args))
	given := lists.Clone(args)
	for i, arg := range args {
		variables[i] = ir.Alias(arg)
		if active[i] {
			given[i] = variables[i]
		}
	}
	return Record(start, variables, f(given))
}

func present(nodes []*ir.Node) []bool {
	flags := make([]bool, len(nodes))
	for i, n := range nodes {
		flags[i] = n != nil
	}
	return flags
}

// carried returns nodes with nil in place of those whose type has no derivative.
func carried(nodes []*ir.Node) []*ir.Node {
	kept := make([]*ir.Node, len(nodes))
	for i, n := range nodes {
		if Carries(n) {
			kept[i] = n
		}
	}
	return kept
}

// blamer gives new nodes the line of the operation that they are the derivative of.
type blamer struct {
	transform         string
	original, derived *fault.Source
}

func (b *blamer) stamp(of *ir.Node, nodes ...*ir.Node) []*ir.Node {
	if of.Source == nil {
		return nodes // a rule built the original, and its caller stamps both
	}
	if b.original != of.Source {
		b.original = of.Source
		b.derived = &fault.Source{
			Op:    b.transform + "(" + of.Source.Op + ")",
			Line:  of.Source.Line,
			Label: of.Source.Label,
		}
	}
	for _, n := range nodes {
		if n != nil {
			ir.StampDerived(n, b.derived, of.Precision)
		}
	}
	return nodes
}

// refuse fails in the name of the operation that n is a part of.
func refuse(n *ir.Node, format string, args ...any) {
	panic(fault.Blame(fault.New(fault.ErrValue, format, args...), n.Source))
}
