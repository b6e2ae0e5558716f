package decoder

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lm"
)

var (
	d, wide, head = tenon.Name("d"), tenon.Name("wide"), tenon.Name("head")
	queries, keys = tenon.Name("queries"), tenon.Name("keys") // the channels of all heads, and of all groups

	absent tenon.Tensor
)

// A Network is an [lm.Network]. Its tags say where each weight is in a checkpoint.
type Network struct {
	Body *Body       `safetensors:"model" gguf:"."`
	Head layer.Dense `safetensors:"lm_head" gguf:"output"` // absent if it is Words
}

// A Body is a network without its head.
type Body struct {
	Words    layer.Table  `safetensors:"embed_tokens" gguf:"token_embd"`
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
	own := layer.WeightIf(!desc.Tied, lm.Vocab.Of(desc.Vocab), d.Of(desc.Width))
	return &Network{desc.NewBody(), layer.Dense{Weight: own}}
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
		spec.LayerCaches = append(spec.LayerCaches, l.cache())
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
	logits := n.Head.TiedTo(n.Body.Words).Apply(n.Body.Norm.apply(states))
	if c.logitDivisor != 0 {
		logits = logits.DivScalar(c.logitDivisor)
	}
	if c.logitCap != 0 {
		logits = logits.DivScalar(c.logitCap).Tanh().MulScalar(c.logitCap)
	}
	return logits
}
