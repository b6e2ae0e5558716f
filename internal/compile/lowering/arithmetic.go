// Package lowering builds, of other primitives, those that StableHLO and ONNX both lack.
package lowering

import (
	"math"
	"math/bits"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func IsNegative(x *ir.Node) *ir.Node { return ir.ApplyConst(ir.Less, x, 0) }

func IsZero(x *ir.Node) *ir.Node { return ir.ApplyConst(ir.Equal, x, 0) }

func Trunc(n *ir.Node) *ir.Node {
	x := n.Arg(0)
	return ir.NewSelect(IsNegative(x), ir.Apply(ir.Ceil, x), ir.Apply(ir.Floor, x))
}

// truncated returns the remainder of a truncating division, and where that division rounded up.
func truncated(a, b *ir.Node) (rest, roundedUp *ir.Node) {
	rest = ir.Apply(ir.Rem, a, b)
	return rest, ir.Apply(ir.And, ir.Apply(ir.Not, IsZero(rest)), ir.Apply(ir.Xor, IsNegative(rest), IsNegative(b)))
}

func Mod(n *ir.Node) *ir.Node {
	b := n.Arg(1)
	rest, roundedUp := truncated(n.Arg(0), b)
	mod := ir.NewSelect(roundedUp, ir.Apply(ir.Add, rest, b), rest)
	if n.DType.Is(dtype.Integer) {
		return mod
	}
	return ir.NewSelect(IsZero(rest), ir.ApplyConst(ir.Mul, ir.Apply(ir.Sign, b), 0), mod)
}

// FloorDiv works from the exact remainder of floats, since their quotient may round up to a whole number.
func FloorDiv(n *ir.Node) *ir.Node {
	a, b := n.Arg(0), n.Arg(1)
	if n.DType == dtype.F32 { // which cannot tell a large quotient from the next
		return ir.NewCast(ir.Apply(n.Op, ir.NewCast(a, dtype.F64), ir.NewCast(b, dtype.F64)), n.DType)
	}
	rest, roundedUp := truncated(a, b)
	quotient, excess := ir.Apply(ir.Div, a, b), ir.NewCast(roundedUp, n.DType)
	if n.DType.Is(dtype.Integer) {
		return ir.Apply(ir.Sub, quotient, excess)
	}
	floor := ir.Apply(ir.Sub, ir.Apply(ir.Round, ir.Apply(ir.Div, ir.Apply(ir.Sub, a, rest), b)), excess)
	floor = ir.NewSelect(IsZero(floor), ir.ApplyConst(ir.Mul, quotient, 0), floor)
	return ir.NewSelect(IsZero(b), quotient, floor)
}

// IntegerPower squares once for each bit of the exponent, all of which count.
func IntegerPower(base, exponent *ir.Node) *ir.Node {
	power, used := ir.Like(base, 1), base.DType.Highest()
	if exponent.Op == ir.Const {
		used &= exponent.Value.Bits
	}
	for bit := range bits.Len64(used) {
		power = ir.NewSelect(IsZero(ir.ApplyBits(ir.And, exponent, 1<<bit)), power, ir.Apply(ir.Mul, power, base))
		base = ir.Apply(ir.Mul, base, base)
	}
	return power
}

// Erf is x P(x²) below 1, and 1 - exp(-x²) Q(1/x) from there to where erf rounds to 1.
func Erf(n *ir.Node) *ir.Node {
	nearTerms, farTerms, end := 7, 8, 4.0
	if n.DType == dtype.F64 {
		nearTerms, farTerms, end = 12, 22, 6.0
	}
	x := n.Arg(0)
	size := ir.ApplyConst(ir.Min, ir.Apply(ir.Abs, x), end)
	square := ir.Apply(ir.Mul, size, size)
	near := interpolate(square, 0, 1, nearTerms, func(s float64) float64 {
		return math.Erf(math.Sqrt(s)) / math.Sqrt(s)
	})
	far := interpolate(ir.Apply(ir.Div, ir.Like(x, 1), size), 1/end, 1, farTerms, func(r float64) float64 {
		return math.Erfc(1/r) * math.Exp(1/(r*r))
	})
	far = ir.Apply(ir.Sub, ir.Like(x, 1), ir.Apply(ir.Mul, far, ir.Apply(ir.Exp, ir.Apply(ir.Neg, square))))
	isNear := ir.ApplyConst(ir.Less, size, 1)
	return ir.NewSelect(isNear, ir.Apply(ir.Mul, x, near), ir.Apply(ir.Mul, ir.Apply(ir.Sign, x), far))
}

// interpolate returns, at x, the polynomial that equals f at so many Chebyshev points between low and high.
func interpolate(x *ir.Node, low, high float64, terms int, f func(float64) float64) *ir.Node {
	middle, radius := (low+high)/2, (high-low)/2
	atMiddle := f(middle) // taking it out keeps the sums below small, and so their errors
	coefficient := func(degree int) (sum float64) {
		for i := range terms {
			step := math.Pi / float64(2*terms)
			point := middle + radius*math.Cos(step*float64(2*i+1))
			sum += (f(point) - atMiddle) * math.Cos(step*float64(degree*(2*i+1)%(4*terms)))
		}
		return sum * 2 / float64(terms)
	}
	// Clenshaw's recurrence.
	t := ir.ApplyConst(ir.Mul, ir.ApplyConst(ir.Sub, x, middle), 1/radius)
	twice := ir.Apply(ir.Add, t, t)
	next, afterNext := ir.Like(x, coefficient(terms-1)), ir.Like(x, 0)
	for degree := terms - 2; degree > 0; degree-- {
		carried := ir.Apply(ir.Sub, ir.Apply(ir.Mul, twice, next), afterNext)
		next, afterNext = ir.ApplyConst(ir.Add, carried, coefficient(degree)), next
	}
	return ir.ApplyConst(ir.Add, ir.Apply(ir.Sub, ir.Apply(ir.Mul, t, next), afterNext), coefficient(0)/2+atMiddle)
}
