package tenon

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func (t Tensor) unary(name string, op ir.Op) Tensor {
	return recordSymbolic(name, func() Tensor {
		t.requireKind(op.Accepts())
		return t.with(ir.Apply(op, t.node))
	}, t)
}

// inFloat applies f in F32 or wider, and rounds its result to t's type once.
func (t Tensor) inFloat(name string, f func(x *ir.Node) *ir.Node) Tensor {
	return t.widened(name, dtype.Float, f)
}

// widened is inFloat for any kind of type.
func (t Tensor) widened(name string, kind dtype.Kind, f func(x *ir.Node) *ir.Node) Tensor {
	return recordSymbolic(name, func() Tensor {
		t.requireKind(kind)
		return t.with(ir.NewCast(f(ir.Widen(t.node)), t.node.DType))
	}, t)
}

// rounded leaves integers as they are.
func (t Tensor) rounded(name string, op ir.Op) Tensor {
	return recordSymbolic(name, func() Tensor {
		t.requireKind(dtype.Real)
		if t.node.DType.Is(dtype.Integer) {
			return t
		}
		return t.with(ir.Apply(op, t.node))
	}, t)
}

// Neg returns -t.
func (t Tensor) Neg() Tensor { return t.unary("Neg", ir.Neg) }

// Abs returns the absolute value, which is real for a complex tensor.
func (t Tensor) Abs() Tensor { return t.unary("Abs", ir.Abs) }

// Sign returns -1, 0 or 1, keeping NaN and -0. A complex number is scaled to length 1.
func (t Tensor) Sign() Tensor { return t.unary("Sign", ir.Sign) }

// Sqrt returns the square root.
func (t Tensor) Sqrt() Tensor { return t.unary("Sqrt", ir.Sqrt) }

// Exp returns e to the power t.
func (t Tensor) Exp() Tensor { return t.unary("Exp", ir.Exp) }

// Expm1 returns Exp(t) - 1, accurately near 0.
func (t Tensor) Expm1() Tensor { return t.unary("Expm1", ir.Expm1) }

// Log returns the natural logarithm.
func (t Tensor) Log() Tensor { return t.unary("Log", ir.Log) }

// Log1p returns Log(1 + t), accurately near 0.
func (t Tensor) Log1p() Tensor { return t.unary("Log1p", ir.Log1p) }

// Tanh returns the hyperbolic tangent.
func (t Tensor) Tanh() Tensor { return t.unary("Tanh", ir.Tanh) }

// Sigmoid returns 1 / (1 + Exp(-t)).
func (t Tensor) Sigmoid() Tensor { return t.unary("Sigmoid", ir.Sigmoid) }

// Erf returns the error function.
func (t Tensor) Erf() Tensor { return t.unary("Erf", ir.Erf) }

// Sin returns the sine of an angle in radians.
func (t Tensor) Sin() Tensor { return t.unary("Sin", ir.Sin) }

// Cos returns the cosine of an angle in radians.
func (t Tensor) Cos() Tensor { return t.unary("Cos", ir.Cos) }

// Floor rounds down.
func (t Tensor) Floor() Tensor { return t.rounded("Floor", ir.Floor) }

// Ceil rounds up.
func (t Tensor) Ceil() Tensor { return t.rounded("Ceil", ir.Ceil) }

// Trunc rounds towards zero.
func (t Tensor) Trunc() Tensor { return t.rounded("Trunc", ir.Trunc) }

// Round rounds to the nearest whole number, ties to even.
func (t Tensor) Round() Tensor { return t.rounded("Round", ir.Round) }

// RoundAway rounds to the nearest whole number, ties away from zero.
func (t Tensor) RoundAway() Tensor {
	return t.widened("RoundAway", dtype.Real, func(x *ir.Node) *ir.Node {
		if x.DType.Is(dtype.Integer) {
			return x
		}
		return formula.RoundAway(x)
	})
}

// Rsqrt returns 1 / Sqrt(t).
func (t Tensor) Rsqrt() Tensor {
	return t.widened("Rsqrt", dtype.Inexact, func(x *ir.Node) *ir.Node {
		return ir.Apply(ir.Div, ir.Like(x, 1), ir.Apply(ir.Sqrt, x))
	})
}

// IsNaN reports which elements are NaN.
func (t Tensor) IsNaN() Tensor {
	return recordSymbolic("IsNaN", func() Tensor { return t.with(isNaN(t.node)) }, t)
}

func isNaN(x *ir.Node) *ir.Node { return ir.Apply(ir.NotEqual, x, x) }

// IsInf reports which elements are infinite, or have a part that is.
func (t Tensor) IsInf() Tensor {
	return recordSymbolic("IsInf", func() Tensor { return t.with(isInf(t.node)) }, t)
}

func isInf(x *ir.Node) *ir.Node {
	if x.DType.Is(dtype.Float) {
		return ir.ApplyConst(ir.Equal, ir.Apply(ir.Abs, ir.Widen(x)), math.Inf(1))
	}
	if x.DType.Is(dtype.Complex) {
		re, im := formula.Parts(x)
		return ir.Apply(ir.Or, isInf(re), isInf(im))
	}
	return ir.NewConst(dtype.Bool, x.Dims, dtype.Int(0))
}

// IsFinite reports which elements are neither NaN nor infinite.
func (t Tensor) IsFinite() Tensor {
	return recordSymbolic("IsFinite", func() Tensor { return t.with(isFinite(t.node)) }, t)
}

func isFinite(x *ir.Node) *ir.Node {
	if x.DType.Is(dtype.Float) {
		return ir.ApplyConst(ir.Less, ir.Apply(ir.Abs, ir.Widen(x)), math.Inf(1))
	}
	if x.DType.Is(dtype.Complex) {
		return ir.ApplyConst(ir.Equal, ir.Apply(ir.Sub, x, x), 0)
	}
	return ir.Apply(ir.Equal, x, x)
}
