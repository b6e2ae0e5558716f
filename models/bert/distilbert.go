package bert

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

// distilConfig is DistilBERT: BERT without segments, and with its own names for everything.
// Sinusoidal positions need no code, since a checkpoint holds their table.
type distilConfig struct {
	config
	OwnLayers      int     `json:"n_layers"`
	OwnHeads       int     `json:"n_heads"`
	OwnWidth       int     `json:"dim"`
	OwnWide        int     `json:"hidden_dim"`
	OwnActivation  string  `json:"activation"`
	OwnDropout     float64 `json:"dropout"`
	OwnTextDropout float64 `json:"seq_classif_dropout"`
}

func distilDefaults() architecture {
	return &distilConfig{
		config:    bertDefaults("distilbert"),
		OwnLayers: 6, OwnHeads: 12, OwnWidth: 768, OwnWide: 3072,
		OwnActivation: "gelu", OwnDropout: 0.1, OwnTextDropout: 0.2,
	}
}

func (c *distilConfig) complete() error {
	c.Layers, c.Heads, c.Width, c.Wide = c.OwnLayers, c.OwnHeads, c.OwnWidth, c.OwnWide
	c.Activation, c.Dropout = c.OwnActivation, c.OwnDropout
	c.Segments, c.Epsilon = 0, 1e-12 // whatever the file says
	return nil
}

type distilEncoder struct {
	Embeddings embeddings    `safetensors:"embeddings"`
	Layers     []distilBlock `safetensors:"transformer.layer"`
}

type distilBlock struct {
	Query     layer.Dense  `safetensors:"attention.q_lin"`
	Key       layer.Dense  `safetensors:"attention.k_lin"`
	Value     layer.Dense  `safetensors:"attention.v_lin"`
	Mix       layer.Dense  `safetensors:"attention.out_lin"`
	MixNorm   nn.LayerNorm `safetensors:"sa_layer_norm"`
	Up        layer.Dense  `safetensors:"ffn.lin1"`
	Down      layer.Dense  `safetensors:"ffn.lin2"`
	FinalNorm nn.LayerNorm `safetensors:"output_layer_norm"`
}

func (c *distilConfig) newEncoder() encoder {
	layers := layer.Stack(c.Layers, func(i int) distilBlock { return distilBlock(c.newBlock(i)) })
	return &distilEncoder{c.newEmbeddings(c.Width), layers}
}

func (e *distilEncoder) apply(p pass) tenon.Tensor {
	x := e.Embeddings.apply(p)
	for i, l := range e.Layers {
		x = block(l).apply(p.inLayer(i), x)
	}
	return x
}

type distilHead struct {
	Dense   layer.Dense `safetensors:"pre_classifier"`
	Out     layer.Dense `safetensors:"classifier"`
	dropout float64
}

func (c *distilConfig) newTextHead() head {
	return &distilHead{c.square(true), c.classifier(c.Labels), c.OwnTextDropout}
}

func (h *distilHead) apply(p pass, x tenon.Tensor) tenon.Tensor {
	return h.Out.Apply(p.dropoutAt(h.dropout, h.Dense.Apply(x).Relu()))
}
