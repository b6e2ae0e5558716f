package bert

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// config is config.json.
type config struct {
	CustomCode struct {
		Model string `json:"AutoModel"`
	} `json:"auto_map"`
	PositionType string `json:"position_embedding_type"`
	IsDecoder    bool   `json:"is_decoder"`

	Vocab      int     `json:"vocab_size"`
	Positions  int     `json:"max_position_embeddings"`
	Segments   int     `json:"type_vocab_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Width      int     `json:"hidden_size"`
	Wide       int     `json:"intermediate_size"`
	Activation string  `json:"hidden_act"`
	Epsilon    float64 `json:"layer_norm_eps"`
	Dropout    float64 `json:"hidden_dropout_prob"`
}

// defaultConfig holds what transformers assumes for a field that is left out.
var defaultConfig = config{
	PositionType: "absolute", Vocab: 30522, Positions: 512, Segments: 2,
	Layers: 12, Heads: 12, Width: 768, Wide: 3072, Activation: "gelu", Epsilon: 1e-12, Dropout: 0.1,
}

type activation func(tenon.Tensor) tenon.Tensor

func readConfig(from source) (*config, error) {
	// The architecture comes first: another one may give these fields other types.
	var kind struct {
		ModelType     string   `json:"model_type"`
		Architectures []string `json:"architectures"`
	}
	if err := from.json("config.json", &kind); err != nil {
		return nil, err
	}
	if kind.ModelType == "" && len(kind.Architectures) > 0 {
		kind.ModelType = kind.Architectures[0]
		if strings.HasPrefix(kind.ModelType, "Bert") {
			kind.ModelType = "bert"
		}
	}
	switch kind.ModelType {
	case "":
		return nil, errors.New("config.json has no model_type")
	case "bert":
	default:
		err := pretrained.Unsupported("architecture", kind.ModelType)
		return nil, fmt.Errorf("config.json: %w; only BERT models can be loaded", err)
	}
	c := defaultConfig
	if err := from.json("config.json", &c); err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("config.json: %w", err)
	}
	return &c, nil
}

func (c *config) check() error {
	switch {
	case c.PositionType != "absolute":
		return pretrained.Unsupported("position_embedding_type", c.PositionType)
	case c.CustomCode.Model != "":
		return pretrained.Unsupported("custom architecture", c.CustomCode.Model)
	case c.IsDecoder:
		return pretrained.Unsupported("setting", "is_decoder")
	case layer.Activations[c.Activation] == nil:
		return pretrained.Unsupported("hidden_act", c.Activation)
	case min(c.Vocab, c.Positions, c.Segments, c.Heads, c.Width, c.Wide) < 1 || c.Epsilon < 0:
		return errors.New("the sizes, num_attention_heads and layer_norm_eps must be positive")
	case c.Layers < 1 || c.Layers > pretrained.MostLayers:
		return fmt.Errorf("num_hidden_layers is %d, not from 1 to %d", c.Layers, pretrained.MostLayers)
	case c.Width%c.Heads != 0:
		return fmt.Errorf("hidden_size %d is not a multiple of num_attention_heads %d", c.Width, c.Heads)
	}
	return nil
}

func (c *config) sizes() map[tenon.Axis]int {
	return map[tenon.Axis]int{
		vocab: c.Vocab, Seq: c.Positions, segment: c.Segments,
		D: c.Width, wide: c.Wide, head: c.Heads, channel: c.Width / c.Heads,
	}
}
