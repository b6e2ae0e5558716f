package passes

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The GELUs are x (1 + f(y)) / 2, where y must be the right polynomial in x.

func gelu(m *rewrite.Matcher, _ *ir.Node) *ir.Node {
	if !isPolynomial(m.Of(anyY), m.Of(anyX), polynomial{1: math.Sqrt2 / 2}) {
		return nil
	}
	return ir.Apply(ir.Gelu, m.Of(anyX))
}

func geluTanh(m *rewrite.Matcher, _ *ir.Node) *ir.Node {
	if !isPolynomial(m.Of(anyY), m.Of(anyX), polynomial{1: ir.GeluTanhLinear / 2, 3: ir.GeluTanhCubic / 2}) {
		return nil
	}
	return ir.Apply(ir.GeluTanh, m.Of(anyX))
}

func silu(m *rewrite.Matcher, _ *ir.Node) *ir.Node { return ir.Apply(ir.Silu, m.Of(anyX)) }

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
