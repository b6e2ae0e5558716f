package decoder

import (
	"cmp"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/nn"
)

var (
	d, wide, head = tenon.Name("d"), tenon.Name("wide"), tenon.Name("head")
	queries, keys = tenon.Name("queries"), tenon.Name("keys") // the channels of all heads, and of all groups

	absent tenon.Tensor
)

// A Network is an [lm.Network]. Its tags say where each weight is in a checkpoint.
type Network struct {
	Body *Body     `safetensors:"model" gguf:"."`
	Head nn.Linear `safetensors:"lm_head" gguf:"output"` // absent if it is Words
}

// A Body is a network without its head.
type Body struct {
	Words    nn.Embedding `safetensors:"embed_tokens" gguf:"token_embd"`
	PerLayer *layerInputs // only in Gemma 4
	Blocks   []block      `safetensors:"layers" gguf:"blk"`
	Norm     norm         `safetensors:"norm" gguf:"output_norm"`

	config *Config
}

// A Pass is one run of a network: all that it needs besides its weights.
type Pass struct {
	IDs, Positions tenon.Tensor
	// Attend is as [lm.Step.AttendWith]. The caller applies the window, which may be 0.
	Attend func(layer, window int, q, k, v tenon.Tensor, o lm.AttendOptions) tenon.Tensor

	step     *lm.Step     // for recurrent layers
	long     tenon.Tensor // for LongRoPE: whether each token's sequence is past the original context
	perLayer tenon.Tensor // see [layerInputs]
}

// A block is one layer.
type block interface {
	apply(p Pass, x tenon.Tensor) tenon.Tensor
	cache() lm.LayerCache
}

// A mixer is the part of a layer through which tokens see others. It has the methods of a block.
type mixer = block

// A feedForward is the part of a layer that works on each token alone.
type feedForward interface {
	apply(x tenon.Tensor) tenon.Tensor
}

// NewBody returns placeholders.
func (desc Description) NewBody() *Body {
	b := &Body{
		Words:  layer.Embedding(lm.Vocab.Of(desc.Vocab), d.Of(desc.Width)),
		Blocks: layer.Stack(desc.Layers, desc.architecture.newBlock),
		Norm:   desc.norm(d.Of(desc.Width)),
		config: desc.Config,
	}
	if gemma, ok := desc.architecture.(*gemma4Config); ok {
		b.PerLayer = gemma.newLayerInputs()
	}
	return b
}

func (desc Description) newNetwork() *Network {
	return &Network{desc.NewBody(), nn.Linear{Weight: layer.WeightIf(!desc.Tied, lm.Vocab.Of(desc.Vocab), d.Of(desc.Width))}}
}

// Encode returns the normalised last state of each token. The network must have no recurrent layers.
func (b *Body) Encode(p Pass) tenon.Tensor { return b.Norm.apply(b.states(p)) }

func (b *Body) states(p Pass) tenon.Tensor {
	x := scaled(layer.Lookup(b.Words, p.IDs), b.config.wordScale)
	if b.PerLayer != nil {
		p.perLayer = b.PerLayer.apply(p.IDs, x)
	}
	for _, l := range b.Blocks {
		x = l.apply(p, x)
	}
	return x
}

// Spec returns the sizes of the network and of its caches.
func (n *Network) Spec() lm.Spec {
	c := n.Body.config
	spec := lm.Spec{VocabSize: c.Vocab, ContextLength: c.ContextLength()}
	if c.rope.Type == "longrope" && c.rope.Original < float64(spec.ContextLength) {
		spec.LongAfter = max(int(c.rope.Original), 1)
	}
	for _, l := range n.Body.Blocks {
		spec.Caches = append(spec.Caches, l.cache())
	}
	return spec
}

func (n *Network) States(s *lm.Step) tenon.Tensor {
	attend := func(layer, _ int, q, k, v tenon.Tensor, o lm.AttendOptions) tenon.Tensor {
		return s.AttendWith(layer, q, k, v, o)
	}
	return n.Body.states(Pass{IDs: s.IDs, Positions: s.Positions, Attend: attend, step: s, long: s.Long})
}

func (n *Network) Logits(states tenon.Tensor) tenon.Tensor {
	c := n.Body.config
	logits := nn.Linear{Weight: cmp.Or(n.Head.Weight, n.Body.Words.Weight)}.Apply(n.Body.Norm.apply(states))
	if c.logitDivisor != 0 {
		logits = logits.DivScalar(c.logitDivisor)
	}
	if c.logitCap != 0 {
		logits = logits.DivScalar(c.logitCap).Tanh().MulScalar(c.logitCap)
	}
	return logits
}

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
	Gate nn.Linear `safetensors:"mlp.gate_proj" gguf:"ffn_gate"`
	Up   nn.Linear `safetensors:"mlp.up_proj" gguf:"ffn_up"`
	Down nn.Linear `safetensors:"mlp.down_proj" gguf:"ffn_down"`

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
