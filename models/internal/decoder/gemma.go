package decoder

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
)

// gemmaConfig is Gemma 2 and 3. They normalise after each part of a layer too, and most layers have a window.
// Gemma 3 also normalises each head, and its layers with a window have positions of their own.
type gemmaConfig struct {
	Config
	OwnActivation string            `json:"hidden_activation"`
	ScoreDivisor  float64           `json:"query_pre_attn_scalar"` // squared
	ScoreCap      nullable[float64] `json:"attn_logit_softcapping"`
	LogitCap      nullable[float64] `json:"final_logit_softcapping"`
	FullEvery     int               `json:"sliding_window_pattern"`
	LocalBase     float64           `json:"rope_local_base_freq"`
	Bidirectional any               `json:"use_bidirectional_attention"` // a bool, or in Gemma 4 a text

	localRope ropeConfig
	// largestLayers tells the 27B model, whose scale of scores a GGUF file does not record.
	largestLayers int
}

func gemmaDefaults(positions int) gemmaConfig {
	c := gemmaConfig{Config: defaults(positions), ScoreDivisor: 256, LocalBase: 10000, localRope: defaultRope}
	c.Layers, c.Heads, c.Groups, c.HeadWidth, c.Width, c.Wide = 26, 8, 4, 256, 2304, 9216
	c.Window.value, c.Tied, c.normOffset = 4096, true, 1
	return c
}

func gemma2Defaults() architecture {
	c := gemmaDefaults(8192)
	c.Vocab, c.FullEvery, c.ScoreCap.value, c.LogitCap.value, c.largestLayers = 256000, 2, 50, 30, 46
	return &c
}

func gemma3Defaults() architecture {
	c := gemmaDefaults(131072)
	c.Vocab, c.FullEvery, c.rope.Base, c.byKind, c.normsHeads, c.largestLayers = 262208, 6, 1e6, true, true, 62
	return &c
}

func (c *gemmaConfig) readGGUF(m *Metadata) {
	c.ScoreCap.value = m.number("attn_logit_softcapping", c.ScoreCap.value)
	c.LogitCap.value = m.number("final_logit_softcapping", c.LogitCap.value)
	if c.byKind {
		c.LocalBase, c.Window.value = m.number("rope.freq_base_swa", c.LocalBase), 0
	}
	c.Window.value = m.whole("attention.sliding_window", c.Window.value)
	const pattern = "attention.sliding_window_pattern"
	if m.isList(pattern) {
		c.LayerTypes = kindsOf(m.perLayer(pattern, c.Layers), slidingAttention)
	} else {
		c.FullEvery = m.whole(pattern, c.FullEvery)
	}
	if c.Window.value == 0 {
		c.FullEvery, c.LayerTypes = 1, nil
	}
	c.ScoreDivisor = float64(c.HeadWidth)
	if c.Layers == c.largestLayers {
		c.ScoreDivisor = float64(c.Width / max(c.Heads, 1))
	}
}

func (c *gemmaConfig) complete() error {
	c.Activation, c.mixBias, c.MLPBias = cmp.Or(c.OwnActivation, "gelu_pytorch_tanh"), c.AttentionBias, false
	c.wordScale, c.scoreScale = math.Sqrt(float64(c.Width)), 1/math.Sqrt(c.ScoreDivisor)
	c.scoreCap, c.logitCap = c.ScoreCap.value, c.LogitCap.value
	switch {
	case layer.Activations[c.Activation] == nil:
		return pretrained.Unsupported("hidden_activation", c.Activation)
	case !(c.ScoreDivisor > 0):
		return fmt.Errorf("query_pre_attn_scalar is %v, and must be positive", c.ScoreDivisor)
	case c.byKind && c.scoreCap != 0: // transformers ignores it, and llama.cpp refuses it
		return pretrained.Unsupported("setting", "attn_logit_softcapping")
	}
	if c.Bidirectional == true || c.Bidirectional == "all" {
		c.Causal, c.Window.value = false, c.Window.value/2+1 // which then reaches both ways
	}
	if err := c.layOutEvery("sliding_window_pattern", c.FullEvery, slidingAttention); err != nil || !c.byKind {
		return err
	}
	for i, l := range c.layers {
		if l.kind == slidingAttention {
			c.layers[i].rope = &c.localRope
		}
	}
	c.localRope.Base = c.LocalBase
	return c.readRope(&c.localRope, slidingAttention)
}

type gemmaBlock struct {
	AttentionNorm norm `safetensors:"input_layernorm" gguf:"attn_norm"`
	Attention     *attention
	SeenNorm      norm `safetensors:"post_attention_layernorm" gguf:"post_attention_norm"`
	MLPNorm       norm `safetensors:"pre_feedforward_layernorm" gguf:"ffn_norm"`
	MLP           *mlp
	ResultNorm    norm `safetensors:"post_feedforward_layernorm" gguf:"post_ffw_norm"`
}

func (c *gemmaConfig) newGemmaBlock(i int) gemmaBlock {
	n := c.norm(d.Of(c.Width))
	return gemmaBlock{n, c.newAttention(i), n, n, c.newMLP(c.layers[i].wide), n}
}

func (c *gemmaConfig) newBlock(i int) block { return new(c.newGemmaBlock(i)) }

func (b *gemmaBlock) cache() lm.LayerCache { return b.Attention.cache() }

func (b *gemmaBlock) attend(p Pass, x tenon.Tensor) tenon.Tensor {
	return x.Add(b.SeenNorm.apply(b.Attention.apply(p, b.AttentionNorm.apply(x))))
}

func (b *gemmaBlock) apply(p Pass, x tenon.Tensor) tenon.Tensor {
	x = b.attend(p, x)
	return x.Add(b.ResultNorm.apply(b.MLP.apply(b.MLPNorm.apply(x))))
}
