package seq2seq

import (
	"math"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

// t5 is T5 1.0, 1.1, Flan-T5 and mT5. All layers add the bias for relative positions that the first one stores.
type t5 struct {
	Words       layer.Table      `safetensors:"shared"`
	EncoderBias layer.Table      `safetensors:"encoder.block.0.layer.0.SelfAttention.relative_attention_bias"`
	Encoder     []t5EncoderBlock `safetensors:"encoder.block"`
	EncoderNorm nn.RMSNorm       `safetensors:"encoder.final_layer_norm"`
	DecoderBias layer.Table      `safetensors:"decoder.block.0.layer.0.SelfAttention.relative_attention_bias"`
	Decoder     []t5DecoderBlock `safetensors:"decoder.block"`
	DecoderNorm nn.RMSNorm       `safetensors:"decoder.final_layer_norm"`
	Head        layer.Dense      `safetensors:"lm_head"` // absent if it is Words

	config t5Config
}

type t5EncoderBlock struct {
	Self     t5Attention `safetensors:"layer.0.SelfAttention"`
	SelfNorm nn.RMSNorm  `safetensors:"layer.0.layer_norm"`
	MLP      t5MLP       `safetensors:"layer.1"`
}

type t5DecoderBlock struct {
	Self      t5Attention `safetensors:"layer.0.SelfAttention"`
	SelfNorm  nn.RMSNorm  `safetensors:"layer.0.layer_norm"`
	Cross     t5Attention `safetensors:"layer.1.EncDecAttention"`
	CrossNorm nn.RMSNorm  `safetensors:"layer.1.layer_norm"`
	MLP       t5MLP       `safetensors:"layer.2"`
}

// t5Attention is a [decoding.Attention] under other names.
type t5Attention struct {
	Query layer.Dense `safetensors:"q"`
	Key   layer.Dense `safetensors:"k"`
	Value layer.Dense `safetensors:"v"`
	Out   layer.Dense `safetensors:"o"`
	Heads int
}

// A t5MLP has either Up, or Gate and Gated.
type t5MLP struct {
	Norm  nn.RMSNorm  `safetensors:"layer_norm"`
	Up    layer.Dense `safetensors:"DenseReluDense.wi"`
	Gate  layer.Dense `safetensors:"DenseReluDense.wi_0"`
	Gated layer.Dense `safetensors:"DenseReluDense.wi_1"`
	Down  layer.Dense `safetensors:"DenseReluDense.wo"`
}

func newT5(c t5Config, hasHead bool) *t5 {
	width, inner := decoding.Width.Of(c.Width), decoding.Width.Of(c.Heads*c.HeadWidth)
	hidden, vocab := tenon.Name("wide").Of(c.Wide), decoding.Vocab.Of(c.Vocab)
	norm, in, up := layer.RMSNorm(width, c.Epsilon), layer.Linear(width, inner, false), layer.Linear(width, hidden, false)
	attention := t5Attention{in, in, in, layer.Linear(inner, width, false), c.Heads}
	mlp := t5MLP{Norm: norm, Up: up, Down: layer.Linear(hidden, width, false)}
	if strings.HasPrefix(c.MLP, "gated-") {
		mlp.Up, mlp.Gate, mlp.Gated = layer.Dense{}, up, up
	}
	bias := layer.Embedding(tenon.Name("bucket").Of(c.Buckets), decoding.Head.Of(c.Heads))
	return &t5{
		Words:       layer.Embedding(vocab, width),
		EncoderBias: bias,
		Encoder:     layer.Stack(c.Layers, func(int) t5EncoderBlock { return t5EncoderBlock{attention, norm, mlp} }),
		EncoderNorm: norm,
		DecoderBias: bias,
		Decoder: layer.Stack(c.DecoderLayers, func(int) t5DecoderBlock {
			return t5DecoderBlock{attention, norm, attention, norm, mlp}
		}),
		DecoderNorm: norm,
		Head:        layer.Dense{Weight: layer.WeightIf(hasHead, vocab, width)},
		config:      c,
	}
}

func (n *t5) mlp(m t5MLP, x tenon.Tensor) tenon.Tensor {
	activate, normed := n.config.activation(), m.Norm.Apply(x)
	if m.Up.Weight != (tenon.Tensor{}) {
		return x.Add(m.Down.Apply(activate(m.Up.Apply(normed))))
	}
	return x.Add(m.Down.Apply(activate(m.Gate.Apply(normed)).Mul(m.Gated.Apply(normed))))
}

// positionBias returns {head, seq, key} for how far each key is behind its query. Where keys may also be ahead,
// half of the buckets are for those.
func (n *t5) positionBias(table layer.Table, behind tenon.Tensor, bothWays bool) tenon.Tensor {
	c := n.config
	reach := min(c.Farthest, t5Context)
	buckets := layer.Stack(2*reach+1, func(i int) int32 {
		switch {
		case !bothWays:
			return bucketOf(max(i-reach, 0), c.Buckets, c.Farthest)
		case i < reach:
			return int32(c.Buckets/2) + bucketOf(reach-i, c.Buckets/2, c.Farthest)
		}
		return bucketOf(i-reach, c.Buckets/2, c.Farthest)
	})
	distance := tenon.Name("distance")
	byDistance := layer.Lookup(table, tenon.Wrap(buckets).Named(distance)).Permute(decoding.Head, distance)
	return byDistance.Take(distance, behind.ClampScalar(float64(-reach), float64(reach)).AddScalar(float64(reach)))
}

func (n *t5) encode(ids, length tenon.Tensor) []decoding.KeysValues {
	pairs := ids.SymbolicShape().Insert(1, decoding.Key.Sized(ids.SymbolicSize(decoding.Seq)))
	behind := tenon.Iota(pairs, decoding.Seq).Sub(tenon.Iota(pairs, decoding.Key))
	o := tenon.AttentionOptions{Scale: 1, Bias: n.positionBias(n.EncoderBias, behind, true), KeyLength: length}
	x := layer.Lookup(n.Words, ids)
	for _, b := range n.Encoder {
		self, normed := decoding.Attention(b.Self), b.SelfNorm.Apply(x)
		x = n.mlp(b.MLP, x.Add(self.Attend(normed, self.Project(normed), o)))
	}
	x = n.EncoderNorm.Apply(x)
	return layer.Stack(len(n.Decoder), func(i int) decoding.KeysValues {
		return decoding.Attention(n.Decoder[i].Cross).Project(x)
	})
}

func (n *t5) States(s *decoding.Step) tenon.Tensor {
	self := tenon.AttentionOptions{Scale: 1, Bias: n.positionBias(n.DecoderBias, s.Distances, false)}
	x := layer.Lookup(n.Words, s.IDs)
	for i, b := range n.Decoder {
		x = x.Add(s.Self(i, decoding.Attention(b.Self), b.SelfNorm.Apply(x), self))
		x = x.Add(s.Cross(i, decoding.Attention(b.Cross), b.CrossNorm.Apply(x), tenon.AttentionOptions{Scale: 1}))
		x = n.mlp(b.MLP, x)
	}
	return x
}

func (n *t5) Logits(states tenon.Tensor) tenon.Tensor {
	x := n.DecoderNorm.Apply(states)
	if *n.config.Scaled {
		x = x.MulScalar(1 / math.Sqrt(float64(n.config.Width)))
	}
	return n.Head.TiedTo(n.Words).Apply(x)
}
