package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func (t Tensor) binary(name string, op ir.Op, u Tensor) Tensor {
	return recordSymbolic(name, func() Tensor {
		requireSameDType(t, u)
		t.requireKind(op.Accepts())
		if t.shape == u.shape {
			return t.with(ir.Apply(op, t.node, u.node))
		}
		s, nodes := broadcast(t, u)
		return newTensor(ir.Apply(op, nodes...), s)
	}, t, u)
}

func (t Tensor) binaryScalar(name string, op ir.Op, v float64) Tensor {
	return recordSymbolic(name, func() Tensor {
		t.requireKind(op.Accepts())
		return t.with(ir.Apply(op, t.node, t.number(v)))
	}, t)
}

// number returns the caller's v with t's type and sizes.
func (t Tensor) number(v float64) *ir.Node { return scalarNode(t.node.DType, t.node.Dims, v) }

// Add returns t + u. The operands have one type and broadcast together. Integers wrap.
func (t Tensor) Add(u Tensor) Tensor { return t.binary("Add", ir.Add, u) }

// AddScalar returns t + v. The number takes t's type, as in [Tensor.Const].
func (t Tensor) AddScalar(v float64) Tensor { return t.binaryScalar("AddScalar", ir.Add, v) }

// Sub returns t - u.
func (t Tensor) Sub(u Tensor) Tensor { return t.binary("Sub", ir.Sub, u) }

// SubScalar returns t - v.
func (t Tensor) SubScalar(v float64) Tensor { return t.binaryScalar("SubScalar", ir.Sub, v) }

// Mul returns t * u.
func (t Tensor) Mul(u Tensor) Tensor { return t.binary("Mul", ir.Mul, u) }

// MulScalar returns t * v.
func (t Tensor) MulScalar(v float64) Tensor { return t.binaryScalar("MulScalar", ir.Mul, v) }

// Div returns t / u. On integers it truncates, and a divisor of 0 is an [ErrValue].
func (t Tensor) Div(u Tensor) Tensor { return t.binary("Div", ir.Div, u) }

// DivScalar returns t / v.
func (t Tensor) DivScalar(v float64) Tensor { return t.binaryScalar("DivScalar", ir.Div, v) }

// Rem returns the remainder that pairs with [Tensor.Div]: it has the sign of t.
func (t Tensor) Rem(u Tensor) Tensor { return t.binary("Rem", ir.Rem, u) }

// RemScalar is [Tensor.Rem] by a number.
func (t Tensor) RemScalar(v float64) Tensor { return t.binaryScalar("RemScalar", ir.Rem, v) }

// FloorDiv returns t / u rounded down.
func (t Tensor) FloorDiv(u Tensor) Tensor { return t.binary("FloorDiv", ir.FloorDiv, u) }

// FloorDivScalar is [Tensor.FloorDiv] by a number.
func (t Tensor) FloorDivScalar(v float64) Tensor {
	return t.binaryScalar("FloorDivScalar", ir.FloorDiv, v)
}

// Mod returns the remainder that pairs with [Tensor.FloorDiv]: it has the sign of u.
func (t Tensor) Mod(u Tensor) Tensor { return t.binary("Mod", ir.Mod, u) }

// ModScalar is [Tensor.Mod] by a number.
func (t Tensor) ModScalar(v float64) Tensor { return t.binaryScalar("ModScalar", ir.Mod, v) }

// Maximum returns the greater of t and u. NaN wins, and -0 is less than +0.
func (t Tensor) Maximum(u Tensor) Tensor { return t.binary("Maximum", ir.Max, u) }

// MaximumScalar is [Tensor.Maximum] with a number.
func (t Tensor) MaximumScalar(v float64) Tensor { return t.binaryScalar("MaximumScalar", ir.Max, v) }

// Minimum returns the lesser of t and u. NaN wins, and -0 is less than +0.
func (t Tensor) Minimum(u Tensor) Tensor { return t.binary("Minimum", ir.Min, u) }

// MinimumScalar is [Tensor.Minimum] with a number.
func (t Tensor) MinimumScalar(v float64) Tensor { return t.binaryScalar("MinimumScalar", ir.Min, v) }

// Pow returns t to the power u. It is exact on integers, where a negative power is an [ErrValue].
func (t Tensor) Pow(u Tensor) Tensor { return t.binary("Pow", ir.Pow, u) }

// PowScalar returns t to the power v.
func (t Tensor) PowScalar(v float64) Tensor {
	return recordSymbolic("PowScalar", func() Tensor {
		t.requireKind(dtype.Number)
		if power := formula.Power(ir.Widen(t.node), v); power != nil {
			return t.with(ir.NewCast(power, t.node.DType))
		}
		return t.with(ir.Apply(ir.Pow, t.node, t.number(v)))
	}, t)
}

// Clamp limits t to between lo and hi. NaN wins; where lo exceeds hi the result is hi.
func (t Tensor) Clamp(lo, hi Tensor) Tensor {
	return recordSymbolic("Clamp", func() Tensor {
		requireSameDType(t, lo, hi)
		s, nodes := broadcast(t, lo, hi)
		return newTensor(clamp(nodes[0], nodes[1], nodes[2]), s)
	}, t, lo, hi)
}

// ClampScalar is [Tensor.Clamp] between two numbers.
func (t Tensor) ClampScalar(lo, hi float64) Tensor {
	return recordSymbolic("ClampScalar", func() Tensor { return t.with(clamp(t.node, t.number(lo), t.number(hi))) }, t)
}

func clamp(x, lo, hi *ir.Node) *ir.Node {
	return ir.Extreme(ir.Min, ir.Extreme(ir.Max, x, lo, 0), hi, 0)
}

// Cast converts to another element type. Float to integer truncates and saturates,
// NaN giving 0; integer to narrower integer wraps; float to narrower float rounds
// to even, once; complex to real keeps the real part; and to Bool is != 0.
func (t Tensor) Cast(dt DType) Tensor {
	return recordSymbolic("Cast", func() Tensor { return t.with(ir.NewCast(t.node, dt.checked())) }, t)
}
