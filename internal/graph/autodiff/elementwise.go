package autodiff

import (
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func pullSub(_ *step, g *ir.Node, i int) *ir.Node {
	if i == 0 {
		return g
	}
	return neg(g)
}

// pullMul works a gate's activation out again. Its own gradient keeps its argument, so only that need be stored.
func pullMul(s *step, g *ir.Node, i int) *ir.Node {
	other := s.args[1-i]
	isGate := other.Op == ir.Silu || other.Op == ir.Gelu || other.Op == ir.GeluTanh
	if args := other.Args(); isGate && s.active[1-i] && len(args) == 1 {
		other = ir.New(other.Def, ir.NewBarrier(args[0]))
	}
	return mul(g, conj(other))
}

func pullDiv(s *step, g *ir.Node, i int) *ir.Node {
	quotient := div(g, conj(s.args[1]))
	if i == 0 {
		return quotient
	}
	return neg(mul(quotient, conj(ir.Widen(s.Node))))
}

// pullRemainder rounds a quotient that is nearly whole, where the arguments' own might round the wrong way.
func pullRemainder(s *step, g *ir.Node, i int) *ir.Node {
	if i == 0 {
		return g
	}
	return mul(g, ir.Apply(ir.Round, div(sub(ir.Widen(s.Node), s.args[0]), s.args[1])))
}

// pullPow gives 0 at 0^0, and for the exponent at 0^y with y > 0 too. It replaces
// the base there rather than the result, so that higher derivatives stay finite.
func pullPow(s *step, g *ir.Node, i int) *ir.Node {
	base, exponent := s.args[0], s.args[1]
	if i == 0 {
		base = oneWhere(ir.Apply(ir.And, is(base, 0), is(exponent, 0)), base)
		return mul(g, conj(mul(exponent, ir.Apply(ir.Pow, base, ir.ApplyConst(ir.Sub, exponent, 1)))))
	}
	size := ir.NewCast(exponent, exponent.DType.Part())
	base = oneWhere(ir.Apply(ir.And, is(base, 0), ir.Apply(ir.LessEqual, ir.Like(size, 0), size)), base)
	return mul(g, conj(mul(ir.Widen(s.Node), ir.Apply(ir.Log, base))))
}

// pullAtan2 gives 0 at the origin.
func pullAtan2(s *step, g *ir.Node, i int) *ir.Node {
	y, x := s.args[0], s.args[1]
	distance := add(square(x), square(y))
	distance = oneWhere(is(distance, 0), distance)
	if i == 0 {
		return mul(g, div(x, distance))
	}
	return neg(mul(g, div(y, distance)))
}

func pullExtreme(s *step, g *ir.Node, i int) *ir.Node {
	own, other := s.args[i], s.args[1-i]
	loses := ir.Less
	winner, decided := s.TieWinner()
	switch {
	case !decided:
		g = ir.NewSelect(equal(own, other), times(g, 0.5), g)
	case winner != i:
		// The result tells as much as the argument does, which then need not be stored.
		loses, own = ir.LessEqual, ir.Widen(s.Node)
	}
	if s.Op == ir.Min {
		own, other = other, own
	}
	return unless(ir.Apply(loses, own, other), g)
}

func pullSelect(s *step, g *ir.Node, i int) *ir.Node {
	if i == 1 {
		return where(s.args[0], g)
	}
	return unless(s.args[0], g)
}

func pullAbs(s *step, g *ir.Node, _ int) *ir.Node {
	return mul(ir.NewCast(g, s.args[0].DType), ir.Apply(ir.Sign, s.args[0]))
}

// pullSign is zero but for complex numbers, whose sign turns with their angle.
func pullSign(s *step, g *ir.Node, _ int) *ir.Node {
	if !isComplex(g) {
		return nil
	}
	size := ir.Apply(ir.Abs, s.args[0])
	turn := div(ir.Apply(ir.Imag, mul(conj(s.Node), g)), oneWhere(is(size, 0), size))
	return mul(s.Node, ir.Apply(ir.Complex, ir.Like(turn, 0), turn))
}

func pullComplex(_ *step, g *ir.Node, i int) *ir.Node {
	re, im := formula.Parts(g)
	return []*ir.Node{re, im}[i]
}

// pullBits passes a gradient only through ir.RoundedProduct.
func pullBits(s *step, g *ir.Node, _ int) *ir.Node {
	if s.DType != s.args[0].DType {
		refuse(s.Node, "reading the bits of %v as %v has no gradient; use StopGradient or CustomGradient",
			s.args[0].DType, s.DType)
	}
	return g
}

func pullBarrier(s *step, cotangents []*ir.Node) []*ir.Node {
	return append(make([]*ir.Node, len(s.args)-1), cotangents[0])
}

// bell returns e^(-scale x²).
func bell(x *ir.Node, scale float64) *ir.Node {
	return ir.Apply(ir.ExpNonPositive, times(square(x), -scale))
}

func geluCurvature(x *ir.Node) *ir.Node {
	return mul(times(bell(x, 0.5), ir.NormalPeak), sub(ir.Like(x, 2), square(x)))
}

func geluTanhSlope(x *ir.Node) *ir.Node {
	cubic := times(square(x), ir.GeluTanhCubic)
	gate := ir.Apply(ir.Sigmoid, mul(x, ir.ApplyConst(ir.Add, cubic, ir.GeluTanhLinear)))
	return gatedSlope(gate, mul(x, ir.ApplyConst(ir.Add, times(cubic, 3), ir.GeluTanhLinear)))
}

func siluSlope(x *ir.Node) *ir.Node { return gatedSlope(ir.Apply(ir.Sigmoid, x), x) }

// gatedSlope returns the derivative of x * gate, where gate is Sigmoid(u) and rate is x du/dx.
// A rate that overflows meets a gate that has long stopped moving.
func gatedSlope(gate, rate *ir.Node) *ir.Node {
	moving := mul(gate, oneMinus(gate))
	return add(gate, mul(moving, unless(is(moving, 0), rate)))
}

func pullImag(_ *step, g *ir.Node, _ int) *ir.Node { return ir.Apply(ir.Complex, ir.Like(g, 0), g) }

func pullCast(s *step, g *ir.Node, _ int) *ir.Node { return ir.NewCast(g, s.args[0].DType) }

func geluSlope(x *ir.Node) *ir.Node { return ir.Apply(ir.GeluSlope, x) }
