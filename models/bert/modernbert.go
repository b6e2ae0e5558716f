package bert

import (
	"cmp"
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/nn"
)

// modernConfig is ModernBERT. It has rotary positions and a gated MLP, normalises before each residual,
// and in most layers attends within a window.
type modernConfig struct {
	config
	OwnActivation string  `json:"hidden_activation"`
	OwnEpsilon    float64 `json:"norm_eps"`
	NormBias      bool    `json:"norm_bias"`
	AttentionBias bool    `json:"attention_bias"`
	MLPBias       bool    `json:"mlp_bias"`

	EmbeddingDropout float64 `json:"embedding_dropout"`
	AttentionDropout float64 `json:"attention_dropout"`
	MLPDropout       float64 `json:"mlp_dropout"`

	Window      int      `json:"local_attention"`
	GlobalEvery int      `json:"global_attn_every_n_layers"`
	LayerTypes  []string `json:"layer_types"`

	GlobalBase float64        `json:"global_rope_theta"`
	LocalBase  float64        `json:"local_rope_theta"`
	Scaling    ropeParameters `json:"rope_scaling"`
	Rope       struct {
		Global ropeParameters `json:"full_attention"`
		Local  ropeParameters `json:"sliding_attention"`
	} `json:"rope_parameters"`

	HeadPooling    string `json:"classifier_pooling"`
	HeadActivation string `json:"classifier_activation"`
	HeadBias       bool   `json:"classifier_bias"`
}

func modernDefaults() architecture {
	c := &modernConfig{
		config: bertDefaults("model"), OwnActivation: "gelu", OwnEpsilon: 1e-5,
		Window: 128, GlobalEvery: 3, GlobalBase: 160000, LocalBase: 10000, HeadPooling: "cls", HeadActivation: "gelu",
	}
	c.Vocab, c.Positions, c.Layers, c.Wide = 50368, 8192, 22, 1152
	return c
}

func (c *modernConfig) complete() error {
	c.Activation, c.Epsilon, c.Segments, c.Dropout = c.OwnActivation, c.OwnEpsilon, 0, 0
	c.PositionType = "absolute" // some files have the field, which means nothing here
	c.Rope.Global.Base = cmp.Or(c.Rope.Global.Base, c.GlobalBase)
	c.Rope.Local.Base = cmp.Or(c.Rope.Local.Base, c.LocalBase)
	c.headTakesMean = c.HeadPooling == "mean"
	if c.HeadPooling != "cls" && !c.headTakesMean {
		return pretrained.Unsupported("classifier_pooling", c.HeadPooling)
	}
	if c.LayerTypes != nil && len(c.LayerTypes) != c.Layers {
		return fmt.Errorf("layer_types lists %d layers, not %d", len(c.LayerTypes), c.Layers)
	}
	for _, kind := range c.LayerTypes {
		if kind != "full_attention" && kind != "sliding_attention" {
			return pretrained.Unsupported("layer_types", kind)
		}
	}
	return cmp.Or(
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
			"local_attention": c.Window, "global_attn_every_n_layers": c.GlobalEvery,
		}),
		checkActivation("hidden_activation", c.Activation), checkActivation("classifier_activation", c.HeadActivation),
		c.Scaling.check(), c.Rope.Global.check(), c.Rope.Local.check())
}

type modernEncoder struct {
	Words     layer.Table   `safetensors:"embeddings.tok_embeddings"`
	Norm      nn.LayerNorm  `safetensors:"embeddings.norm"`
	Layers    []modernBlock `safetensors:"layers"`
	FinalNorm nn.LayerNorm  `safetensors:"final_norm"`

	config *modernConfig
}

type modernBlock struct {
	Norm    *nn.LayerNorm `safetensors:"attn_norm"` // nil in the first layer
	Fused   layer.Dense   `safetensors:"attn.Wqkv"`
	Mix     layer.Dense   `safetensors:"attn.Wo"`
	MLPNorm nn.LayerNorm  `safetensors:"mlp_norm"`
	Up      layer.Dense   `safetensors:"mlp.Wi"`
	Down    layer.Dense   `safetensors:"mlp.Wo"`

	window int // 0 for a global layer
	rope   tenon.RopeOptions
}

func (c *modernConfig) norm() nn.LayerNorm {
	return layer.LayerNorm(D.Of(c.Width), c.Epsilon, c.NormBias)
}

func (c *modernConfig) newEncoder() encoder {
	return &modernEncoder{table(c.Vocab, c.Width), c.norm(), layer.Stack(c.Layers, c.newLayer), c.norm(), c}
}

func (c *modernConfig) newLayer(i int) modernBlock {
	l := modernBlock{
		Fused: layer.Linear(D.Of(c.Width), D.Of(3*c.Width), c.AttentionBias), Mix: c.square(c.AttentionBias),
		MLPNorm: c.norm(), Up: layer.Linear(D.Of(c.Width), wide.Of(2*c.Wide), c.MLPBias), Down: c.down(c.MLPBias),
		rope: tenon.RopeOptions{Base: c.Rope.Global.Base},
	}
	if i > 0 {
		l.Norm = new(c.norm())
	}
	local := i%c.GlobalEvery != 0
	if c.LayerTypes != nil {
		local = c.LayerTypes[i] == "sliding_attention"
	}
	if local {
		l.window, l.rope.Base = c.Window/2+1, c.Rope.Local.Base
	}
	return l
}

func (e *modernEncoder) apply(p pass) tenon.Tensor {
	x := p.dropoutAt(e.config.EmbeddingDropout, e.Norm.Apply(layer.Lookup(e.Words, p.ids)))
	for i, l := range e.Layers {
		x = l.apply(e.config, p.inLayer(i), x)
	}
	return e.FinalNorm.Apply(x)
}

func (l modernBlock) apply(c *modernConfig, p pass, x tenon.Tensor) tenon.Tensor {
	normal := x
	if l.Norm != nil {
		normal = l.Norm.Apply(x)
	}
	seen := p.attendRotated(l.Fused.Apply(normal), l.rope, l.window)
	x = p.needed(x).Add(p.dropoutAt(c.AttentionDropout, l.Mix.Apply(seen)))

	both := l.Up.Apply(l.MLPNorm.Apply(x))
	hidden := p.activate(both.Slice(wide, 0, c.Wide)).Mul(both.Slice(wide, c.Wide, 2*c.Wide))
	return x.Add(l.Down.Apply(p.dropoutAt(c.MLPDropout, hidden)))
}

// modernHead serves every task.
type modernHead struct {
	Dense    layer.Dense  `safetensors:"head.dense"`
	Norm     nn.LayerNorm `safetensors:"head.norm"`
	Out      layer.Dense  `safetensors:"classifier"`
	activate activation
}

func (c *modernConfig) newTextHead() head { return c.newTokenHead(false) }

func (c *modernConfig) newTokenHead(spans bool) head {
	classes := c.Labels
	if spans {
		classes = spanEnds
	}
	return &modernHead{c.square(c.HeadBias), c.norm(), c.classifier(classes), layer.Activations[c.HeadActivation]}
}

func (h *modernHead) apply(p pass, x tenon.Tensor) tenon.Tensor {
	return h.Out.Apply(p.headDropout(h.Norm.Apply(h.activate(h.Dense.Apply(x)))))
}
