package bert

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// electraConfig is ELECTRA: BERT whose embeddings may be narrower than its layers.
type electraConfig struct {
	config
	EmbeddingWidth int `json:"embedding_size"`
}

func electraDefaults() architecture {
	c := &electraConfig{bertDefaults("electra"), 128}
	c.Heads, c.Width, c.Wide = 4, 256, 1024
	return c
}

func (c *electraConfig) complete() error {
	return pretrained.CheckSizes(pretrained.LargestSize, map[string]int{"embedding_size": c.EmbeddingWidth})
}

type electraEncoder struct {
	Embeddings embeddings   `safetensors:"embeddings"`
	Widen      *layer.Dense `safetensors:"embeddings_project"`
	Layers     []block      `safetensors:"encoder.layer"`
}

func (c *electraConfig) newEncoder() encoder {
	e := &electraEncoder{Embeddings: c.newEmbeddings(c.EmbeddingWidth), Layers: layer.Stack(c.Layers, c.newBlock)}
	if c.EmbeddingWidth != c.Width {
		e.Widen = new(layer.Linear(D.Of(c.EmbeddingWidth), D.Of(c.Width), true))
	}
	return e
}

func (e *electraEncoder) apply(p pass) tenon.Tensor {
	x := e.Embeddings.apply(p)
	if e.Widen != nil {
		x = e.Widen.Apply(x)
	}
	return transform(p, x, e.Layers)
}

func (c *electraConfig) newTextHead() head { return (*robertaHead)(c.newPooledHead(tenon.Tensor.Gelu)) }
