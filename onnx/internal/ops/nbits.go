package ops

import "github.com/tenon-ml/tenon"

func matMulNBits(a *attributes) function {
	depth, columns, block := a.count("K", 0), a.count("N", 0), a.count("block_size", 0)
	bits, blocks, sizes := readBits(a, "bits", 4), ceilDiv(depth, block), []int{columns, depth}
	p := newPacker(a, bits, allowsBytes(a))
	a.fixed("weight_prepacked", 0)
	return func(c *call) tensor {
		x := c.in(0)
		parts := func() blockWeights {
			return packedWeights(c.in(1), c.in(2), c.optional(3), columns, blocks, block, bits)
		}
		var weights tensor
		switch {
		case c.in(1).Shape().Count() == 0: // an adapter that is left out
			return plus(tenon.Full(resizedShape(x, -1, tenon.FixedSize(columns)), 0), c.optional(5))
		case c.has(4):
			weights = parts().regrouped(c.in(4), depth).expanded(x.DType(), sizes)
		default:
			weights = p.weights(c, []int{1, 2, 3}, x.DType(), sizes, block, parts)
		}
		return plus(x.Cast(weights.DType()).MatMul(weights.Permute()).Cast(x.DType()), c.optional(5))
	}
}

// regrouped gives each of a row's first values the scale and the zero point of the block that g_idx names.
func (w blockWeights) regrouped(groups tensor, depth int) blockWeights {
	groups = groups.Slice(0, 0, depth)
	levels := w.levels.Merge(tenon.Unnamed, 1, 2).Slice(1, 0, depth).Unsqueeze(2)
	return blockWeights{levels, w.scale.Take(1, groups), w.zero.Take(1, groups)}
}

// bnb4Levels holds what the codes of bitsandbytes' FP4 and NF4 stand for, as fractions of a block's greatest value.
var bnb4Levels = [][]float32{
	{
		0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25,
		0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25,
	},
	{
		-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
		0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
	},
}

// matMulBnb4 has blocks that run on from one row to the next, and the first of two codes in a byte's high half.
func matMulBnb4(a *attributes) function {
	depth, columns, block := a.count("K", 0), a.count("N", 0), a.count("block_size", 0)
	kind, transposed := a.require("quant_type").int("quant_type", 0), a.int("transB", 1) != 0
	if kind < 0 || kind >= len(bnb4Levels) {
		fail("quant_type is %d, not 0 for FP4 or 1 for NF4", kind)
	}
	a.ignore("training_mode")
	return func(c *call) tensor {
		data, scales, count := c.in(1).Flatten(), widened(c.in(2)).Flatten(), times(depth, columns)
		if data.Size(0) != ceilDiv(count, 2) || scales.Size(0) != ceilDiv(count, block) {
			fail("%v and %v do not hold %d by %d weights", data.Shape(), scales.Shape(), columns, depth)
		}
		codes := tenon.Stack(-1, data.ShiftRightLogical(data.Const(4)), data.And(data.Const(15))).Flatten()
		levels := tenon.Wrap(bnb4Levels[kind]).Take(0, codes.Slice(0, 0, count).Cast(tenon.I32))
		weights := levels.Mul(scales.RepeatEach(0, min(block, count)).Slice(0, 0, count)).Reshape(columns, depth)
		return c.in(0).MatMul(transposedIf(transposed, weights.Cast(c.in(0).DType())))
	}
}
