package ops

import (
	"strings"

	"github.com/tenon-ml/tenon"
)

// ONNX Runtime's optimisers write these in place of several standard operators. They are spelt out again here,
// and the compiler fuses them as it would have the originals.

// applied gives f other inputs. It sets any further outputs on this call.
func (c *call) applied(f function, inputs ...*value) tensor {
	other := *c
	other.inputs = inputs
	return f(&other)
}

func channelsFirst(x tensor) tensor {
	return x.Permute(append([]axis{0, -1}, span(1, rankOf(x)-1)...)...)
}

// onChannelsLast makes an operator's first input and output have their channels last.
func onChannelsLast(build builder) builder {
	return func(a *attributes) function {
		f := build(a)
		return func(c *call) tensor {
			return c.applied(f, append([]*value{valueOf(channelsFirst(c.in(0)))}, c.inputs[1:]...)...).MoveLast(1)
		}
	}
}

// inEitherLayout reads the attribute channels_last.
func inEitherLayout(build builder) builder {
	return func(a *attributes) function {
		if a.flag("channels_last") {
			return onChannelsLast(build)(a)
		}
		return build(a)
	}
}

// fusedActivations holds those that recurrent operators do not also name.
var fusedActivations = map[string]activation{
	"":          withNothing(func(x tensor) tensor { return x }),
	"clip":      {[]parameter{{name: "min"}, {name: "max"}}, tensor.ClampScalar},
	"hardswish": withNothing(hardSwish),
	"selu":      selu,
	"parametricsoftplus": {[]parameter{{"alpha", 1}, {"beta", 1}}, func(x tensor, alpha, beta float64) tensor {
		return x.MulScalar(beta).Softplus().MulScalar(alpha)
	}},
}

func fusedActivation(a *attributes) activation {
	name := a.text("activation", "")
	f, ok := fusedActivations[strings.ToLower(name)]
	if !ok {
		f, ok = gateActivations[strings.ToLower(name)]
	}
	if !ok {
		fail("the activation %q is not supported", name)
	}
	return f
}

func fusedConv(a *attributes) function {
	convolve, f, given := conv(a), fusedActivation(a), a.floats("activation_params")
	if len(given) < len(f.parameters) {
		fail("its activation needs %d activation_params, not %v", len(f.parameters), given)
	}
	var p [2]float64
	copy(p[:], given)
	return func(c *call) tensor { return f.apply(plus(convolve(c), c.optional(3)), p[0], p[1]) }
}

func fusedGemm(a *attributes) function {
	multiply, f := gemm(a), fusedActivation(a)
	var p [2]float64
	for i, each := range f.parameters {
		p[i] = a.float("activation_"+each.name, each.otherwise)
	}
	return func(c *call) tensor { return f.apply(multiply(c), p[0], p[1]) }
}

// fusedMatMul may first move an operand's axis 0 to just before its last.
func fusedMatMul(a *attributes) function {
	multiply, moves := scaledProduct(a), []bool{a.flag("transBatchA"), a.flag("transBatchB")}
	return func(c *call) tensor {
		operands := []*value{c.value(0), c.value(1)}
		for i, moved := range moves {
			if moved {
				operands[i] = valueOf(c.ofRank(i, 3, tenon.MaxRank).MoveLast(0).SwapAxes(-1, -2))
			}
		}
		return c.applied(multiply, operands...)
	}
}

// nhwcConv has the channels last in its kernel too.
func nhwcConv(a *attributes) function {
	convolve := convolver(a)
	return func(c *call) tensor {
		return c.biased(convolve(channelsFirst(c.in(0)), channelsFirst(c.in(1))), 2).MoveLast(1)
	}
}

func gemmFastGelu(c *call) tensor { return plus(c.in(0).MatMul(c.in(1)), c.optional(2)).GeluTanh() }

func biasSplitGelu(c *call) tensor {
	halves := c.in(0).Add(c.in(1)).Chunk(-1, 2)
	return halves[0].Mul(halves[1].Gelu())
}

// groupNorm is GroupNorm, or with more inputs SkipGroupNorm, which first adds a residual and a bias.
func groupNorm(a *attributes) function {
	epsilon, groups, silu := a.float("epsilon", 1e-5), a.count("groups", 0), a.flag("activation")
	isLast := a.int("channels_last", 1) != 0
	enter := func(x tensor) tensor {
		if isLast {
			return channelsFirst(x)
		}
		return x
	}
	leave := func(x tensor) tensor {
		if isLast {
			return x.MoveLast(1)
		}
		return x
	}
	return func(c *call) tensor {
		x := enter(c.ofRank(0, 4, 4))
		if c.has(3) {
			skip := c.in(3)
			if skip.Rank() == 2 {
				skip = leave(skip.Unsqueeze(2).Unsqueeze(3))
			}
			x = c.biased(x.Add(enter(skip)), 4)
			c.set(1, leave(x))
		}
		y := normalizedInGroups(widened(x), groups, epsilon)
		y = y.Mul(c.perChannel(1, y)).Add(c.perChannel(2, y))
		if silu {
			y = y.Silu()
		}
		return leave(y.Cast(x.DType()))
	}
}

func gatedAdd(c *call) tensor {
	c.refuse(3, "gate_weight")
	return c.in(0).Add(c.in(1).Mul(c.in(2)))
}

func scaledSilu(a *attributes) function {
	alpha := a.float("alpha", 1)
	return func(c *call) tensor {
		if c.has(1) {
			return c.in(0).Mul(c.single(1).Cast(c.in(0).DType())).Silu()
		}
		return scaled(c.in(0), alpha).Silu()
	}
}

// gatedRMSNorm normalises each run of the last axis that is as long as the scale.
func gatedRMSNorm(a *attributes) function {
	epsilon, activate := a.float("epsilon", 1e-5), tensor.Silu
	if a.choice("activation", "silu", "swish", "sigmoid") == "sigmoid" {
		activate = tensor.Sigmoid
	}
	return func(c *call) tensor {
		scale := widened(c.ofRank(1, 1, 1))
		heads := widened(c.in(0)).SplitAxis(-1, tenon.Unnamed.Of(tenon.Auto), tenon.Unnamed.Of(scale.Size(0)))
		y := heads.RMSNorm(-1, epsilon).Mul(scale).Merge(tenon.Unnamed, -2, -1)
		return y.Mul(activate(widened(c.in(2)))).Cast(c.in(0).DType())
	}
}

func linearAttentionGate(c *call) tensor {
	if c.wants(1) {
		c.set(1, c.in(3).Sigmoid())
	}
	return widened(c.in(0)).Add(c.in(1)).Softplus().Mul(c.in(2)).Cast(c.in(0).DType())
}
