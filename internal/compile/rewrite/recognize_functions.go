package rewrite

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// gelu matches x * (1 + f) / 2 with its factors in any order, where f is the Erf or the Tanh that GELU takes.
func (r *recognizer) gelu(n *ir.Node) *ir.Node {
	for _, factors := range threeFactors(n) {
		gate := slices.IndexFunc(factors, func(x *ir.Node) bool { return onePlus(x, ir.Erf) != nil || onePlus(x, ir.Tanh) != nil })
		half := slices.IndexFunc(factors, func(x *ir.Node) bool { return isNumber(x, 0.5) })
		if gate < 0 || half < 0 {
			continue
		}
		x := factors[3-gate-half]
		if f := onePlus(factors[gate], ir.Erf); f != nil && r.usedOnce(f) && isPolynomial(f.Arg(0), x, polynomial{1: math.Sqrt2 / 2}) {
			return ir.Apply(ir.Gelu, x)
		}
		inner := polynomial{1: ir.GeluTanhLinear / 2, 3: ir.GeluTanhCubic / 2}
		if f := onePlus(factors[gate], ir.Tanh); f != nil && r.usedOnce(f) && isPolynomial(f.Arg(0), x, inner) {
			return ir.Apply(ir.GeluTanh, x)
		}
	}
	return nil
}

// silu matches x * Sigmoid(x).
func (r *recognizer) silu(n *ir.Node) *ir.Node {
	for i, gate := range n.Args() {
		if x := n.Arg(1 - i); gate.Op == ir.Sigmoid && gate.Arg(0) == x && r.usedOnce(gate) {
			return ir.Apply(ir.Silu, x)
		}
	}
	return nil
}

// threeFactors returns the ways to see a Mul as a product of three.
func threeFactors(n *ir.Node) (ways [][]*ir.Node) {
	for i, inner := range n.Args() {
		if inner.Op == ir.Mul {
			ways = append(ways, []*ir.Node{inner.Arg(0), inner.Arg(1), n.Arg(1 - i)})
		}
	}
	return ways
}

// onePlus matches 1 + f, where f is an op, and returns f.
func onePlus(n *ir.Node, op ir.Op) *ir.Node {
	for i, f := range n.Args() {
		if n.Op == ir.Add && f.Op == op && isNumber(n.Arg(1-i), 1) {
			return f
		}
	}
	return nil
}

// polynomial has a coefficient for each power.
type polynomial [4]float64

// isPolynomial reports whether n is that function of x, but for the rounding of its constants.
func isPolynomial(n, x *ir.Node, want polynomial) bool {
	const deepest = 6
	tolerance := 0x1p-22
	if n.DType == dtype.F64 {
		tolerance = 0x1p-50
	}
	got, ok := polynomialIn(n, x, deepest)
	return ok && slices.EqualFunc(got[:], want[:], func(g, w float64) bool { return math.Abs(g-w) <= tolerance*w })
}

func polynomialIn(n, x *ir.Node, depth int) (p polynomial, ok bool) {
	if v, isConstant := floatConstant(n); isConstant {
		return polynomial{v}, true
	} else if n == x {
		return polynomial{1: 1}, true
	} else if depth == 0 || !slices.Contains([]ir.Op{ir.Add, ir.Mul, ir.Div, ir.Pow}, n.Op) {
		return p, false
	}
	a, okA := polynomialIn(n.Arg(0), x, depth-1)
	b, okB := polynomialIn(n.Arg(1), x, depth-1)
	switch {
	case !okA || !okB:
	case n.Op == ir.Add:
		for power := range a {
			a[power] += b[power]
		}
		return a, true
	case n.Op == ir.Mul:
		return a.times(b)
	case n.Op == ir.Div && b == polynomial{b[0]}:
		return a.times(polynomial{1 / b[0]})
	case n.Op == ir.Pow && n.Arg(0) == x && (b == polynomial{2} || b == polynomial{3}):
		p[int(b[0])] = 1
		return p, true
	}
	return p, false
}

func (a polynomial) times(b polynomial) (p polynomial, fits bool) {
	for i := range a {
		for j := range b {
			if term := a[i] * b[j]; i+j < len(p) {
				p[i+j] += term
			} else if term != 0 {
				return p, false
			}
		}
	}
	return p, true
}
