package decoder

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// Config is the part of config.json, or of a GGUF file's metadata, that the architectures share.
type Config struct {
	Vocab      int     `json:"vocab_size"`
	Positions  int     `json:"max_position_embeddings"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Groups     int     `json:"num_key_value_heads"`
	HeadWidth  int     `json:"head_dim"`
	Width      int     `json:"hidden_size"`
	Wide       int     `json:"intermediate_size"`
	Epsilon    float64 `json:"rms_norm_eps"`
	Activation string  `json:"hidden_act"`

	Tied          bool `json:"tie_word_embeddings"`
	AttentionBias bool `json:"attention_bias"`
	MLPBias       bool `json:"mlp_bias"`
	Causal        bool `json:"is_causal"`

	Window     nullable[int] `json:"sliding_window"`
	LayerTypes []string      `json:"layer_types"`
	ropeFields

	rope   ropeConfig
	layers []layerConfig

	// The architecture decides these. A scale of 0 is the usual one.
	mixBias, normsHeads, turnsPart bool
	normOffset                     float64 // added to the weights of norms
	wordScale, scoreScale          float64
	residualScale, logitDivisor    float64
	scoreCap, logitCap             float64
	renames                        []string // pairs of a part of a stored name, and what the tags call it
	moduleRenames                  []string // the same for the names in transformers, whatever the file
	multimodal, fusesProjections   bool     // in transformers

	// The checkpoint decides these.
	gguf bool
	has  func(name string) bool // nil if the weights are not open
}

// nullable is a setting for which null means 0, and not the default.
type nullable[T any] struct{ value T }

func (n *nullable[T]) UnmarshalJSON(text []byte) error {
	*n = nullable[T]{}
	return json.Unmarshal(text, &n.value)
}

// The values of layer_types.
const (
	fullAttention    = "full_attention"
	slidingAttention = "sliding_attention"
	linearAttention  = "linear_attention"
	convolution      = "conv"
)

// layerConfig holds the settings that can differ between layers.
type layerConfig struct {
	kind                            string
	groups, headWidth, wide, window int
	rope                            *ropeConfig // nil for a layer that has no positions
	source                          int         // the layer whose keys and values it reads, usually itself
	keysAreValues                   bool
}

func (c *Config) common() *Config { return c }

// stores reports whether a layer of a GGUF file has a tensor.
func (c *Config) stores(i int, name string) bool {
	return c.gguf && c.has(fmt.Sprintf("blk.%d.%s", i, name))
}

// layOut checks the sizes, and gives each layer the usual settings. A layer's kind comes from layer_types,
// or else from kindOf. Besides full attention, only the other kind is allowed.
func (c *Config) layOut(other string, kindOf func(i int) string) error {
	c.Groups, c.HeadWidth = cmp.Or(c.Groups, c.Heads), cmp.Or(c.HeadWidth, c.Width/max(c.Heads, 1))
	err := cmp.Or(
		pretrained.CheckSizes(pretrained.MostLayers, map[string]int{
			"num_hidden_layers": c.Layers, "num_attention_heads": c.Heads,
		}),
		checkSizes(map[string]int{
			"vocab_size": c.Vocab, "max_position_embeddings": c.Positions, "hidden_size": c.Width,
		}))
	if err != nil {
		return err
	}
	for _, kind := range c.LayerTypes {
		if kind != fullAttention && kind != other {
			return pretrained.Unsupported("layer_types", kind)
		}
	}
	if c.LayerTypes != nil && len(c.LayerTypes) != c.Layers {
		return fmt.Errorf("layer_types lists %d layers, not %d", len(c.LayerTypes), c.Layers)
	}
	c.layers = layer.Stack(c.Layers, func(i int) layerConfig {
		l := layerConfig{
			kind: kindOf(i), groups: c.Groups, headWidth: c.HeadWidth, wide: c.Wide, rope: &c.rope, source: i,
		}
		if c.LayerTypes != nil {
			l.kind = c.LayerTypes[i]
		}
		if l.kind == slidingAttention {
			l.window = c.Window.value
		}
		return l
	})
	return nil
}

// layOutAlike is layOut for an architecture whose layers all have the window, if there is one.
func (c *Config) layOutAlike() error {
	return c.layOut(fullAttention, func(int) string { return fullIf(c.Window.value == 0, slidingAttention) })
}

// layOutEvery is layOut for an architecture in which the last of every so many layers has full attention.
func (c *Config) layOutEvery(setting string, period int, other string) error {
	if err := checkSizes(map[string]int{setting: period}); err != nil {
		return err
	}
	return c.layOut(other, func(i int) string { return fullIf((i+1)%period == 0, other) })
}

func fullIf(full bool, otherwise string) string {
	if full {
		return fullAttention
	}
	return otherwise
}

func checkSizes(sizes map[string]int) error {
	return pretrained.CheckSizes(pretrained.LargestSize, sizes)
}

// check is for a config that its architecture has completed.
func (c *Config) check() error {
	switch {
	case layer.Activations[c.Activation] == nil:
		return pretrained.Unsupported("hidden_act", c.Activation)
	case !(c.Epsilon >= 0):
		return fmt.Errorf("rms_norm_eps cannot be %v", c.Epsilon)
	case !(min(c.scoreCap, c.logitCap) >= 0):
		return fmt.Errorf("a logit softcapping cannot be %v", min(c.scoreCap, c.logitCap))
	}
	for _, l := range c.layers {
		if err := c.checkLayer(l); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkLayer(l layerConfig) error {
	sizes := map[string]int{"num_key_value_heads": l.groups, "head_dim": l.headWidth, "intermediate_size": l.wide}
	if l.kind == slidingAttention {
		sizes["sliding_window"] = l.window
	}
	switch err := checkSizes(sizes); {
	case err != nil:
		return err
	case c.Heads%l.groups != 0:
		return fmt.Errorf("num_attention_heads %d is not a multiple of num_key_value_heads %d", c.Heads, l.groups)
	case l.headWidth%2 != 0:
		return fmt.Errorf("head_dim is %d, and must be even", l.headWidth)
	case l.rope == nil:
		return nil
	case l.rope.Turned != 1 && !c.turnsPart:
		return pretrained.Unsupported("setting", "partial_rotary_factor")
	}
	l.rope.complete(c.Positions)
	return l.rope.check(l.headWidth)
}

// ContextLength returns the most tokens in a sequence, which rope scaling may extend.
func (c *Config) ContextLength() int { return c.rope.extend(c.Positions) }
