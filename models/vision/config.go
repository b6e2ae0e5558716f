package vision

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// transformerConfig is the part of a config that describes a stack of blocks.
type transformerConfig struct {
	Width      int     `json:"hidden_size"`
	Wide       int     `json:"intermediate_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Activation string  `json:"hidden_act"`
	Epsilon    float64 `json:"layer_norm_eps"`
	Bias       bool    `json:"qkv_bias"`
}

// baseSized returns the defaults of all the image transformers, which differ only in these two.
func baseSized(activation string, epsilon float64) transformerConfig {
	return transformerConfig{
		Width: 768, Wide: 3072, Layers: 12, Heads: 12, Activation: activation, Epsilon: epsilon, Bias: true,
	}
}

func (c transformerConfig) check() error {
	err := cmp.Or(
		pretrained.CheckSizes(pretrained.MostLayers, map[string]int{"num_hidden_layers": c.Layers}),
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
			"hidden_size": c.Width, "intermediate_size": c.Wide, "num_attention_heads": c.Heads,
		}))
	switch {
	case err != nil:
		return err
	case layer.Activations[c.Activation] == nil:
		return pretrained.Unsupported("hidden_act", c.Activation)
	case c.Width%c.Heads != 0:
		return fmt.Errorf("hidden_size %d is not a multiple of num_attention_heads %d", c.Width, c.Heads)
	case c.Epsilon < 0:
		return fmt.Errorf("layer_norm_eps cannot be %v", c.Epsilon)
	}
	return nil
}

// sides is a height and a width, which a config may give as one number.
type sides [2]int

func (s *sides) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &s[0]) == nil {
		s[1] = s[0]
		return nil
	}
	return json.Unmarshal(data, (*[2]int)(s))
}

// imageConfig describes a transformer over the patches of an image.
type imageConfig struct {
	transformerConfig
	Image    sides `json:"image_size"`
	Patch    sides `json:"patch_size"`
	Channels int   `json:"num_channels"`
}

func newImageConfig(activation string, epsilon float64, patch int) imageConfig {
	return imageConfig{baseSized(activation, epsilon), sides{224, 224}, sides{patch, patch}, 3}
}

const largestImage = 1 << 14

func (c imageConfig) check() error {
	if c.Channels != 3 {
		return pretrained.Unsupported("num_channels", fmt.Sprint(c.Channels))
	}
	err := c.transformerConfig.check()
	for i := range c.Image {
		err = cmp.Or(err,
			pretrained.CheckSizes(largestImage, map[string]int{"image_size": c.Image[i]}),
			pretrained.CheckSizes(c.Image[i], map[string]int{"patch_size": c.Patch[i]}))
	}
	return err
}

// checkFor also refuses pixels of any size but the one that the positions were learnt for.
func (c imageConfig) checkFor(from source) error {
	if err := c.check(); err != nil {
		return err
	}
	if c.Image != (sides{from.height, from.width}) {
		return fmt.Errorf("the preprocessor gives %d by %d pixels, but image_size is %d by %d",
			from.width, from.height, c.Image[1], c.Image[0])
	}
	return nil
}

func (c imageConfig) patches() int { return (c.Image[0] / c.Patch[0]) * (c.Image[1] / c.Patch[1]) }

// textConfig describes the text side of CLIP or SigLIP.
type textConfig struct {
	transformerConfig
	Vocab     int `json:"vocab_size"`
	Positions int `json:"max_position_embeddings"`
	End       int `json:"eos_token_id"`
}

func (c textConfig) check() error {
	return cmp.Or(c.transformerConfig.check(), pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
		"vocab_size": c.Vocab, "max_position_embeddings": c.Positions,
	}))
}

// readTowers reads the config of a model with two sides, or of its image side alone.
func readTowers(from source, image *imageConfig, text *textConfig) error {
	if from.kind.Type != "clip" && from.kind.Type != "siglip" {
		return cmp.Or(from.Config(image), image.checkFor(from))
	}
	type towers struct {
		Image *imageConfig `json:"vision_config"`
		Text  *textConfig  `json:"text_config"`
	}
	// The oldest configs have these too, and transformers prefers them.
	type oldTowers struct {
		Image *imageConfig `json:"vision_config_dict"`
		Text  *textConfig  `json:"text_config_dict"`
	}
	return cmp.Or(from.Config(&towers{image, text}), from.Config(&oldTowers{image, text}),
		image.checkFor(from), text.check())
}
