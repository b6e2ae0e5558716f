package gpt2

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
)

var (
	d, wide, position = tenon.Name("d"), tenon.Name("wide"), tenon.Name("position")
	part              = tenon.Name("part")  // query, key or value
	parts             = tenon.Name("parts") // the channels of all heads, in all three parts
	mixed             = tenon.Name("mixed") // the channels of all heads, in one part
)

// The tags of weights say where each is in a checkpoint, and name its axes.
type weights struct {
	Words     tenon.Tensor `safetensors:"wte.weight" axes:"vocab,d"`
	Positions tenon.Tensor `safetensors:"wpe.weight" axes:"position,d"`
	Layers    []layer      `safetensors:"h"`
	Norm      norm         `safetensors:"ln_f"`
	Head      tenon.Tensor `safetensors:"lm_head.weight,optional" axes:"vocab,d"`
}

type layer struct {
	AttentionNorm norm   `safetensors:"ln_1"`
	Parts         linear `safetensors:"attn.c_attn" axes:"in=d,out=parts"`
	Mix           linear `safetensors:"attn.c_proj" axes:"in=mixed,out=d"`
	MLPNorm       norm   `safetensors:"ln_2"`
	Up            linear `safetensors:"mlp.c_fc" axes:"in=d,out=wide"`
	Down          linear `safetensors:"mlp.c_proj" axes:"in=wide,out=d"`
}

type linear struct {
	Weight tenon.Tensor `safetensors:"weight" axes:"in,out"`
	Bias   tenon.Tensor `safetensors:"bias" axes:"out"`
}

func (l linear) apply(x tenon.Tensor, over tenon.Axis) tenon.Tensor {
	return x.Dot(l.Weight, over).Add(l.Bias)
}

type norm struct {
	Scale tenon.Tensor `safetensors:"weight" axes:"d"`
	Bias  tenon.Tensor `safetensors:"bias" axes:"d"`
}

type network struct {
	weights
	config config
}

func (n *network) States(s *lm.Step) tenon.Tensor {
	x := n.Words.Take(lm.Vocab, s.IDs).Cast(tenon.F32).Add(n.Positions.Take(position, s.Positions).Cast(tenon.F32))
	activate := pretrained.Activations[n.config.Activation]
	for i, l := range n.Layers {
		p := l.Parts.apply(n.normalize(x, l.AttentionNorm), d).
			SplitAxis(parts, part.Of(3), lm.Group.Of(n.config.Heads), lm.Chan.Of(tenon.Auto))
		seen := s.Attend(i, p.Index(part, 0), p.Index(part, 1), p.Index(part, 2), n.scoreScale(i))
		x = x.Add(l.Mix.apply(seen.Merge(mixed, lm.Group, lm.Chan), mixed))
		x = x.Add(l.Down.apply(activate(l.Up.apply(n.normalize(x, l.MLPNorm), d)), wide))
	}
	return x
}

func (n *network) Logits(states tenon.Tensor) tenon.Tensor {
	return n.normalize(states, n.Norm).Dot(n.Head, d)
}

func (n *network) normalize(x tenon.Tensor, by norm) tenon.Tensor {
	return x.LayerNorm(d, n.config.Epsilon).Mul(by.Scale).Add(by.Bias)
}

func (n *network) scoreScale(layer int) float64 {
	scale := 1.0
	if n.config.ScaleByWidth {
		scale /= math.Sqrt(float64(n.config.Width / n.config.Heads))
	}
	if n.config.ScaleByLayer {
		scale /= float64(layer + 1)
	}
	return scale
}
