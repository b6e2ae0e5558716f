package decoder

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/nn"
)

// scaled takes a factor of 0 to mean none.
func scaled(x tenon.Tensor, factor float64) tenon.Tensor {
	if factor == 0 {
		return x
	}
	return x.MulScalar(factor)
}

// A norm is an RMS norm whose weights may be stored less 1.
type norm struct {
	nn.RMSNorm
	offset float64
}

func (c *Config) norm(width tenon.Dim) norm {
	if c.gguf { // whose converter has added the offset
		return norm{RMSNorm: layer.RMSNorm(width, c.Epsilon)}
	}
	return norm{layer.RMSNorm(width, c.Epsilon), c.normOffset}
}

func (n norm) apply(x tenon.Tensor) tenon.Tensor {
	if n.offset != 0 {
		n.Weight = n.Weight.Cast(tenon.F32).AddScalar(n.offset)
	}
	return n.Apply(x)
}

// llamaBlock normalises before each of its two parts.
type llamaBlock struct {
	MixerNorm norm `safetensors:"input_layernorm" gguf:"attn_norm"`
	Mixer     mixer
	MLPNorm   norm `safetensors:"post_attention_layernorm" gguf:"ffn_norm"`
	MLP       feedForward

	residualScale float64
}

func (c *Config) blockOf(m mixer, f feedForward) block {
	return &llamaBlock{c.norm(d.Of(c.Width)), m, c.norm(d.Of(c.Width)), f, c.residualScale}
}

func (c *Config) newBlock(i int) block {
	return c.blockOf(c.newAttention(i), c.newMLP(c.layers[i].wide))
}

func (b *llamaBlock) cache() lm.LayerCache { return b.Mixer.cache() }

func (b *llamaBlock) apply(p Pass, x tenon.Tensor) tenon.Tensor {
	x = x.Add(scaled(b.Mixer.apply(p, b.MixerNorm.apply(x)), b.residualScale))
	return x.Add(scaled(b.MLP.apply(b.MLPNorm.apply(x)), b.residualScale))
}

// mlp is a gated feed-forward layer. Without a Gate, the first half of Up's results stands for it.
type mlp struct {
	Gate layer.Dense `safetensors:"mlp.gate_proj" gguf:"ffn_gate"`
	Up   layer.Dense `safetensors:"mlp.up_proj" gguf:"ffn_up"`
	Down layer.Dense `safetensors:"mlp.down_proj" gguf:"ffn_down"`

	activate func(tenon.Tensor) tenon.Tensor
}

func (c *Config) newMLP(size int) *mlp {
	width, hidden := d.Of(c.Width), wide.Of(size)
	up := layer.Linear(width, hidden, c.MLPBias)
	return &mlp{up, up, layer.Linear(hidden, width, c.MLPBias), layer.Activations[c.Activation]}
}

func (m *mlp) apply(x tenon.Tensor) tenon.Tensor {
	if m.Gate.Weight == absent {
		gate, up := halves(m.Up.Apply(x), wide, m.Up.Weight.Size(wide)/2)
		return m.Down.Apply(m.activate(gate).Mul(up))
	}
	return m.Down.Apply(m.activate(m.Gate.Apply(x)).Mul(m.Up.Apply(x)))
}

func halves(x tenon.Tensor, along tenon.Axis, size int) (first, second tenon.Tensor) {
	return x.Slice(along, 0, size), x.Slice(along, size, 2*size)
}
