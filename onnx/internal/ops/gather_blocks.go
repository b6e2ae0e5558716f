package ops

import "github.com/tenon-ml/tenon"

// gatherBlockQuantized dequantises only what it picks. An index that is out of range gives zeros.
func gatherBlockQuantized(a *attributes) function {
	gatherAxis, quantizeAxis := a.int("gather_axis", 0), a.int("quantize_axis", 1)
	bits, block := readBits(a, "bits", 4), a.int("block_size", 128)
	if block < 0 {
		fail("the attribute block_size is %d", block)
	}
	return func(c *call) tensor {
		data, indices := c.in(0), c.in(1).Cast(tenon.I64)
		from, blocked := axisOf(data, gatherAxis), axisOf(data, quantizeAxis)
		size, isPacked := float64(data.Size(from)), data.DType() == tenon.U8
		inRange := indices.GreaterEqualScalar(-size).And(indices.LessScalar(size))
		indices = tenon.Where(inRange, indices, indices.Const(0))
		indices = tenon.Where(indices.LessScalar(0), indices.AddScalar(size), indices)
		if isPacked && bits < 8 && (from == blocked || int(from) == data.Rank()-1) {
			fail("cannot gather along axis %d of packed bytes", from)
		}
		picked := func(t, at tensor) tensor {
			if t.Size(from) == 1 {
				at = at.MulScalar(0) // one scale serves the whole axis
			}
			t = t.Take(from, at)
			if t.DType() == tenon.U8 {
				t = unpacked(t, bits)
			}
			return t.Cast(tenon.F32)
		}
		y, length := picked(data, indices), block
		if block == 0 {
			length = data.Size(blocked)
		}
		spread := func(parameter tensor) tensor {
			if from == blocked {
				return picked(parameter, indices.FloorDivScalar(float64(length)))
			}
			over := blocked
			if blocked > from {
				over += axis(indices.Rank() - 1)
			}
			return picked(parameter, indices).RepeatEach(over, min(length, y.Size(over))).Slice(over, 0, y.Size(over))
		}
		if c.has(3) {
			y = y.Sub(spread(c.ofRank(3, data.Rank(), data.Rank())).SliceSized(-1, sizeZero, y.SymbolicSize(-1), 1))
		} else if isPacked {
			y = y.SubScalar(middle(bits))
		}
		y = y.Mul(spread(c.ofRank(2, data.Rank(), data.Rank())))
		for range data.Rank() - 1 - int(from) {
			inRange = inRange.Unsqueeze(-1)
		}
		return tenon.Where(inRange, y, y.Const(0)).Cast(c.in(2).DType())
	}
}
