package whisper

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

// framesPerTime is the stride of the encoder, and so the step between the tokens that stand for times.
const framesPerTime = 2

type network struct {
	First            nn.Conv         `safetensors:"encoder.conv1"`
	Second           nn.Conv         `safetensors:"encoder.conv2"`
	EncoderPositions layer.Table     `safetensors:"encoder.embed_positions"`
	Encoder          decoding.Blocks `safetensors:"encoder.layers"`
	EncoderNorm      nn.LayerNorm    `safetensors:"encoder.layer_norm"`

	Words       layer.Table     `safetensors:"decoder.embed_tokens"`
	Positions   layer.Table     `safetensors:"decoder.embed_positions"`
	Decoder     decoding.Blocks `safetensors:"decoder.layers"`
	DecoderNorm nn.LayerNorm    `safetensors:"decoder.layer_norm"`
	Head        layer.Dense     `safetensors:"proj_out"` // absent if it is Words
}

func newNetwork(c config) *network {
	width, vocab := decoding.Width.Of(c.Width), decoding.Vocab.Of(c.Vocab)
	conv := func(in tenon.Axis, channels, stride int) nn.Conv {
		o := tenon.ConvOptions{Input: []tenon.Axis{in, decoding.Seq}, Stride: []int{stride}, Padding: []int{1}}
		return layer.Conv(in.Of(channels), width, []int{3}, true, o)
	}
	return &network{
		First:            conv(mel, c.Mels, 1),
		Second:           conv(decoding.Width, c.Width, framesPerTime),
		EncoderPositions: layer.Embedding(decoding.Seq.Of(c.SourcePositions), width),
		Encoder:          c.Encoder(),
		EncoderNorm:      c.Norm(),
		Words:            layer.Embedding(vocab, width),
		Positions:        layer.Embedding(tenon.Name("position").Of(c.TargetPositions), width),
		Decoder:          c.Decoder(),
		DecoderNorm:      c.Norm(),
		Head:             layer.Dense{Weight: layer.WeightIf(!c.Tied, vocab, width)},
	}
}

func (n *network) encode(s spectrum) decoding.Memory {
	x := n.Second.Apply(n.First.Apply(s.features()).Gelu()).Gelu()
	x = x.Add(n.EncoderPositions.Weight.Cast(tenon.F32))
	x = n.EncoderNorm.Apply(n.Encoder.Encode(x, tenon.Tensor{}))
	return decoding.Memory{Layers: n.Decoder.Remember(x)}
}

// States leaves the embeddings unscaled whatever scale_embedding says, as transformers does.
func (n *network) States(s *decoding.Step) tenon.Tensor {
	return n.Decoder.Decode(s, layer.Lookup(n.Words, s.IDs).Add(layer.Lookup(n.Positions, s.Position)))
}

func (n *network) Logits(states tenon.Tensor) tenon.Tensor {
	return n.Head.TiedTo(n.Words).Apply(n.DecoderNorm.Apply(states))
}
