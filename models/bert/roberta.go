package bert

import (
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
)

// robertaConfig also serves XLM-R and CamemBERT. They are BERT with other positions, and another head.
type robertaConfig struct {
	config
	Padding int `json:"pad_token_id"`
}

func robertaDefaults() architecture { return &robertaConfig{bertDefaults("roberta"), 1} }

func (c *robertaConfig) complete() error {
	if c.Padding < 0 || c.Padding >= c.Positions {
		return fmt.Errorf("pad_token_id is %d, and must be below max_position_embeddings", c.Padding)
	}
	c.firstPosition = c.Padding + 1
	return nil
}

// robertaPositions counts a text's tokens from after the padding token's id. That token has its id as
// its position and is not counted, even where a text spells it out.
func robertaPositions(p pass) tenon.Tensor {
	padding := float64(p.firstPosition - 1)
	counted := p.ids.NotEqualScalar(padding).Cast(tenon.I32)
	count := counted.CumSum(Seq)
	if p.packed != nil {
		starts := countAlong(p.ids).Sub(p.packed.Positions)
		count = count.Sub(takeTokens(count.Sub(counted), starts))
	}
	return count.Mul(counted).AddScalar(padding)
}

type robertaHead struct {
	Dense    layer.Dense `safetensors:"classifier.dense"`
	Out      layer.Dense `safetensors:"classifier.out_proj"`
	activate activation
}

func (c *robertaConfig) newTextHead() head { return (*robertaHead)(c.newPooledHead(tenon.Tensor.Tanh)) }

func (h *robertaHead) apply(p pass, x tenon.Tensor) tenon.Tensor {
	return (*pooledHead)(h).apply(p, p.headDropout(x))
}
