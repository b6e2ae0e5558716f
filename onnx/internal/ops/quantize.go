package ops

import (
	"cmp"

	"github.com/tenon-ml/tenon"
)

// The operators on quantised values are compositions of operations on I32 and floats.

// spreader reads how a scale or a zero point applies to x: to all of it, along an axis, or by blocks.
func spreader(a *attributes) func(parameter, x tensor) tensor {
	at, block := a.int("axis", 1), a.int("block_size", 0)
	return func(parameter, x tensor) tensor {
		switch {
		case countOf(symbolicSizes(parameter)).Equal(sizeOne):
			return parameter.Reshape()
		case block > 0:
			over := axisOf(x, at)
			return parameter.RepeatEach(over, block).SliceSized(over, sizeZero, x.SymbolicSize(over), 1)
		}
		return along(parameter, axisOf(x, at), x.Rank())
	}
}

// quantized rounds values that have been scaled, adds the zero point, and saturates.
func quantized(x, zero tensor, saturate bool) tensor {
	if zero.DType().IsFloat() {
		return convert(x.Add(zero.Cast(x.DType())), zero.DType(), saturate)
	}
	x = widened(x)
	return x.Round().Add(zero.Cast(x.DType())).Cast(zero.DType())
}

func quantizeLinear(a *attributes) function {
	spread, saturate := spreader(a), a.int("saturate", 1) != 0
	to, narrow := a.target("output_dtype", 2)
	precision := a.dtype("precision", 0)
	return func(c *call) tensor {
		x, scale, zero := c.in(0), c.in(1), tenon.Zeros(cmp.Or(to, tenon.U8))
		if c.has(2) {
			zero = spread(c.in(2), x)
		}
		dt := orTypeOf(precision, scale)
		x = x.Cast(dt).Div(spread(scale, x).Cast(dt))
		if narrow != nil {
			return quantizedToNarrow(x, zero, narrow)
		}
		return quantized(x, zero, saturate)
	}
}

func dequantizeLinear(a *attributes) function {
	spread, to := spreader(a), a.dtype("output_dtype", 0)
	return func(c *call) tensor {
		x, scale := c.in(0).Cast(tenon.F32), c.in(1)
		if c.has(2) {
			x = x.Sub(spread(c.in(2), x).Cast(tenon.F32))
		}
		return x.Mul(spread(scale, x).Cast(tenon.F32)).Cast(orTypeOf(to, scale))
	}
}

func quantizedToFit(x tensor) (y, scale, zero tensor) {
	lo, hi := least(x, span(0, x.Rank())...).MinimumScalar(0), greatest(x, span(0, x.Rank())...).MaximumScalar(0)
	scale = tenon.Where(hi.Equal(lo), x.Const(1), hi.Sub(lo).DivScalar(255))
	zero = lo.Neg().Div(scale).Round().Cast(tenon.U8)
	return quantized(x.Div(scale), zero, true), scale, zero
}

func dynamicQuantizeLinear(c *call) tensor {
	y, scale, zero := quantizedToFit(c.in(0))
	c.set(1, scale)
	c.set(2, zero)
	return y
}

// centred returns x less its zero point, if it has one, as I32.
func centred(x, zero tensor) tensor {
	if !present(zero) {
		return x.Cast(tenon.I32)
	}
	return x.Cast(tenon.I32).Sub(zero.Cast(tenon.I32))
}

// leading makes a vector of parameters apply along axis 0 of a tensor of the given rank.
func leading(parameter tensor, rank int) tensor {
	if parameter.Rank() == 1 {
		return along(parameter, 0, rank)
	}
	return parameter
}

// asBytes returns 8-bit values as the given type, and as I32 the zero point that they then have.
func asBytes(x, zero tensor, dt tenon.DType) (values, shiftedZero tensor) {
	if x.DType() != tenon.U8 && x.DType() != tenon.I8 {
		fail("needs 8-bit integers, not %v", x.Shape())
	}
	if !present(zero) {
		zero = x.Const(0)
	}
	shift := func(t tensor) tensor {
		if t.DType() != dt {
			t = t.Cast(tenon.U8).Xor(tenon.Scalar[uint8](128)).Cast(dt)
		}
		return t.Cast(tenon.I32)
	}
	return shift(x), shift(zero)
}

// integerProduct multiplies 8-bit matrices exactly. Unsigned bytes times signed ones have
// the fastest kernel, so the zero points are taken off afterwards.
func integerProduct(a, aZero, b, bZero tensor) tensor {
	switch {
	case a.Rank() == 1 && b.Rank() == 1:
		return integerProduct(a.Unsqueeze(0), aZero, b, bZero).Squeeze(0)
	case b.Rank() == 1:
		return integerProduct(a, aZero, b.Unsqueeze(1), bZero).Squeeze(-1)
	case a.Rank() == 1:
		return integerProduct(a.Unsqueeze(0), aZero, b, bZero).Squeeze(-2)
	}
	a, aZero = asBytes(a, leading(aZero, 2), tenon.U8)
	symmetric := b.DType() == tenon.I8 && !present(bZero)
	b, bZero = asBytes(b, bZero, tenon.I8)
	sums := a.MatMul(b).Sub(aZero.Mul(b.Sum(-2, tenon.Keep)))
	if symmetric {
		return sums
	}
	depth := sizeTensor(a.SymbolicSize(-1)).Cast(tenon.I32)
	rowSums := a.Sum(-1, tenon.Keep).Sub(aZero.Mul(depth))
	return sums.Sub(bZero.Mul(rowSums))
}

// columnZero returns the zero point of the weights b, or the zero Tensor if it is absent or changes nothing.
func (c *call) columnZero(i int, b tensor) tensor {
	zero := c.optional(i)
	if present(zero) && c.inputs[i].zeros && b.DType() == tenon.I8 && b.Rank() > 1 {
		if count := zero.Shape().Count(); count == 1 || count == b.Size(-1) {
			return tensor{}
		}
	}
	return zero
}

func matMulInteger(c *call) tensor {
	return integerProduct(c.in(0), c.optional(2), c.in(1), c.columnZero(3, c.in(1)))
}

func matMulIntegerToFloat(c *call) tensor {
	sums := integerProduct(c.in(0), c.optional(4), c.in(1), c.columnZero(5, c.in(1)))
	return plus(sums.Cast(tenon.F32).Mul(widened(c.in(2)).Mul(widened(c.in(3)))).Cast(c.in(2).DType()), c.optional(6))
}

func dynamicQuantizeMatMul(c *call) tensor {
	a, scale, zero := quantizedToFit(c.in(0))
	sums := integerProduct(a, zero, c.in(1), c.columnZero(3, c.in(1)))
	return plus(sums.Cast(tenon.F32).Mul(scale.Mul(c.in(2))), c.optional(4))
}

// requantized takes sums in the scale of input 1 times weightScale to that of inputs 6 and 7.
func (c *call) requantized(sums, weightScale tensor) tensor {
	factor := leading(widened(c.in(1)), min(sums.Rank(), 2)).Mul(widened(weightScale)).Div(widened(c.in(6)))
	return quantized(sums.Cast(tenon.F32).Mul(factor), c.in(7), true)
}

func qLinearMatMul(c *call) tensor {
	if c.in(0).DType().IsFloat() {
		fail("8-bit floats are not supported")
	}
	return c.requantized(integerProduct(c.in(0), c.in(2), c.in(3), c.columnZero(5, c.in(3))), c.in(4))
}
