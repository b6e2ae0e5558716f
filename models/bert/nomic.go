package bert

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/nn"
)

// nomicConfig is Nomic BERT: BERT with rotary positions and a gated MLP. Published models have the fields of
// Nomic's own code, which are these. transformers saves those of [config], and Rope.
type nomicConfig struct {
	config
	OwnLayers     int      `json:"n_layer"`
	OwnHeads      int      `json:"n_head"`
	OwnWidth      int      `json:"n_embd"`
	OwnWide       int      `json:"n_inner"`
	OwnPositions  int      `json:"n_positions"`
	OwnActivation string   `json:"activation_function"`
	OwnEpsilon    float64  `json:"layer_norm_epsilon"`
	OwnDropout    *float64 `json:"resid_pdrop"`
	HeadWidth     int      `json:"head_dim"`

	AttentionBias bool `json:"qkv_proj_bias"`
	UpBias        bool `json:"mlp_fc1_bias"`
	DownBias      bool `json:"mlp_fc2_bias"`

	Rope        ropeParameters `json:"rope_parameters"`
	Base        float64        `json:"rotary_emb_base"`
	Fraction    float64        `json:"rotary_emb_fraction"`
	Interleaved bool           `json:"rotary_emb_interleaved"`
	Stretch     float64        `json:"rotary_scaling_factor"`
	Trained     int            `json:"max_trained_positions"`

	// None of these is followed.
	Decay     float64 `json:"rotary_emb_scale_base"`
	Experts   int     `json:"moe_every_n_layers"`
	PreNorm   bool    `json:"prenorm"`
	Causal    bool    `json:"causal"`
	RMSNorm   bool    `json:"use_rms_norm"`
	Parallel  bool    `json:"parallel_block"`
	ByLayer   bool    `json:"scale_attn_by_inverse_layer_idx"`
	KeyGroups int     `json:"num_heads_kv"`
}

func nomicDefaults() architecture {
	c := &nomicConfig{config: bertDefaults("nomic_bert"), Base: 1000, Fraction: 1, Trained: 2048}
	c.Vocab, c.Positions, c.Activation, c.Dropout = 30528, 2048, "silu", 0
	return c
}

// nomicGates gives the activation of each gated MLP.
var nomicGates = map[string]string{"swiglu": "silu", "geglu": "gelu"}

func (c *nomicConfig) complete() error {
	c.Layers, c.Heads = cmp.Or(c.OwnLayers, c.Layers), cmp.Or(c.OwnHeads, c.Heads)
	c.Width, c.Wide = cmp.Or(c.OwnWidth, c.Width), cmp.Or(c.OwnWide, c.Wide)
	c.Positions, c.Epsilon = cmp.Or(c.OwnPositions, c.Positions), cmp.Or(c.OwnEpsilon, c.Epsilon)
	c.Dropout, c.Rope.Base = *cmp.Or(c.OwnDropout, &c.Dropout), cmp.Or(c.Rope.Base, c.Base)
	if c.OwnActivation != "" {
		c.Activation = nomicGates[c.OwnActivation]
	}
	if c.Activation == "" {
		return pretrained.Unsupported("activation_function", c.OwnActivation)
	}
	// Dynamic scaling changes nothing up to the trained length. Beyond it a vector would depend on its batch.
	if c.Rope.Type == "dynamic" {
		c.Rope.Type, c.Stretch = "", cmp.Or(c.Stretch, 1)
	}
	if c.Stretch != 0 {
		c.Positions = min(c.Positions, c.Trained)
	}
	refused := map[string]bool{
		"rotary_emb_scale_base": c.Decay != 0, "rotary_emb_fraction": c.Fraction != 1,
		"moe_every_n_layers": c.Experts > 0,
		"prenorm":            c.PreNorm, "causal": c.Causal, "use_rms_norm": c.RMSNorm, "parallel_block": c.Parallel,
		"scale_attn_by_inverse_layer_idx": c.ByLayer,
		"num_heads_kv":                    c.KeyGroups != 0 && c.KeyGroups != c.Heads,
		"head_dim":                        c.HeadWidth != 0 && c.HeadWidth*c.Heads != c.Width,
	}
	for _, setting := range slices.Sorted(maps.Keys(refused)) {
		if refused[setting] {
			return pretrained.Unsupported("setting", setting)
		}
	}
	if c.Rope.Base == 0 {
		return errors.New("rotary_emb_base is 0")
	}
	return c.Rope.check()
}

type nomicEncoder struct {
	Words    layer.Table  `safetensors:"embeddings.word_embeddings"`
	Segments layer.Table  `safetensors:"embeddings.token_type_embeddings"`
	Norm     nn.LayerNorm `safetensors:"emb_ln"`
	Layers   []nomicBlock `safetensors:"encoder.layers"`

	config *nomicConfig
}

type nomicBlock struct {
	Fused     layer.Dense  `safetensors:"attn.Wqkv"`
	Mix       layer.Dense  `safetensors:"attn.out_proj"`
	MixNorm   nn.LayerNorm `safetensors:"norm1"`
	Up        layer.Dense  `safetensors:"mlp.fc11"`
	Gate      layer.Dense  `safetensors:"mlp.fc12"`
	Down      layer.Dense  `safetensors:"mlp.fc2"`
	FinalNorm nn.LayerNorm `safetensors:"norm2"`
}

func (c *nomicConfig) newEncoder() encoder {
	layers := layer.Stack(c.Layers, func(int) nomicBlock {
		return nomicBlock{
			Fused: layer.Linear(D.Of(c.Width), D.Of(3*c.Width), c.AttentionBias),
			Mix:   c.square(c.AttentionBias), MixNorm: c.norm(),
			Up: c.up(c.UpBias), Gate: c.up(c.UpBias), Down: c.down(c.DownBias), FinalNorm: c.norm(),
		}
	})
	return &nomicEncoder{table(c.Vocab, c.Width), table(c.Segments, c.Width), c.norm(), layers, c}
}

func (e *nomicEncoder) apply(p pass) tenon.Tensor {
	c := e.config
	x := embeddings{Words: e.Words, Segments: e.Segments, Norm: e.Norm}.apply(p)
	rope := tenon.RopeOptions{Base: c.Rope.Base, Interleaved: c.Interleaved}
	for i, l := range e.Layers {
		p := p.inLayer(i)
		seen := p.attendRotated(l.Fused.Apply(x), rope, 0)
		x = l.MixNorm.Apply(p.needed(x).Add(p.dropout(l.Mix.Apply(seen))))
		hidden := p.activate(l.Gate.Apply(x)).Mul(l.Up.Apply(x))
		x = l.FinalNorm.Apply(x.Add(p.dropout(l.Down.Apply(hidden))))
	}
	return x
}
