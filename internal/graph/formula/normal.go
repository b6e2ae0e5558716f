package formula

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The error function's relatives. Their approximations are not meant to be differentiated: each has a slope beside it.

func abs(x *ir.Node) *ir.Node               { return ir.Apply(ir.Abs, x) }
func log(x *ir.Node) *ir.Node               { return ir.Apply(ir.Log, x) }
func reciprocal(x *ir.Node) *ir.Node        { return div(ir.Like(x, 1), x) }
func below(x *ir.Node, v float64) *ir.Node  { return ir.ApplyConst(ir.Less, x, v) }
func atMost(x *ir.Node, v float64) *ir.Node { return replaced(above(x, v), v, x) }

// replaced returns v where cond holds, and x elsewhere.
func replaced(cond *ir.Node, v float64, x *ir.Node) *ir.Node {
	return ir.NewSelect(cond, ir.Like(x, v), x)
}

// Past bellEnd, e^(-x²/2) is 0 even in F64.
const bellEnd = 40

// bell returns e^(-scale x²) for a scale of 1 or ½. The rounding of x² alone would cost up to x² ulps, so it is undone.
func bell(x *ir.Node, scale float64) *ir.Node {
	const grid = 256 // a multiple of its reciprocal has an exact square wherever the result is not 0
	x = atMost(replaced(below(x, -bellEnd), -bellEnd, x), bellEnd)
	head := times(ir.Apply(ir.Round, times(x, grid)), 1.0/grid)
	exact, rest := mul(head, head), mul(sub(x, head), add(x, head))
	square := add(exact, rest)
	lost := add(sub(exact, square), rest)
	rough := ir.Apply(ir.Exp, times(square, -scale))
	return sub(rough, mul(rough, times(lost, scale)))
}

// erfcx returns e^x² erfc(x) for x of 0 or more.
func erfcx(x *ir.Node) *ir.Node {
	const knee, saturated = 4, 0x1p60
	finite := atMost(x, saturated)
	u := div(finite, plus(finite, knee))
	return div(plus(mul(u, erfcScaled.at(u)), 0.5), plus(x, 0.5))
}

// Erfc returns 1 - erf(x).
func Erfc(x *ir.Node) *ir.Node {
	tail := mul(bell(x, 1), erfcx(abs(x)))
	return ir.NewSelect(isNegative(x), sub(ir.Like(x, 2), tail), tail)
}

// ErfcSlope returns the derivative of Erfc.
func ErfcSlope(x, _ *ir.Node) *ir.Node { return times(bell(x, 1), -2/math.SqrtPi) }

// erfInvRatio returns erfinv(y) / y, where w is -log(1 - y²).
func erfInvRatio(w *ir.Node) *ir.Node {
	const middleEnd, tailEnd = 6.25, 16
	root := sqrt(w)
	ratio := ir.NewSelect(below(w, middleEnd), erfInvMiddle.at(w), erfInvTail.at(root))
	if w.DType == dtype.F32 {
		return ratio // no F32 is nearer to 1
	}
	return ir.NewSelect(below(w, tailEnd), ratio, erfInvEdge.at(root))
}

// ErfInv returns the inverse of the error function.
func ErfInv(y *ir.Node) *ir.Node {
	ratio := erfInvRatio(neg(log(mul(oneMinus(y), plus(y, 1)))))
	return mul(y, replaced(ir.ApplyConst(ir.Equal, abs(y), 1), math.Inf(1), ratio))
}

// ErfInvSlope returns the derivative of ErfInv, given its result.
func ErfInvSlope(_, result *ir.Node) *ir.Node {
	return times(ir.Apply(ir.Exp, mul(result, result)), math.SqrtPi/2)
}

// scaledTail returns Φ(-|x|) e^(x²/2).
func scaledTail(x *ir.Node) *ir.Node { return times(erfcx(times(abs(x), 1/math.Sqrt2)), 0.5) }

// NormalLogCDF returns log Φ(x).
func NormalLogCDF(x *ir.Node) *ir.Node {
	tail := scaledTail(x)
	return ir.NewSelect(isNegative(x), sub(log(tail), halfSquare(x)), ir.Apply(ir.Log1p, neg(mul(tail, bell(x, 0.5)))))
}

// InverseMills returns φ(x) / Φ(x), the derivative of NormalLogCDF.
func InverseMills(x *ir.Node) *ir.Node {
	negative, tail, height := isNegative(x), scaledTail(x), bell(x, 0.5)
	density := times(replaced(negative, 1, height), ir.NormalPeak)
	return div(density, ir.NewSelect(negative, tail, oneMinus(mul(tail, height))))
}

// InverseMillsSlope returns the derivative of InverseMills, given its result.
func InverseMillsSlope(x, result *ir.Node) *ir.Node {
	// On the left x + result cancels, and Laplace's continued fraction gives it instead.
	const fractionStart = -4
	left := below(x, fractionStart)
	depth := neg(ir.NewSelect(left, x, ir.Like(x, fractionStart)))
	fraction := depth
	for k := byPrecision(x, 14.0, 44.0); k > 1; k-- {
		fraction = add(depth, div(ir.Like(x, k), fraction))
	}
	return neg(ir.NewSelect(left, div(result, fraction), mul(result, add(atMost(x, bellEnd), result))))
}

// NormalQuantileOfLog undoes NormalLogCDF in F64, for results of -360 or more.
func NormalQuantileOfLog(logP *ir.Node) *ir.Node {
	rest := neg(ir.Apply(ir.Expm1, logP))
	const edgeEnd = 36
	w := abs(add(logP, log(times(rest, 4))))
	ratio := ir.NewSelect(below(w, edgeEnd), erfInvRatio(w), mul(sqrt(w), erfInvFar.at(reciprocal(sqrt(sqrt(w))))))
	return times(mul(oneMinus(times(rest, 2)), ratio), math.Sqrt2)
}
