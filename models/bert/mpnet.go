package bert

import (
	"math/bits"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/nn"
)

// mpnetConfig is MPNet: RoBERTa without segments, whose attention has a learnt bias for each distance.
type mpnetConfig struct {
	robertaConfig
	Buckets int `json:"relative_attention_num_buckets"`
}

// transformers uses these whatever the config says.
const (
	mpnetBuckets = 32
	mpnetReach   = 128
	mpnetPadding = 1
)

func mpnetDefaults() architecture {
	c := &mpnetConfig{Buckets: mpnetBuckets}
	c.config = bertDefaults("mpnet")
	c.Vocab, c.needsRows = 30527, true
	return c
}

func (c *mpnetConfig) complete() error {
	if c.Buckets != mpnetBuckets {
		return pretrained.Unsupported("setting", "relative_attention_num_buckets")
	}
	c.Segments, c.Padding = 0, mpnetPadding
	return c.robertaConfig.complete()
}

type mpnetEncoder struct {
	Embeddings embeddings   `safetensors:"embeddings"`
	Bias       layer.Table  `safetensors:"encoder.relative_attention_bias"`
	Layers     []mpnetBlock `safetensors:"encoder.layer"`
}

type mpnetBlock struct {
	Query     layer.Dense  `safetensors:"attention.attn.q"`
	Key       layer.Dense  `safetensors:"attention.attn.k"`
	Value     layer.Dense  `safetensors:"attention.attn.v"`
	Mix       layer.Dense  `safetensors:"attention.attn.o"`
	MixNorm   nn.LayerNorm `safetensors:"attention.LayerNorm"`
	Up        layer.Dense  `safetensors:"intermediate.dense"`
	Down      layer.Dense  `safetensors:"output.dense"`
	FinalNorm nn.LayerNorm `safetensors:"output.LayerNorm"`
}

func (c *mpnetConfig) newEncoder() encoder {
	return &mpnetEncoder{
		Embeddings: c.newEmbeddings(c.Width),
		Bias:       layer.Embedding(entry.Of(c.Buckets), heads.Of(c.Heads)),
		Layers:     layer.Stack(c.Layers, func(i int) mpnetBlock { return mpnetBlock(c.newBlock(i)) }),
	}
}

func (e *mpnetEncoder) apply(p pass) tenon.Tensor {
	x := e.Embeddings.apply(p)
	buckets := bucketsOf(p.toRows(p.ids), mpnetReach, mpnetBucket)
	bias := e.Bias.Rows().Permute(heads, entry).Take(entry, buckets)
	for i, l := range e.Layers {
		p := p.inLayer(i)
		q, k, v := block(l).inRows(p, x)
		x = block(l).finish(p, p.needed(x), p.attendInRows(q, k, v, bias, 0))
	}
	return x
}

// mpnetBucket gives each direction half of the buckets. Of those, half are for one distance
// each, and the rest take two for each doubling.
func mpnetBucket(distance int) int {
	const half, exact = mpnetBuckets / 2, mpnetBuckets / 4
	if distance < 0 {
		return half + mpnetBucket(-distance)
	}
	if distance < exact {
		return distance
	}
	halfDoublings := bits.Len(uint(distance*distance/(exact*exact))) - 1
	return min(exact+halfDoublings, half-1)
}
