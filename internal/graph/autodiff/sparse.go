package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The gradient of a gather is a scatter into zeros. Scattering into a running sum instead costs only the rows
// that were read, and the branches and loops that hold such gathers are handed that sum to add to.

// longestSparseChain keeps a long unrolled loop from building its chain of scatters again in every step.
const longestSparseChain = 16

// asSparse returns the function that adds a term to a widened total, if the term is scattered into zeros, or else nil.
func asSparse(term *ir.Node, depth int) (addTo func(total *ir.Node) *ir.Node) {
	args := term.Args()
	if len(args) == 0 || depth > longestSparseChain {
		return nil
	}
	switch x := args[0]; {
	case isScatterAdd(term):
		earlier := func(total *ir.Node) *ir.Node { return total }
		if !isZero(x) {
			earlier = asSparse(x, depth+1)
		}
		if earlier != nil {
			return func(total *ir.Node) *ir.Node {
				return ir.New(term.Def, append(one(earlier(total)), args[1:]...)...)
			}
		}
	case term.Op == ir.Cast && x.DType.Accumulator() == term.DType.Accumulator():
		return asSparse(x, depth+1)
	case term.Op == ir.Reshape:
		if inner := asSparse(x, depth+1); inner != nil {
			return func(total *ir.Node) *ir.Node {
				return ir.NewSizedReshape(inner(ir.NewSizedReshape(total, ir.SizesOf(x))), ir.SizesOf(term))
			}
		}
	case term.Op == ir.Broadcast && x.Rank() == term.Rank() && x.Count() == term.Count():
		return asPermutedSparse(x, term.BroadcastTo())
	}
	return nil
}

// asPermutedSparse is asSparse for a term whose axis i has moved to axis to[i].
func asPermutedSparse(term *ir.Node, to []int) (addTo func(total *ir.Node) *ir.Node) {
	args := term.Args()
	if !isScatterAdd(term) || len(args) == 0 || !isZero(args[0]) {
		return nil
	}
	walks, indexed := term.ScatterAxes()
	walks = lists.Clone(walks)
	for i, axis := range walks {
		if axis >= 0 {
			walks[i] = to[axis]
		}
	}
	return func(total *ir.Node) *ir.Node {
		return ir.NewScatter(term.Bodies[0], total, args[1], walks, ir.Pick(to, indexed), args[2:]...)
	}
}

func isScatterAdd(n *ir.Node) bool {
	if n.Op != ir.Scatter || n.DType != n.DType.Accumulator() {
		return false
	}
	op, _ := n.Bodies[0].Known()
	return op == ir.Add
}

// handOverSums returns a copy of the step for a branch or a loop that has, for each capture, a term of
// its cotangent to add to. It also returns where those lie among the terms, for the rule's totals to replace.
func handOverSums(original *step, terms map[*ir.Node][]*ir.Node) (s *step, places []**ir.Node) {
	s, places = new(*original), make([]**ir.Node, len(original.args))
	s.sums = make([]*ir.Node, len(s.args))
	for i := s.FirstCapture(); i < len(s.args); i++ {
		own := terms[s.args[i]]
		dense := slices.IndexFunc(own, func(term *ir.Node) bool { return asSparse(term, 0) == nil })
		if s.active[i] && dense >= 0 && slices.Index(s.args, s.args[i]) == i {
			s.sums[i], places[i] = own[dense], &own[dense]
		}
	}
	return s, places
}

// pullOnto is pullThrough with each cotangent added to its entry in sums, whose type it takes. None is nil.
func pullOnto(sums []*ir.Node, f function, args []*ir.Node, active []bool, cotangents []*ir.Node) []*ir.Node {
	withArgs := func(args []*ir.Node) []*ir.Node { return lists.Concat(args, f(args)) }
	totals := pullThrough(withArgs, args, active, lists.Concat(sums, cotangents))
	for i, sum := range sums {
		if totals[i] == nil {
			totals[i] = sum
		}
	}
	return orZeros(totals, args)
}
