package llama

import (
	"cmp"
	"fmt"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
)

// config is config.json, or the like part of a GGUF file.
type config struct {
	Vocab     int     `json:"vocab_size"`
	Positions int     `json:"max_position_embeddings"`
	Layers    int     `json:"num_hidden_layers"`
	Heads     int     `json:"num_attention_heads"`
	Groups    int     `json:"num_key_value_heads"`
	HeadWidth int     `json:"head_dim"`
	Width     int     `json:"hidden_size"`
	Wide      int     `json:"intermediate_size"`
	Epsilon   float64 `json:"rms_norm_eps"`

	Tied          bool `json:"tie_word_embeddings"`
	AttentionBias bool `json:"attention_bias"`
	MLPBias       bool `json:"mlp_bias"`

	Rope ropeConfig `json:"-"`

	// The architecture decides these.
	mixBias, normsHeads bool
}

func readConfig(folder pretrained.Folder, architecture string) (*config, error) {
	// The values here are what transformers assumes for a field that is left out.
	c := struct {
		config
		ropeFields
		Activation    string   `json:"hidden_act"`
		SlidingWindow bool     `json:"use_sliding_window"`
		LayerTypes    []string `json:"layer_types"`
	}{config: config{Positions: 2048, Epsilon: 1e-6}, Activation: "silu"}
	if architecture != "llama" {
		c.Positions = 32768
	}
	if architecture == "qwen3" {
		c.HeadWidth = 128
	}
	err := folder.Config(&c)
	switch {
	case err != nil:
		return nil, err
	case c.Activation != "silu" && c.Activation != "swish":
		return nil, pretrained.Unsupported("hidden_act", c.Activation)
	case c.SlidingWindow:
		return nil, pretrained.Unsupported("setting", "use_sliding_window")
	}
	for _, kind := range c.LayerTypes {
		if kind != "full_attention" {
			return nil, pretrained.Unsupported("layer_types", kind)
		}
	}
	c.mixBias = c.AttentionBias && architecture != "qwen2"
	c.AttentionBias = c.AttentionBias || architecture == "qwen2"
	c.MLPBias = c.MLPBias && architecture == "llama"
	c.normsHeads = architecture == "qwen3"
	c.Rope, err = c.readRope()
	if err != nil {
		return nil, err
	}
	return &c.config, c.complete()
}

// complete works out the settings that are left out, and checks them all.
func (c *config) complete() error {
	c.Groups, c.HeadWidth = cmp.Or(c.Groups, c.Heads), cmp.Or(c.HeadWidth, c.Width/max(c.Heads, 1))
	c.Rope.Original = cmp.Or(c.Rope.Original, float64(c.Positions))
	err := cmp.Or(
		pretrained.CheckSizes(pretrained.MostLayers, map[string]int{
			"num_hidden_layers": c.Layers, "num_attention_heads": c.Heads,
		}),
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
			"vocab_size": c.Vocab, "max_position_embeddings": c.Positions, "num_key_value_heads": c.Groups,
			"hidden_size": c.Width, "intermediate_size": c.Wide, "head_dim": c.HeadWidth,
		}))
	switch {
	case err != nil:
		return err
	case c.Heads%c.Groups != 0:
		return fmt.Errorf("num_attention_heads %d is not a multiple of num_key_value_heads %d", c.Heads, c.Groups)
	case c.HeadWidth%2 != 0:
		return fmt.Errorf("head_dim is %d, and must be even", c.HeadWidth)
	case !(c.Epsilon >= 0):
		return fmt.Errorf("rms_norm_eps cannot be %v", c.Epsilon)
	}
	return c.Rope.check()
}

func (c *config) spec() lm.Spec {
	return lm.Spec{
		VocabSize: c.Vocab, ContextLength: c.Positions,
		Layers: c.Layers, Groups: c.Groups, HeadWidth: c.HeadWidth,
	}
}
