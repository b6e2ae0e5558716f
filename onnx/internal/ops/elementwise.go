package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// plain is an operator without attributes.
func plain(f function) builder { return func(*attributes) function { return f } }

func unary(f func(tensor) tensor) builder {
	return plain(func(c *call) tensor { return f(c.in(0)) })
}

// chained combines any number of inputs from the left.
func chained(f func(a, b tensor) tensor) builder {
	return plain(func(c *call) tensor { return foldLeft(c.all(), f) })
}

func foldLeft(ts []tensor, f func(a, b tensor) tensor) tensor {
	result := ts[0]
	for _, t := range ts[1:] {
		result = f(result, t)
	}
	return result
}

func mean(c *call) tensor { return foldLeft(c.all(), tensor.Add).DivScalar(float64(len(c.inputs))) }

func identity(c *call) tensor { return c.setValue(0, c.value(0)) }

func where(c *call) tensor { return tenon.Where(c.in(0), c.in(1), c.in(2)) }

func reciprocal(x tensor) tensor { return x.Const(1).Div(x) }

var signedTypes = []tenon.DType{tenon.I8, tenon.I16, tenon.I32, tenon.I64}

// power allows an exponent of another type than the base's.
func power(x, y tensor) tensor {
	if !x.DType().IsFloat() && y.DType().IsFloat() {
		return x.Cast(tenon.F64).Pow(y.Cast(tenon.F64)).Cast(x.DType())
	}
	if !x.DType().IsFloat() && slices.Contains(signedTypes, y.DType()) {
		// A negative power rounds towards 0, unless the base is 1 or -1.
		isNegative := y.LessScalar(0)
		result := x.Pow(tenon.Where(isNegative, y.And(y.Const(1)), y).Cast(x.DType()))
		return tenon.Where(isNegative.And(x.Abs().NotEqualScalar(1)), x.Const(0), result)
	}
	if x.DType() != y.DType() {
		return widened(x).Pow(y.Cast(widened(x).DType())).Cast(x.DType())
	}
	return x.Pow(y)
}

func mod(a *attributes) function {
	if a.flag("fmod") {
		a.node.fold = foldDivision(remainder)
		return func(c *call) tensor { return c.in(0).Rem(c.in(1)) }
	}
	return func(c *call) tensor { return c.in(0).Mod(c.in(1)) }
}

func bitShift(a *attributes) function {
	if a.require("direction").choice("direction", "LEFT", "RIGHT") == "LEFT" {
		return func(c *call) tensor { return c.in(0).ShiftLeft(c.in(1)) }
	}
	return func(c *call) tensor {
		if slices.Contains(signedTypes, c.in(0).DType()) {
			return c.in(0).ShiftRightArithmetic(c.in(1))
		}
		return c.in(0).ShiftRightLogical(c.in(1))
	}
}

func isInf(a *attributes) function {
	negative, positive := a.int("detect_negative", 1) != 0, a.int("detect_positive", 1) != 0
	return func(c *call) tensor {
		x := c.in(0)
		return x.IsInf().And(tenon.Where(x.LessScalar(0), tenon.Scalar(negative), tenon.Scalar(positive)))
	}
}

func clip(a *attributes) function {
	if a.opset < 11 {
		lo, hi := a.float("min", -math.MaxFloat32), a.float("max", math.MaxFloat32)
		return func(c *call) tensor {
			c.refuse(1, "min")
			c.refuse(2, "max")
			return c.in(0).ClampScalar(lo, hi)
		}
	}
	return func(c *call) tensor {
		x := c.in(0)
		switch {
		case c.has(1) && c.has(2):
			return x.Clamp(c.in(1).Reshape(), c.in(2).Reshape())
		case c.has(1):
			return x.Maximum(c.in(1).Reshape())
		case c.has(2):
			return x.Minimum(c.in(2).Reshape())
		}
		return x
	}
}
