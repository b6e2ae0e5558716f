package decoder

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/nn"
)

// deltaNet is linear attention by the gated delta rule, after a short convolution.
type deltaNet struct {
	Inputs layer.Dense `safetensors:"linear_attn.in_proj_qkv" gguf:"attn_qkv"`
	Gate   layer.Dense `safetensors:"linear_attn.in_proj_z" gguf:"attn_gate"`
	Beta   layer.Dense `safetensors:"linear_attn.in_proj_b" gguf:"ssm_beta"`
	Step   layer.Dense `safetensors:"linear_attn.in_proj_a" gguf:"ssm_alpha"`
	// A GGUF file may have each pair of those as one.
	InputsGate layer.Dense `safetensors:"linear_attn.in_proj_qkv_z" gguf:"attn_qkv_gate"`
	BetaStep   layer.Dense `safetensors:"linear_attn.in_proj_b_a" gguf:"ssm_beta_alpha"`

	Kernel   tenon.Tensor `safetensors:"linear_attn.conv1d.weight" gguf:"ssm_conv1d.weight"`
	StepBias tenon.Tensor `safetensors:"linear_attn.dt_bias" gguf:"ssm_dt.bias"`
	Rate     tenon.Tensor `safetensors:"linear_attn.A_log" gguf:"ssm_a"` // in GGUF, minus its exponential
	Norm     nn.RMSNorm   `safetensors:"linear_attn.norm" gguf:"ssm_norm"`
	Mix      layer.Dense  `safetensors:"linear_attn.out_proj" gguf:"ssm_out"`

	config *qwen35Config
	index  int
}

// channels is the width of the queries, keys and values together.
func (c *qwen35Config) channels() int { return 2*c.KeyHeads*c.KeyWidth + c.ValueHeads*c.ValueWidth }

func (c *qwen35Config) newDeltaNet(i int) *deltaNet {
	width, heads, values := d.Of(c.Width), lm.Group.Of(c.ValueHeads), c.ValueHeads*c.ValueWidth
	n := &deltaNet{
		Kernel: c.newKernel(c.channels(), c.Taps), StepBias: layer.Weight(heads), Rate: layer.Weight(heads),
		Norm: layer.RMSNorm(lm.Chan.Of(c.ValueWidth), c.Epsilon), Mix: layer.Linear(wide.Of(values), width, false),
		config: c, index: i,
	}
	if c.stores(i, "attn_qkv_gate.weight") {
		n.InputsGate = layer.Linear(width, wide.Of(c.channels()+values), false)
	} else {
		n.Inputs = layer.Linear(width, wide.Of(c.channels()), false)
		n.Gate = layer.Linear(width, wide.Of(values), false)
	}
	if c.stores(i, "ssm_beta_alpha.weight") {
		n.BetaStep = layer.Linear(width, lm.Group.Of(2*c.ValueHeads), false)
	} else {
		n.Beta, n.Step = layer.Linear(width, heads, false), layer.Linear(width, heads, false)
	}
	return n
}

func (n *deltaNet) cache() lm.LayerCache {
	c := n.config
	return lm.LayerCache{
		ConvTaps: c.Taps, ConvChannels: c.channels(),
		DeltaHeads: c.ValueHeads, DeltaKeyWidth: c.KeyWidth, DeltaValueWidth: c.ValueWidth,
	}
}

// projectBoth applies two layers, or else the one that holds them both, of which the first has that many results.
func projectBoth(x tenon.Tensor, first, second, fused layer.Dense, count int) (a, b tenon.Tensor) {
	if fused.Weight == absent {
		return first.Apply(x), second.Apply(x)
	}
	both := fused.Apply(x)
	return both.Slice(-1, 0, count), both.Slice(-1, count, fused.Weight.Size(0))
}

func (n *deltaNet) apply(p Pass, x tenon.Tensor) tenon.Tensor {
	c := n.config
	inputs, gate := projectBoth(x, n.Inputs, n.Gate, n.InputsGate, c.channels())
	beta, step := projectBoth(x, n.Beta, n.Step, n.BetaStep, c.ValueHeads)
	inputs = layer.Activations[c.Activation](convolve(p, n.index, inputs, n.Kernel))
	q, k := halves(inputs, wide, c.KeyHeads*c.KeyWidth)
	byHead := func(x tenon.Tensor) tenon.Tensor {
		return x.SplitAxis(wide, lm.Group.Of(c.ValueHeads), lm.Chan.Of(c.ValueWidth))
	}
	v := byHead(inputs.Slice(wide, 2*c.KeyHeads*c.KeyWidth, c.channels()))

	rate := n.Rate.Cast(tenon.F32)
	if !c.gguf {
		rate = rate.Exp().Neg()
	}
	logDecay := step.Add(n.StepBias.Cast(tenon.F32)).Softplus().Mul(rate)
	q = n.unitHeads(q).DivScalar(math.Sqrt(float64(c.KeyWidth)))
	seen := p.step.DeltaRule(n.index, q, n.unitHeads(k), v, logDecay, beta.Sigmoid())
	return n.Mix.Apply(n.Norm.Apply(seen).Mul(byHead(gate).Silu()).Merge(wide, lm.Group, lm.Chan))
}

// unitHeads gives each head of queries or keys a length of 1, and repeats it for the heads of values that share it.
func (n *deltaNet) unitHeads(x tenon.Tensor) tenon.Tensor {
	c, epsilon := n.config, 1e-6
	if c.gguf { // as in llama.cpp; published models have the same for both
		epsilon = c.Epsilon
	}
	x = x.SplitAxis(wide, lm.Group.Of(c.KeyHeads), lm.Chan.Of(c.KeyWidth))
	x = x.Mul(x.Mul(x).Sum(lm.Chan).AddScalar(epsilon).Rsqrt()).Expand(head.Of(c.ValueHeads / c.KeyHeads))
	if c.gguf { // whose converter reorders the heads of values
		return x.Merge(lm.Group, head, lm.Group).Permute(lm.Seq, lm.Group, lm.Chan)
	}
	return x.Merge(lm.Group, lm.Group, head).Permute(lm.Seq, lm.Group, lm.Chan)
}
