package vision

import (
	"cmp"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

type siglip struct {
	Patches   nn.Conv      `safetensors:"embeddings.patch_embedding"`
	Positions layer.Table  `safetensors:"embeddings.position_embedding"`
	Blocks    []block      `safetensors:"encoder.layers"`
	Norm      nn.LayerNorm `safetensors:"post_layernorm"`
	Pool      *probePool   `safetensors:"head"` // nil to take the mean

	Text     *textTower   `safetensors:"text_model"` // nil for the image side alone
	TextHead layer.Dense  `safetensors:"text_model.head"`
	LogScale tenon.Tensor `safetensors:"logit_scale"`
	Bias     tenon.Tensor `safetensors:"logit_bias"`
}

// probePool sums up the patches by letting one learnt query attend to them.
type probePool struct {
	Probe     tenon.Tensor `safetensors:"probe"`
	Parts     tenon.Tensor `safetensors:"attention.in_proj_weight"` // for the query, keys and values
	PartsBias tenon.Tensor `safetensors:"attention.in_proj_bias"`
	Out       layer.Dense  `safetensors:"attention.out_proj"`
	Norm      nn.LayerNorm `safetensors:"layernorm"`
	MLP       mlp          `safetensors:"mlp"`

	heads int
}

func newSigLIP(from source) (network, error) {
	c := newImageConfig("gelu_pytorch_tanh", 1e-6, 16)
	text := textConfig{transformerConfig: c.transformerConfig, Vocab: 32000, Positions: 64}
	if err := cmp.Or(readTowers(from, &c, &text), from.weights.Rename(withoutVisionPrefix)); err != nil {
		return network{}, err
	}
	m := &siglip{
		Patches:   c.patchEmbedding(true),
		Positions: layer.Embedding(sized(c.patches()), sized(c.Width)),
		Blocks:    c.blocks(),
		Norm:      c.norm(),
	}
	if from.weights.Has("head.probe") {
		parts := linear(c.Width, 3*c.Width, true)
		m.Pool = &probePool{
			Probe: learntTokens(1, c.Width), Parts: parts.Weight, PartsBias: parts.Bias,
			Out: linear(c.Width, c.Width, true), Norm: c.norm(), MLP: c.mlp(), heads: c.Heads,
		}
	}
	if from.weights.Has("logit_scale") {
		m.Text, m.TextHead = newTextTower(text), linear(text.Width, c.Width, true)
		m.LogScale, m.Bias = layer.Weight(sized(1)), layer.Weight(sized(1))
	}
	n := network{images: m.apply, width: c.Width, features: c.Width}
	err := from.weights.Fill(m)
	if m.Text != nil {
		n.text = &textSide{
			embed: m.applyToText, positions: text.Positions, logScale: m.LogScale, bias: m.Bias, score: sigmoid,
		}
	}
	return n, err
}

func (m *siglip) apply(pixels tenon.Tensor) (embeddings, features tenon.Tensor) {
	x := embedPatches(m.Patches, pixels).Add(m.Positions.Weight.Cast(tenon.F32))
	x = m.Norm.Apply(transform(m.Blocks, x, false))
	mean := x.Mean(seq)
	if m.Pool == nil {
		return mean, mean
	}
	return m.Pool.apply(x), mean
}

func (p *probePool) apply(x tenon.Tensor) tenon.Tensor {
	weights, biases := p.Parts.Chunk(0, 3), p.PartsBias.Chunk(0, 3)
	part := func(i int) layer.Dense { return layer.Dense{Weight: weights[i], Bias: biases[i]} }
	mixer := attention{part(0), part(1), part(2), p.Out, p.heads}
	pooled := mixer.apply(forEachImage(p.Probe, x), x, tenon.AttentionOptions{}).Index(seq, 0)
	return pooled.Add(p.MLP.apply(p.Norm.Apply(pooled)))
}

func (m *siglip) applyToText(in tokens) tenon.Tensor {
	return m.TextHead.Apply(m.Text.apply(in, false))
}
