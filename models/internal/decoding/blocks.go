package decoding

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/nn"
)

// BlockConfig is the part of config.json that BART and Whisper have in common.
type BlockConfig struct {
	Vocab         int    `json:"vocab_size"`
	Width         int    `json:"d_model"`
	EncoderLayers int    `json:"encoder_layers"`
	EncoderHeads  int    `json:"encoder_attention_heads"`
	EncoderWide   int    `json:"encoder_ffn_dim"`
	DecoderLayers int    `json:"decoder_layers"`
	DecoderHeads  int    `json:"decoder_attention_heads"`
	DecoderWide   int    `json:"decoder_ffn_dim"`
	Activation    string `json:"activation_function"`
	Scaled        bool   `json:"scale_embedding"`
	Tied          bool   `json:"tie_word_embeddings"`

	// These are the architecture's.
	NormFirst bool `json:"-"`
	KeyBias   bool `json:"-"`
}

// Check names a setting that is out of range.
func (c BlockConfig) Check() error {
	err := cmp.Or(
		pretrained.CheckSizes(pretrained.MostLayers, map[string]int{
			"encoder_layers": c.EncoderLayers, "decoder_layers": c.DecoderLayers,
		}),
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
			"vocab_size": c.Vocab, "d_model": c.Width, "encoder_ffn_dim": c.EncoderWide, "decoder_ffn_dim": c.DecoderWide,
			"encoder_attention_heads": c.EncoderHeads, "decoder_attention_heads": c.DecoderHeads,
		}))
	switch {
	case err != nil:
		return err
	case layer.Activations[c.Activation] == nil:
		return pretrained.Unsupported("activation_function", c.Activation)
	case c.Width%c.EncoderHeads != 0 || c.Width%c.DecoderHeads != 0:
		return fmt.Errorf("d_model %d is not a multiple of both %d and %d attention heads",
			c.Width, c.EncoderHeads, c.DecoderHeads)
	}
	return nil
}

// Spec describes the decoder.
func (c BlockConfig) Spec() Spec {
	return Spec{VocabSize: c.Vocab, Layers: c.DecoderLayers, Heads: c.DecoderHeads, HeadWidth: c.Width / c.DecoderHeads}
}

// EmbeddingScale multiplies the tokens' embeddings.
func (c BlockConfig) EmbeddingScale() float64 {
	if c.Scaled {
		return math.Sqrt(float64(c.Width))
	}
	return 1
}

// normEpsilon is PyTorch's default, which these configs cannot change.
const normEpsilon = 1e-5

// Norm returns a layer norm of the model's width.
func (c BlockConfig) Norm() nn.LayerNorm {
	return layer.LayerNorm(Width.Of(c.Width), normEpsilon, true)
}

// A Block is a layer of BART or Whisper. One in the encoder has no cross-attention.
type Block struct {
	Self      Attention    `safetensors:"self_attn"`
	SelfNorm  nn.LayerNorm `safetensors:"self_attn_layer_norm"`
	Cross     Attention    `safetensors:"encoder_attn"`
	CrossNorm nn.LayerNorm `safetensors:"encoder_attn_layer_norm"`
	Up        layer.Dense  `safetensors:"fc1"`
	Down      layer.Dense  `safetensors:"fc2"`
	MLPNorm   nn.LayerNorm `safetensors:"final_layer_norm"`

	config BlockConfig
}

// Blocks are the layers of an encoder or a decoder.
type Blocks []Block

// Encoder returns the encoder's layers.
func (c BlockConfig) Encoder() Blocks {
	return layer.Stack(c.EncoderLayers, func(int) Block { return c.block(c.EncoderHeads, c.EncoderWide) })
}

// Decoder returns the decoder's layers.
func (c BlockConfig) Decoder() Blocks {
	b := c.block(c.DecoderHeads, c.DecoderWide)
	b.Cross, b.CrossNorm = b.Self, b.SelfNorm
	return layer.Stack(c.DecoderLayers, func(int) Block { return b })
}

func (c BlockConfig) block(heads, wide int) Block {
	width, hidden := Width.Of(c.Width), tenon.Name("wide").Of(wide)
	square := layer.Linear(width, width, true)
	return Block{
		Self:     Attention{square, layer.Linear(width, width, c.KeyBias), square, square, heads},
		SelfNorm: c.Norm(),
		Up:       layer.Linear(width, hidden, true),
		Down:     layer.Linear(hidden, width, true),
		MLPNorm:  c.Norm(),
		config:   c,
	}
}

func (b Block) residual(x tenon.Tensor, norm nn.LayerNorm, f func(tenon.Tensor) tenon.Tensor) tenon.Tensor {
	if b.config.NormFirst {
		return x.Add(f(norm.Apply(x)))
	}
	return norm.Apply(x.Add(f(x)))
}

func (b Block) mlp(x tenon.Tensor) tenon.Tensor {
	return b.Down.Apply(layer.Activations[b.config.Activation](b.Up.Apply(x)))
}

// Encode takes x through an encoder. Tokens past length, unless that is absent, are padding.
func (blocks Blocks) Encode(x, length tenon.Tensor) tenon.Tensor {
	for _, b := range blocks {
		x = b.residual(x, b.SelfNorm, func(x tenon.Tensor) tenon.Tensor {
			return b.Self.Attend(x, b.Self.Project(x), tenon.AttentionOptions{KeyLength: length})
		})
		x = b.residual(x, b.MLPNorm, b.mlp)
	}
	return x
}

// Remember returns what each layer of a decoder sees of the encoder's states.
func (blocks Blocks) Remember(states tenon.Tensor) []KeysValues {
	return layer.Stack(len(blocks), func(i int) KeysValues { return blocks[i].Cross.Project(states) })
}

// Decode takes a step's embeddings through a decoder.
func (blocks Blocks) Decode(s *Step, x tenon.Tensor) tenon.Tensor {
	var usual tenon.AttentionOptions
	for i, b := range blocks {
		x = b.residual(x, b.SelfNorm, func(x tenon.Tensor) tenon.Tensor { return s.Self(i, b.Self, x, usual) })
		x = b.residual(x, b.CrossNorm, func(x tenon.Tensor) tenon.Tensor { return s.Cross(i, b.Cross, x, usual) })
		x = b.residual(x, b.MLPNorm, b.mlp)
	}
	return x
}

// DecodeAll takes the embeddings of a whole sequence through a decoder, without a cache.
func (blocks Blocks) DecodeAll(x tenon.Tensor, memory Memory) tenon.Tensor {
	for i, b := range blocks {
		x = b.residual(x, b.SelfNorm, func(x tenon.Tensor) tenon.Tensor {
			return b.Self.Attend(x, b.Self.Project(x), tenon.AttentionOptions{Causal: true})
		})
		x = b.residual(x, b.CrossNorm, func(x tenon.Tensor) tenon.Tensor {
			return b.Cross.Attend(x, memory.Layers[i], tenon.AttentionOptions{KeyLength: memory.Length})
		})
		x = b.residual(x, b.MLPNorm, b.mlp)
	}
	return x
}
