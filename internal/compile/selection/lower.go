package selection

import (
	"cmp"
	"context"

	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/passes"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Params says which of a graph's Params are the same in every run.
type Params struct {
	FirstConstant int
	// Known is set, from FirstConstant on, for those whose values the compiler has. A loop's
	// body has others, which stay the same only until the loop ends.
	Known []bool
}

// Pass returns the pass that leaves only what a machine runs, each operation in the form that suits it best.
// No argument in its result is empty.
func Pass(m *machine.Description, params Params) rewrite.Pass {
	s := &selector{machine: m, params: params}
	return rewrite.Pass{Name: "select", Run: func(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
		return rewrite.Consume(ctx, g, passes.Canonical(), s.rule)
	}}
}

type selector struct {
	machine *machine.Description
	params  Params
}

func (s *selector) rule(n *ir.Node) *ir.Node {
	if n.Op.Composite() && !s.machine.Keeps(n) {
		return ir.Decompose(n)
	}
	switch n.Op {
	case ir.Dot:
		if other := cmp.Or(s.tinyDots(n), s.inKernelTypes(n)); other != nil {
			return other
		}
		return s.dot(n)
	case ir.Conv:
		if other := s.inKernelTypes(n); other != nil {
			return other
		}
		return s.conv(n)
	case ir.Attention:
		return s.transposeMasks(n)
	case ir.Reduce:
		return splitLongReduction(n)
	case ir.Cholesky, ir.TriangularSolve:
		return halveTriangle(n)
	case ir.Cast, ir.Xor:
		if flipped := flipBeforeView(n); flipped != nil {
			return flipped
		}
	}
	return s.guard(n)
}

// isConstant reports whether n is a view of a constant Param.
func (s *selector) isConstant(n *ir.Node) bool {
	for n.Op.Class() == ir.View || n.Widens() {
		n = n.Arg(0)
	}
	return n.Op == ir.Param && n.ParamIndex() >= s.params.FirstConstant
}

// isPacked reports whether a product would find n packed already.
func (s *selector) isPacked(n *ir.Node) bool {
	return s.isConstant(n) || n.Op == ir.Dequantize || n.Op == ir.Derived
}

// longestRecipe keeps the search for a constant from walking the whole graph.
const longestRecipe = 64

// derive returns n as a constant that is computed once, or nil if it depends on more than known constants.
func (s *selector) derive(n *ir.Node) *ir.Node {
	isKnown, entered := true, 0
	ir.Walk([]*ir.Node{n}, func(n *ir.Node, _ []*ir.Node) bool {
		entered++
		if entered > longestRecipe || n.Op == ir.Derived || n.Op == ir.Param && !s.params.knows(n.ParamIndex()) {
			isKnown = false
		}
		return isKnown
	}, func(*ir.Node, []*ir.Node) {})
	if !isKnown {
		return nil
	}
	return ir.NewDerived(n)
}

func (p Params) knows(index int) bool {
	return index >= p.FirstConstant && p.Known[index-p.FirstConstant]
}

// inRowMajor returns n stored in row-major order: once if it is constant, or else in each run.
func (s *selector) inRowMajor(n *ir.Node) *ir.Node {
	return narrowly(n, func(n *ir.Node) *ir.Node {
		if derived := s.derive(n); derived != nil {
			return derived
		}
		return ir.NewCopy(n)
	})
}
