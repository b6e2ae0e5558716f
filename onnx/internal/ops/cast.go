package ops

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/weights"
)

var largestF8 = map[tenon.DType]float64{
	tenon.F8E4M3FN: 448, tenon.F8E4M3FNUZ: 240, tenon.F8E5M2: 57344, tenon.F8E5M2FNUZ: 57344,
}

// convert is Cast, where saturate keeps the 8-bit floats finite.
func convert(x tensor, to tenon.DType, saturate bool) tensor {
	if largest, ok := largestF8[to]; ok && saturate && x.DType() != to {
		x = widened(x)
		if !x.DType().IsFloat() {
			x = x.Cast(tenon.F64)
		}
		x = x.ClampScalar(-largest, largest)
	}
	if x.DType().IsFloat() && (to == tenon.I4 || to == tenon.U4) {
		x = x.Cast(tenon.I32) // ONNX wraps here
	}
	return x.Cast(to)
}

func caster(a *attributes, narrow *weights.Narrow) func(c *call, to tenon.DType) tensor {
	saturate, mode := a.int("saturate", 1) != 0, a.choice("round_mode", "up", "down", "nearest")
	return func(c *call, to tenon.DType) tensor {
		switch {
		case narrow == weights.PowersOfTwo:
			return powerOfTwo(c.in(0), mode, saturate)
		case narrow != nil && to.IsFloat():
			return roundedTo(c.in(0), narrow)
		case narrow != nil:
			return wrappedTo(c.in(0), narrow)
		}
		if in := c.hosts(1); in != nil && isHostType(to) {
			return c.setHost(to, in[0].scalar, mapped(in[0].ints, func(n integer) integer { return n.narrowed(to) }))
		}
		if h := c.value(0).host; h != nil && h.varies() {
			whole := func(n integer) fraction { return fraction{n.asSize(), 1} }
			return c.setFractions(convert(c.in(0), to, saturate), mapped(h.ints, whole))
		}
		if fractions := c.value(0).fractions; fractions != nil && (to == tenon.I64 || to == tenon.I32) {
			return c.setHost(to, c.in(0).Rank() == 0, mapped(fractions, fraction.truncated))
		}
		if present(c.value(0).unrounded) && to == tenon.F16 {
			return identity(c)
		}
		return convert(c.in(0), to, saturate)
	}
}

func cast(a *attributes) function {
	to, narrow := a.require("to").target("to", 1)
	castTo := caster(a, narrow)
	return func(c *call) tensor { return castTo(c, to) }
}

func castLike(a *attributes) function {
	a.node.narrow = a.narrowInput(1)
	castTo := caster(a, a.node.narrow)
	return func(c *call) tensor { return castTo(c, c.value(1).shape().DType()) }
}

func bitCast(a *attributes) function {
	to := a.require("to").dtype("to", 0)
	if narrow := a.narrowInput(0); narrow != nil {
		fail("the element type %s is not supported", narrow.Name)
	}
	return func(c *call) tensor {
		x := c.in(0)
		if x.DType() == tenon.Bool {
			x = x.Cast(tenon.U8)
		}
		if to == tenon.Bool {
			return reshapedTo(x.BitCast(tenon.U8), c.sizes(0)...).Cast(to)
		}
		return reshapedTo(x.BitCast(to), c.sizes(0)...)
	}
}
