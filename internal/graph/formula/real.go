// Package formula writes functions as compositions of primitives, for F32, F64 and the complex types.
//
// The formulas are accurate near 0 and do not overflow early. They choose with Select rather than
// Abs, Max or Sign, whose kinks would spoil the derivative of a function that has none.
package formula

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func add(a, b *ir.Node) *ir.Node             { return ir.Apply(ir.Add, a, b) }
func sub(a, b *ir.Node) *ir.Node             { return ir.Apply(ir.Sub, a, b) }
func mul(a, b *ir.Node) *ir.Node             { return ir.Apply(ir.Mul, a, b) }
func div(a, b *ir.Node) *ir.Node             { return ir.Apply(ir.Div, a, b) }
func neg(x *ir.Node) *ir.Node                { return ir.Apply(ir.Neg, x) }
func sqrt(x *ir.Node) *ir.Node               { return ir.Apply(ir.Sqrt, x) }
func plus(x *ir.Node, v float64) *ir.Node    { return ir.ApplyConst(ir.Add, x, v) }
func times(x *ir.Node, v float64) *ir.Node   { return ir.ApplyConst(ir.Mul, x, v) }
func oneMinus(x *ir.Node) *ir.Node           { return sub(ir.Like(x, 1), x) }
func above(x *ir.Node, v float64) *ir.Node   { return ir.Apply(ir.Less, ir.Like(x, v), x) }
func isNegative(x *ir.Node) *ir.Node         { return ir.ApplyConst(ir.Less, x, 0) }
func negatedWhere(cond, x *ir.Node) *ir.Node { return ir.NewSelect(cond, neg(x), x) }
func isComplex(x *ir.Node) bool              { return x.DType.Is(dtype.Complex) }

// odd extends f, which keeps the sign of a zero, to negative arguments.
func odd(x *ir.Node, f func(size *ir.Node) *ir.Node) *ir.Node {
	negative := isNegative(x)
	return negatedWhere(negative, f(negatedWhere(negative, x)))
}

// otherLeg returns √(1 - x²).
func otherLeg(x *ir.Node) *ir.Node { return sqrt(mul(oneMinus(x), plus(x, 1))) }

// Asin returns the inverse sine.
func Asin(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return complexAsin(x)
	}
	return ir.Apply(ir.Atan2, x, otherLeg(x))
}

// Acos returns the inverse cosine.
func Acos(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return complexAcos(x)
	}
	return ir.Apply(ir.Atan2, otherLeg(x), x)
}

// Atan returns the inverse tangent.
func Atan(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return swapped(complexAtanh(swapped(x)))
	}
	return ir.Apply(ir.Atan2, x, ir.Like(x, 1))
}

// Past largeExponent, e^-x is lost beside e^x, and e^x / 2 is worked out from e^(x/2) so as to overflow no sooner than
// it must.
const largeExponent = 80

func halfSquare(x *ir.Node) *ir.Node { return mul(times(x, 0.5), x) }

// Sinh returns the hyperbolic sine.
func Sinh(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return swapped(ir.Apply(ir.Sin, swapped(x)))
	}
	return odd(x, func(size *ir.Node) *ir.Node {
		large := above(size, largeExponent)
		grown := ir.Apply(ir.Expm1, ir.NewSelect(large, times(size, 0.5), size))
		return ir.NewSelect(large, halfSquare(grown), times(add(grown, div(grown, plus(grown, 1))), 0.5))
	})
}

// Cosh returns the hyperbolic cosine.
func Cosh(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return ir.Apply(ir.Cos, Conj(swapped(x)))
	}
	size := negatedWhere(isNegative(x), x)
	large := above(size, largeExponent)
	grown := ir.Apply(ir.Exp, ir.NewSelect(large, times(size, 0.5), size))
	return ir.NewSelect(large, halfSquare(grown), times(add(grown, div(ir.Like(x, 1), grown)), 0.5))
}

// area returns log(1 + excess(x)), where 1 + excess(x) tends to 2x and would overflow for a huge x.
func area(x *ir.Node, excess func(x *ir.Node) *ir.Node) *ir.Node {
	huge := above(x, 0x1p60)
	logarithm := ir.Apply(ir.Log1p, ir.NewSelect(huge, x, excess(ir.NewSelect(huge, ir.Like(x, 2), x))))
	return ir.NewSelect(huge, plus(logarithm, math.Ln2), logarithm)
}

// Asinh returns the inverse hyperbolic sine.
func Asinh(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return swapped(complexAsin(swapped(x)))
	}
	return odd(x, func(size *ir.Node) *ir.Node {
		return area(size, func(x *ir.Node) *ir.Node {
			root := sqrt(plus(mul(x, x), 1))
			return mul(x, plus(div(x, plus(root, 1)), 1))
		})
	})
}

// Acosh returns the inverse hyperbolic cosine.
func Acosh(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return complexAcosh(x)
	}
	return area(x, func(x *ir.Node) *ir.Node {
		less := plus(x, -1)
		return add(less, mul(sqrt(less), sqrt(plus(x, 1))))
	})
}

// Atanh returns the inverse hyperbolic tangent.
func Atanh(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return complexAtanh(x)
	}
	return odd(x, func(size *ir.Node) *ir.Node {
		return times(ir.Apply(ir.Log1p, div(add(size, size), oneMinus(size))), 0.5)
	})
}

// Softplus returns log(1 + e^x).
func Softplus(x *ir.Node) *ir.Node {
	negative := isNegative(x)
	decayed := ir.Apply(ir.Exp, ir.NewSelect(negative, x, neg(x)))
	return add(ir.NewSelect(negative, ir.Like(x, 0), x), ir.Apply(ir.Log1p, decayed))
}

// RoundAway rounds to the nearest whole number, ties away from zero.
func RoundAway(x *ir.Node) *ir.Node {
	whole := ir.Apply(ir.Trunc, x)
	away := ir.Apply(ir.LessEqual, ir.Like(x, 0.5), ir.Apply(ir.Abs, sub(x, whole)))
	return ir.NewSelect(away, add(whole, ir.Apply(ir.Sign, x)), whole)
}

// Power returns x to a power that needs no logarithm, and nil for any other.
func Power(x *ir.Node, exponent float64) *ir.Node {
	switch {
	case exponent == 2:
		return mul(x, x)
	case exponent == 3:
		return mul(mul(x, x), x)
	case !x.DType.Is(dtype.Float):
		return nil
	case exponent == -1:
		return div(ir.Like(x, 1), x)
	case exponent == -0.5:
		return Power(Power(x, 0.5), -1)
	case exponent == 0.5:
		// Unlike the square root, the power is +0 at -0 and +Inf at -Inf.
		return sqrt(plus(negatedWhere(ir.ApplyConst(ir.Equal, x, math.Inf(-1)), x), 0))
	}
	return nil
}
