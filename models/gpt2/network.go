package gpt2

import (
	"cmp"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/nn"
)

var (
	d, wide, position = tenon.Name("d"), tenon.Name("wide"), tenon.Name("position")
	part              = tenon.Name("part") // query, key or value
)

// The tags of a network say where each weight is in a checkpoint.
type network struct {
	Words     layer.Table  `safetensors:"wte"`
	Positions layer.Table  `safetensors:"wpe"`
	Blocks    []block      `safetensors:"h"`
	Norm      nn.LayerNorm `safetensors:"ln_f"`
	Head      layer.Dense  `safetensors:"lm_head"` // absent if it is Words

	config config
}

type block struct {
	AttentionNorm nn.LayerNorm `safetensors:"ln_1"`
	Parts         layer.Dense  `safetensors:"attn.c_attn"`
	Mix           layer.Dense  `safetensors:"attn.c_proj"`
	MLPNorm       nn.LayerNorm `safetensors:"ln_2"`
	Up            layer.Dense  `safetensors:"mlp.c_fc"`
	Down          layer.Dense  `safetensors:"mlp.c_proj"`
}

func newNetwork(c config, hasHead bool) *network {
	width, hidden, vocab := d.Of(c.Width), wide.Of(cmp.Or(c.Wide, 4*c.Width)), lm.Vocab.Of(c.Vocab)
	norm := layer.LayerNorm(width, c.Epsilon, true)
	return &network{
		Words:     layer.Embedding(vocab, width),
		Positions: layer.Embedding(position.Of(c.Positions), width),
		Blocks: layer.Stack(c.Layers, func(int) block {
			return block{
				AttentionNorm: norm,
				Parts:         layer.Linear(width, d.Of(3*c.Width), true),
				Mix:           layer.Linear(width, width, true),
				MLPNorm:       norm,
				Up:            layer.Linear(width, hidden, true),
				Down:          layer.Linear(hidden, width, true),
			}
		}),
		Norm:   norm,
		Head:   layer.Dense{Weight: layer.WeightIf(hasHead, vocab, width)},
		config: c,
	}
}

func (n *network) States(s *lm.Step) tenon.Tensor {
	x := layer.Lookup(n.Words, s.IDs).Add(layer.Lookup(n.Positions, s.Positions))
	activate := layer.Activations[n.config.Activation]
	for i, b := range n.Blocks {
		p := b.Parts.Apply(b.AttentionNorm.Apply(x)).
			SplitAxis(d, part.Of(3), lm.Group.Of(n.config.Heads), lm.Chan.Of(tenon.Auto))
		seen := s.Attend(i, p.Index(part, 0), p.Index(part, 1), p.Index(part, 2), n.scoreScale(i))
		x = x.Add(b.Mix.Apply(seen.Merge(d, lm.Group, lm.Chan)))
		x = x.Add(b.Down.Apply(activate(b.Up.Apply(b.MLPNorm.Apply(x)))))
	}
	return x
}

func (n *network) Logits(states tenon.Tensor) tenon.Tensor {
	return n.Head.TiedTo(n.Words).Apply(n.Norm.Apply(states))
}

func (n *network) scoreScale(block int) float64 {
	scale := 1.0
	if n.config.ScaleByWidth {
		scale /= math.Sqrt(float64(n.config.Width / n.config.Heads))
	}
	if n.config.ScaleByLayer {
		scale /= float64(block + 1)
	}
	return scale
}
