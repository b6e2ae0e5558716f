package vision

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

type clip struct {
	Patches    nn.Conv      `safetensors:"embeddings.patch_embedding"`
	Class      tenon.Tensor `safetensors:"embeddings.class_embedding"`
	Positions  layer.Table  `safetensors:"embeddings.position_embedding"`
	FirstNorm  nn.LayerNorm `safetensors:"pre_layrnorm"` // so it is spelt
	Blocks     []block      `safetensors:"encoder.layers"`
	Norm       nn.LayerNorm `safetensors:"post_layernorm"`
	Projection layer.Dense  `safetensors:"visual_projection"` // or absent

	Text           *textTower   `safetensors:"text_model"` // nil for the image side alone
	TextProjection layer.Dense  `safetensors:"text_projection"`
	LogScale       tenon.Tensor `safetensors:"logit_scale"`

	classifies bool
}

func withoutVisionPrefix(name string) string { return strings.TrimPrefix(name, "vision_model.") }

func newCLIP(from source) (network, error) {
	c := newImageConfig("quick_gelu", 1e-5, 32)
	text := textConfig{transformerConfig: c.transformerConfig, Vocab: 49408, Positions: 77, End: 49407}
	text.Width, text.Wide, text.Heads = 512, 2048, 8
	shared := struct {
		Width int `json:"projection_dim"`
	}{512}
	if err := cmp.Or(readTowers(from, &c, &text), from.Config(&shared)); err != nil {
		return network{}, err
	}
	m := &clip{
		Patches:    c.patchEmbedding(false),
		Class:      layer.Weight(sized(c.Width)),
		Positions:  layer.Embedding(sized(1+c.patches()), sized(c.Width)),
		FirstNorm:  c.norm(),
		Blocks:     c.blocks(),
		Norm:       c.norm(),
		classifies: from.weights.Has("classifier.weight"),
	}
	n := network{images: m.apply, width: c.Width, features: c.Width}
	if from.weights.Has("visual_projection.weight") {
		m.Projection, n.width = linear(c.Width, shared.Width, false), shared.Width
	}
	if from.weights.Has("logit_scale") {
		m.Text, m.TextProjection = newTextTower(text), linear(text.Width, shared.Width, false)
		m.LogScale = layer.Weight()
	}
	err := from.fill(m, withoutVisionPrefix)
	if m.Text != nil {
		n.text = &textSide{
			embed: m.applyToText, positions: text.Positions, pooled: endOfText(int32(text.End)),
			logScale: m.LogScale, bias: tenon.Scalar(0.0), score: softmax,
		}
	}
	return n, err
}

func (m *clip) apply(pixels tenon.Tensor) (embeddings, features tenon.Tensor) {
	x := embedPatches(m.Patches, pixels)
	x = tenon.Concat(seq, forEachImage(m.Class.Reshape(1, 1, tenon.Auto), x), x)
	x = transform(m.Blocks, m.FirstNorm.Apply(x.Add(m.Positions.Weight.Cast(tenon.F32))), !m.classifies)
	embeddings = m.Norm.Apply(x.Index(seq, 0))
	if present(m.Projection.Weight) {
		embeddings = m.Projection.Apply(embeddings)
	}
	if m.classifies {
		features = x.Slice(seq, 1, x.Size(seq)).Mean(seq)
	}
	return embeddings, features
}

func (m *clip) applyToText(in tokens) tenon.Tensor {
	return m.TextProjection.Apply(m.Text.apply(in, true))
}

// endOfText returns a function that finds the token whose state stands for a text.
func endOfText(id int32) func(ids []int32) int {
	// Early configs give this id by mistake. Their end of text is the vocabulary's last token.
	const mistaken = 2
	return func(ids []int32) int {
		if id == mistaken {
			return slices.Index(ids, slices.Max(ids))
		}
		return max(slices.Index(ids, id), 0)
	}
}
