package ops

import "github.com/tenon-ml/tenon"

// rotated turns pairs of the leading features of x, which is {batch, head, position, feature}.
// ONNX gives the cosines and sines, as {batch, position, pair}, where Tensor.Rope takes angles.
func rotated(x, cos, sin tensor, interleaved bool) tensor {
	cos, sin = cos.Unsqueeze(1), sin.Unsqueeze(1)
	pairs := cos.Size(-1)
	a, b, partner := x.Slice(-1, 0, pairs), x.Slice(-1, pairs, 2*pairs), axis(-2)
	if interleaved {
		a, b, partner = x.SliceStep(-1, 0, 2*pairs, 2), x.SliceStep(-1, 1, 2*pairs, 2), -1
	}
	turned := tenon.Stack(partner, a.Mul(cos).Sub(b.Mul(sin)), b.Mul(cos).Add(a.Mul(sin))).Merge(tenon.Unnamed, -2, -1)
	return tenon.Concat(-1, turned, x.Slice(-1, 2*pairs, x.Size(-1)))
}

// rotator reads what the two RotaryEmbeddings have in common.
func rotator(a *attributes) func(x, cos, sin tensor) tensor {
	interleaved, heads, width := a.flag("interleaved"), a.int("num_heads", 0), a.int("rotary_embedding_dim", 0)
	return func(x, cos, sin tensor) tensor {
		if width > 0 {
			cos, sin = cos.Slice(-1, 0, width/2), sin.Slice(-1, 0, width/2)
		}
		if x.Rank() == 4 {
			return rotated(x, cos, sin, interleaved)
		}
		count := heads
		if count == 0 {
			count = x.Size(-1) / max(2*cos.Size(-1), 1)
		}
		return mergeHeads(rotated(splitHeads(x, count), cos, sin, interleaved))
	}
}

func rotaryEmbedding(a *attributes) function {
	rotate := rotator(a)
	return func(c *call) tensor {
		cos, sin := c.in(1), c.in(2)
		if c.has(3) {
			cos, sin = cos.Take(0, c.in(3)), sin.Take(0, c.in(3))
		}
		return rotate(c.in(0), cos, sin)
	}
}

func microsoftRotator(a *attributes) func(x, cos, sin tensor) tensor {
	a.fixed("is_packed_batching", 0)
	if a.float("scale", 1) != 1 {
		fail("a scale is not supported")
	}
	return rotator(a)
}

// offsetRotaryEmbedding is ONNX Runtime's, whose positions may be given by the first alone.
func offsetRotaryEmbedding(a *attributes) function {
	rotate := microsoftRotator(a)
	return func(c *call) tensor {
		x, positions := c.in(0), c.in(1)
		if positions.Rank() < 2 {
			positions = positions.Reshape(1, 1).Add(indicesTo(x.SymbolicSize(-2)))
		}
		return rotate(x, c.in(2).Take(0, positions), c.in(3).Take(0, positions))
	}
}

// The axes by which MRotaryEmbedding gives each token a position: time, height and width.
const positionAxes = 3

// multimodalRotaryEmbedding turns each pair of features by the position along one of three axes.
func multimodalRotaryEmbedding(a *attributes) function {
	rotate, alternates := microsoftRotator(a), a.flag("mrope_layout")
	sections := perAxis("mrope_section", a.require("mrope_section").ints("mrope_section"), positionAxes, 0)
	return func(c *call) tensor {
		positions, pair := c.ofRank(1, 3, 3), iota64(c.ofRank(2, 2, 2).Size(1))
		lookUp := func(table tensor) tensor {
			rows, start := table.Take(0, positions.Index(0, 0)), 0
			for i := 1; i < positionAxes; i++ {
				start += sections[i-1]
				uses := pair.GreaterEqualScalar(float64(start))
				if alternates {
					uses = pair.ModScalar(positionAxes).EqualScalar(float64(i))
					uses = uses.And(pair.LessScalar(float64(sections[i]) * positionAxes))
				}
				rows = tenon.Where(uses, table.Take(0, positions.Index(0, i)), rows)
			}
			return rows
		}
		return rotate(c.in(0), lookUp(c.in(2)), lookUp(c.in(3)))
	}
}
