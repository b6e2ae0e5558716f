package seq2seq

import (
	"cmp"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/nn"
)

// bartOffset is the number of unused rows at the start of a table of positions.
const bartOffset = 2

type bartConfig struct {
	decoding.BlockConfig
	Positions int `json:"max_position_embeddings"`
}

type bart struct {
	Words   layer.Table  `safetensors:"shared"`
	Encoder bartStack    `safetensors:"encoder"`
	Decoder bartStack    `safetensors:"decoder"`
	Head    layer.Dense  `safetensors:"lm_head"`           // absent if it is Words
	Bias    tenon.Tensor `safetensors:"final_logits_bias"` // {1, vocab}, or absent

	config bartConfig
}

type bartStack struct {
	Words     layer.Table     `safetensors:"embed_tokens"` // absent if they are shared
	Positions layer.Table     `safetensors:"embed_positions"`
	Norm      nn.LayerNorm    `safetensors:"layernorm_embedding"`
	Blocks    decoding.Blocks `safetensors:"layers"`
}

func readBART(folder pretrained.Folder, w *pretrained.Weights) (architecture, error) {
	n, err := newBART(folder)
	if err != nil {
		return architecture{}, err
	}
	n.Bias = layer.WeightIf(w.Has("final_logits_bias"), tenon.Unnamed.Of(1), decoding.Vocab.Of(n.config.Vocab))
	tables := []string{"encoder.embed_positions.weight", "decoder.embed_positions.weight", "final_logits_bias"}
	return architecture{n, n.config.Spec(), n.config.Positions, tables}, nil
}

// newBART returns placeholders.
func newBART(folder pretrained.Folder) (*bart, error) {
	c := bartConfig{Positions: 1024, BlockConfig: decoding.BlockConfig{
		Vocab: 50265, Width: 1024, Activation: "gelu", Tied: true, KeyBias: true,
		EncoderLayers: 12, EncoderHeads: 16, EncoderWide: 4096,
		DecoderLayers: 12, DecoderHeads: 16, DecoderWide: 4096,
	}}
	if err := folder.Config(&c); err != nil {
		return nil, err
	}
	err := pretrained.CheckSizes(pretrained.LargestSize, map[string]int{"max_position_embeddings": c.Positions})
	if err := cmp.Or(err, c.Check()); err != nil {
		return nil, err
	}
	width, vocab := decoding.Width.Of(c.Width), decoding.Vocab.Of(c.Vocab)
	positions := layer.Embedding(tenon.Name("position").Of(c.Positions+bartOffset), width)
	own := layer.Table{Weight: layer.WeightIf(!c.Tied, vocab, width)}
	return &bart{
		Words:   layer.Table{Weight: layer.WeightIf(c.Tied, vocab, width)},
		Encoder: bartStack{own, positions, c.Norm(), c.Encoder()},
		Decoder: bartStack{own, positions, c.Norm(), c.Decoder()},
		Head:    layer.Dense{Weight: own.Weight},
		config:  c,
	}, nil
}

func (n *bart) embed(s bartStack, ids, positions tenon.Tensor) tenon.Tensor {
	words := layer.Lookup(cmp.Or(s.Words, n.Words), ids).MulScalar(n.config.EmbeddingScale())
	return s.Norm.Apply(words.Add(layer.Lookup(s.Positions, positions.AddScalar(bartOffset))))
}

func (n *bart) encode(ids, length tenon.Tensor) []decoding.KeysValues {
	x := n.embed(n.Encoder, ids, tenon.Iota(ids.SymbolicShape(), decoding.Seq))
	return n.Decoder.Blocks.Remember(n.Encoder.Blocks.Encode(x, length))
}

func (n *bart) States(s *decoding.Step) tenon.Tensor {
	return n.Decoder.Blocks.Decode(s, n.embed(n.Decoder, s.IDs, s.Position))
}

func (n *bart) Logits(states tenon.Tensor) tenon.Tensor {
	head := n.Head.TiedTo(n.Words)
	if n.Bias != (tenon.Tensor{}) {
		head.Bias = n.Bias.Index(0, 0)
	}
	return head.Apply(states)
}
