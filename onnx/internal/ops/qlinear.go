package ops

import "github.com/tenon-ml/tenon"

// ONNX Runtime's quantiser writes these for operators other than products. Each is the operator on floats,
// between a dequantising and a quantising that the compiler fuses with it.

// dequantized returns x as F32, by the inputs that are its scale and its zero point.
func (c *call) dequantized(x tensor, scale, zero int) tensor {
	return x.Cast(tenon.F32).Sub(c.zeroPoint(zero, x).Reshape().Cast(tenon.F32)).Mul(c.single(scale))
}

// real returns an input as F32, by the scale and the zero point that follow it.
func (c *call) real(i int) tensor { return c.dequantized(c.in(i), i+1, i+2) }

// quantizedBy rounds y by an input that is a scale, and the zero point after it. Without that it has like's type.
func (c *call) quantizedBy(scale int, y, like tensor) tensor {
	return quantized(y.Div(c.single(scale)), c.zeroPoint(scale+1, like).Reshape(), true)
}

// qLinear is the quantised form of an operator with one input.
func qLinear(build builder) builder {
	return func(a *attributes) function {
		f := build(a)
		return func(c *call) tensor { return c.quantizedBy(3, c.applied(f, valueOf(c.real(0))), c.in(0)) }
	}
}

func qLinearMul(c *call) tensor { return c.quantizedBy(6, c.real(0).Mul(c.real(3)), c.in(0)) }

func qLinearWhere(c *call) tensor {
	return c.quantizedBy(7, tenon.Where(c.in(0), c.real(1), c.real(4)), c.in(1))
}

func qLinearConcat(a *attributes) function {
	at := a.require("axis").int("axis", 0)
	return func(c *call) tensor {
		var parts []tensor
		for i := 2; i < len(c.inputs); i += 3 {
			parts = append(parts, c.quantizedBy(0, c.real(i), c.in(i)))
		}
		return tenon.Concat(axisOf(parts[0], at), parts...)
	}
}

// qLinearSoftmax follows ONNX Runtime in counting only the whole steps that fit in 1.
func qLinearSoftmax(a *attributes) function {
	original := *a
	original.opset = int64(a.count("opset", 0))
	softmax := rowwise(tensor.Softmax)(&original)
	return func(c *call) tensor {
		steps := reciprocal(c.single(3)).Floor()
		return quantized(c.applied(softmax, valueOf(c.real(0))).Mul(steps), c.single(4), true)
	}
}

// qLinearAveragePool adds the zero point before it rounds, as ONNX Runtime does. Halves are common in an average.
func qLinearAveragePool(a *attributes) function {
	pool := averagePool(a)
	return func(c *call) tensor {
		steps := c.applied(pool, valueOf(c.real(0))).Div(c.single(3))
		return steps.Add(c.zeroPoint(4, c.in(0)).Reshape().Cast(tenon.F32)).Round().Cast(c.in(0).DType())
	}
}

// qEmbedLayerNormalization dequantises only the rows that it looks up.
func qEmbedLayerNormalization(a *attributes) function {
	const firstTable, firstScale, firstZero = 2, 8, 13
	const words, positions, segments, gamma, beta = 0, 1, 2, 3, 4
	epsilon := a.float("epsilon", 1e-12)
	return func(c *call) tensor {
		ids, sizes := c.ofRank(0, 2, 2), c.sizes(0)
		rows := func(table int, at tensor) tensor {
			return c.dequantized(c.in(firstTable+table).Take(0, at), firstScale+table, firstZero+table)
		}
		whole := func(table int) tensor {
			return c.dequantized(c.in(firstTable+table), firstScale+table, firstZero+table)
		}
		sum := rows(words, ids).Add(rows(positions, indicesTo(sizes[1])))
		if c.has(1) {
			sum = sum.Add(rows(segments, c.in(1)))
		}
		c.set(1, c.maskLengths(7, sizes[0]))
		return sum.LayerNorm(-1, epsilon).Mul(whole(gamma)).Add(whole(beta))
	}
}

// maskLengths counts the ones in each row of an input, or gives zeros if it is absent.
func (c *call) maskLengths(i int, batch tenon.Size) tensor {
	if !c.has(i) {
		return tenon.Full(sizedShape(tenon.I32, batch), 0)
	}
	return c.in(i).EqualScalar(1).Sum(1).Cast(tenon.I32)
}
