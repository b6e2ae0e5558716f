package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// expertLayer is one projection of every expert.
type expertLayer struct {
	weights tensor // {expert, out, in}
	bias    tensor // {expert, out}; may be absent
	exact   bool   // its weights are in blocks, and yet what they multiply must not be rounded
}

func (l expertLayer) apply(c *call, x, chosen tensor) tensor {
	multiply := func(x tensor) tensor { return x.GroupedMatMul(widened(l.weights).SwapAxes(1, 2), chosen) }
	var y tensor
	if l.exact {
		// The builder lets every product but these round, so the option must not be the whole model's.
		y = must(tenon.Compile(multiply, tenon.Precision(tenon.F32)).Call(c.ctx, x))
	} else {
		y = multiply(x)
	}
	if present(l.bias) {
		return y.Add(widened(l.bias.Take(0, chosen)))
	}
	return y
}

// mixture is what MoE and QMoE have in common.
type mixture struct {
	count      int // of the experts that a token goes to
	normalized bool
	activate   func(x tensor) tensor
}

func readMixture(a *attributes) mixture {
	m := mixture{count: a.count("k", 1), normalized: a.flag("normalize_routing_weights")}
	a.fixed("use_sparse_mixer", 0)
	a.fixed("swiglu_limit_after_activation", 0)
	m.activate = map[string]func(tensor) tensor{
		"relu": tensor.Relu, "gelu": tensor.GeluTanh, "silu": tensor.Silu, "swiglu": readSwiGLU(a),
		"identity": func(x tensor) tensor { return x },
	}[a.choice("activation_type", "relu", "gelu", "silu", "swiglu", "identity")]
	return m
}

// readSwiGLU returns a function of the gates and the values together, which alternate or are two halves.
func readSwiGLU(a *attributes) func(x tensor) tensor {
	const inHalves = 2
	alpha, beta := a.float("activation_alpha", 1), a.float("activation_beta", 0)
	limit, fusion := a.float("swiglu_limit", float32(math.Inf(1))), a.int("swiglu_fusion", 0)
	return func(x tensor) tensor {
		gate, linear := x.SliceStep(-1, 0, x.Size(-1), 2), x.SliceStep(-1, 1, x.Size(-1), 2)
		if fusion == inHalves {
			halves := x.Chunk(-1, 2)
			gate, linear = halves[0], halves[1]
		}
		return gatedBySigmoid(gate.MinimumScalar(limit), alpha).Mul(linear.ClampScalar(-limit, limit).AddScalar(beta))
	}
}

// apply sends each token to the experts with its greatest logits. Their results are mixed
// by shares if those are present, and otherwise by the softmax of the logits.
func (m mixture) apply(c *call, shares tensor, up, down expertLayer) tensor {
	x := c.ofRank(0, 2, 3)
	perToken := func(t tensor) tensor {
		sizes := symbolicSizes(x)
		return reshapedTo(widened(t), append(sizes[:len(sizes)-1], t.SymbolicSize(-1))...)
	}
	logits := perToken(c.in(1))
	_, chosen := logits.TopK(-1, m.count, tenon.Descending)
	if present(shares) {
		shares = perToken(shares).TakeAlong(-1, chosen)
	} else {
		shares = logits.Softmax(-1).TakeAlong(-1, chosen)
	}
	if m.normalized {
		total := shares.Sum(-1, tenon.Keep)
		shares = tenon.Where(total.EqualScalar(0), total.Const(0), shares.Div(total))
	}
	results := down.apply(c, m.activate(up.apply(c, widened(x), chosen)), chosen)
	return results.Mul(shares.Unsqueeze(-1)).Sum(-2).Cast(x.DType())
}

func mixtureOfExperts(a *attributes) function {
	m := readMixture(a)
	return func(c *call) tensor {
		c.refuse(6, "fc3_experts_weights")
		up := expertLayer{weights: c.ofRank(2, 3, 3), bias: c.optional(3)}
		down := expertLayer{weights: c.ofRank(4, 3, 3), bias: c.optional(5)}
		return m.apply(c, tensor{}, up, down)
	}
}

func quantizedMixtureOfExperts(a *attributes) function {
	const upWeights, downWeights, upZeros, downZeros, routerWeights = 2, 5, 11, 12, 14
	m, bits, mayRound := readMixture(a), readBits(a, "expert_weight_bits", 4), allowsBytes(a)
	up := &packer{bits: readBits(a, "fc1_expert_weight_bits", bits), exact: !mayRound}
	down := &packer{bits: readBits(a, "fc2_expert_weight_bits", bits), exact: !mayRound}
	a.choice("quant_type", "int")
	a.ignore("fc3_expert_weight_bits", "block_size") // the scales' shape gives the blocks
	if a.int("weights_prepacked", -1) > 0 {
		fail("weights that are prepacked for a GPU are not supported")
	}
	return func(c *call) tensor {
		c.refuse(8, "fc3_experts_weights")
		m := m
		// ONNX Runtime takes the softmax of only the chosen logits here, whatever the attribute says.
		m.normalized = m.normalized || !c.has(routerWeights)
		first, second := c.quantizedLayer(up, upWeights, upZeros), c.quantizedLayer(down, downWeights, downZeros)
		return m.apply(c, c.optional(routerWeights), first, second)
	}
}

// quantizedLayer reads an input of packed weights, and the scales and the bias that follow it.
func (c *call) quantizedLayer(p *packer, input, zeros int) expertLayer {
	data, sizes := c.ranked(input, 3, 3)
	sizes[2] *= 8 / p.bits
	scale, blocks := c.ofRank(input+1, 2, 3), 1
	if scale.Rank() == 3 {
		blocks = scale.Size(2)
	}
	if blocks == 0 || sizes[2]%blocks != 0 {
		fail("the scales %v do not cut rows of %d weights into blocks", scale.Shape(), sizes[2])
	}
	block := sizes[2] / blocks
	parts := func() blockWeights {
		zero := c.optional(zeros)
		if present(zero) && zero.Rank() == 2 { // with one to a row, rows share bytes
			zero = unpacked(zero, p.bits).Slice(1, 0, sizes[1]).Cast(tenon.F32)
		}
		return packedWeights(data, scale, zero, sizes[0]*sizes[1], blocks, block, p.bits)
	}
	weights := p.weights(c, []int{input, input + 1, zeros}, tenon.F32, sizes, block, parts)
	return expertLayer{weights, c.optional(input + 2), p.exact && weights.Quantized()}
}
