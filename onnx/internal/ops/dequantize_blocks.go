package ops

import (
	"maps"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/quant"
)

// keepingBlocks has DequantizeLinear leave a matrix of the model in its blocks. Before
// a MatMul, that is how ONNX Runtime's quantiser writes MatMulNBits with standard operators.
func keepingBlocks(dequantize builder) builder {
	return func(a *attributes) function {
		peek := attributes{unread: maps.Clone(a.unread)}
		at, block, to := peek.int("axis", 1), peek.int("block_size", 0), peek.int("output_dtype", 0)
		expand, bits := dequantize(a), packableBits(a)
		if bits == 0 || block < 1 || block%quant.GroupLength != 0 || to != 0 {
			return expand
		}
		a.node.neverConstant = true // only a stage can keep the blocks
		p := newPacker(a, bits, false)
		return func(c *call) tensor {
			byColumn := position(at, 2) == 0
			inRows := func(i int) tensor { return transposedIf(byColumn, c.ofRank(i, 2, 2)) }
			sizes := sizesOf(inRows(0))
			if sizes[1]%block != 0 {
				return expand(c)
			}
			parts := func() blockWeights {
				blocked := func(t tensor, length int) tensor {
					return t.Cast(tenon.F32).Reshape(sizes[0], sizes[1]/block, length)
				}
				w := blockWeights{levels: blocked(inRows(0), block), scale: blocked(inRows(1), 1)}
				w.zero = tenon.Full(w.scale.Shape(), 0)
				if c.has(2) {
					w.zero = blocked(inRows(2), 1)
				}
				if dt := c.in(0).DType(); dt == tenon.I4 || dt == tenon.I8 {
					w.levels, w.zero = w.levels.AddScalar(middle(bits)), w.zero.AddScalar(middle(bits))
				}
				return w
			}
			return transposedIf(byColumn, p.weights(c, []int{0, 1, 2}, tenon.F32, sizes, block, parts))
		}
	}
}

// packableBits returns the width of DequantizeLinear's integers if they are a constant matrix with F32 scales, or 0.
func packableBits(a *attributes) int {
	for i := range 2 {
		if v := a.constant(i); v == nil || v.kind != tensorKind || v.shape().Rank() != 2 {
			return 0
		}
	}
	if a.constant(1).shape().DType() != tenon.F32 {
		return 0
	}
	return map[tenon.DType]int{tenon.I4: 4, tenon.U4: 4, tenon.I8: 8, tenon.U8: 8}[a.constant(0).shape().DType()]
}
