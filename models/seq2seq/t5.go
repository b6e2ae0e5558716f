package seq2seq

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// t5Context is a limit of this package's: T5 has none, but its encoder's bias grows as the square of the input.
const t5Context = 4096

type t5Config struct {
	Vocab         int     `json:"vocab_size"`
	Width         int     `json:"d_model"`
	HeadWidth     int     `json:"d_kv"`
	Wide          int     `json:"d_ff"`
	Heads         int     `json:"num_heads"`
	Layers        int     `json:"num_layers"`
	DecoderLayers int     `json:"num_decoder_layers"`
	Buckets       int     `json:"relative_attention_num_buckets"`
	Farthest      int     `json:"relative_attention_max_distance"`
	Epsilon       float64 `json:"layer_norm_epsilon"`
	MLP           string  `json:"feed_forward_proj"`
	Tied          bool    `json:"tie_word_embeddings"`
	Scaled        *bool   `json:"scale_decoder_outputs"`
}

func readT5(folder pretrained.Folder, w *pretrained.Weights, kind string) (architecture, error) {
	c := t5Config{
		Vocab: 32128, Width: 512, HeadWidth: 64, Wide: 2048, Heads: 8, Layers: 6,
		Buckets: 32, Farthest: 128, Epsilon: 1e-6, MLP: "relu", Tied: true,
	}
	if kind == "mt5" {
		c.Vocab, c.Wide, c.Heads, c.Layers, c.MLP = 250112, 1024, 6, 8, "gated-gelu"
	}
	if err := folder.Config(&c); err != nil {
		return architecture{}, err
	}
	c.DecoderLayers = cmp.Or(c.DecoderLayers, c.Layers)
	if err := c.check(); err != nil {
		return architecture{}, err
	}
	c.Scaled = cmp.Or(c.Scaled, new(c.Tied && kind == "t5"))
	spec := decoding.Spec{VocabSize: c.Vocab, Layers: c.DecoderLayers, Heads: c.Heads, HeadWidth: c.HeadWidth}
	return architecture{newT5(c, w.Has("lm_head.weight")), spec, t5Context, []string{
		"encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight",
		"decoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight",
	}}, nil
}

func (c t5Config) activation() func(tenon.Tensor) tenon.Tensor {
	if c.MLP == "gated-gelu" {
		return tenon.Tensor.GeluTanh
	}
	return layer.Activations[strings.TrimPrefix(c.MLP, "gated-")]
}

func (c t5Config) check() error {
	err := cmp.Or(
		pretrained.CheckSizes(pretrained.MostLayers, map[string]int{
			"num_layers": c.Layers, "num_decoder_layers": c.DecoderLayers,
		}),
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
			"vocab_size": c.Vocab, "d_model": c.Width, "d_kv": c.HeadWidth, "d_ff": c.Wide, "num_heads": c.Heads,
		}))
	switch {
	case err != nil:
		return err
	case c.activation() == nil:
		return pretrained.Unsupported("feed_forward_proj", c.MLP)
	case c.Buckets < 4 || c.Farthest <= c.Buckets/2:
		return fmt.Errorf("relative_attention_num_buckets %d must be at least 4, and less than twice "+
			"relative_attention_max_distance %d", c.Buckets, c.Farthest)
	case c.Epsilon < 0:
		return fmt.Errorf("layer_norm_epsilon cannot be %v", c.Epsilon)
	}
	return nil
}

// bucketOf divides distances among buckets: one each for the nearest, and then ranges that grow up to farthest.
// It rounds to F32 as PyTorch does, since some distances fall on an edge.
func bucketOf(distance, buckets, farthest int) int32 {
	exact := buckets / 2
	if distance < exact {
		return int32(distance)
	}
	logarithm := float32(math.Log(float64(float32(distance) / float32(exact))))
	fraction := logarithm / float32(math.Log(float64(farthest)/float64(exact)))
	return int32(min(exact+int(fraction*float32(buckets-exact)), buckets-1))
}
