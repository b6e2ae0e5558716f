package bert

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// debertaConfig is DeBERTa-v2 and v3, which differ only in their settings and training.
type debertaConfig struct {
	config
	EmbeddingWidth int     `json:"embedding_size"`
	HeadWidth      int     `json:"attention_head_size"`
	Absolute       bool    `json:"position_biased_input"`
	Relative       bool    `json:"relative_attention"`
	Reach          int     `json:"max_relative_positions"`
	Buckets        int     `json:"position_buckets"`
	Terms          choices `json:"pos_att_type"`
	SharesWeights  bool    `json:"share_att_key"`
	DistanceNorm   choices `json:"norm_rel_ebd"`

	ConvSize       int    `json:"conv_kernel_size"`
	ConvGroups     int    `json:"conv_groups"`
	ConvActivation string `json:"conv_act"`

	PoolerActivation string `json:"pooler_hidden_act"`
}

// choices is a list of names, or a text that has them between bars.
type choices []string

func (c *choices) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]string)(c))
	}
	*c = strings.Fields(strings.ReplaceAll(strings.ToLower(text), "|", " "))
	return nil
}

func (c choices) has(name string) bool { return slices.Contains(c, name) }

func debertaDefaults() architecture {
	c := &debertaConfig{
		config: bertDefaults("deberta"), Absolute: true,
		ConvGroups: 1, ConvActivation: "tanh", PoolerActivation: "gelu",
	}
	c.Vocab, c.Segments, c.Epsilon, c.needsRows = 128100, 0, 1e-7, true
	c.Layers, c.Heads, c.Width, c.Wide = 24, 24, 1536, 6144
	return c
}

// leastBuckets leaves one for the distances that share buckets.
const leastBuckets = 4

func (c *debertaConfig) complete() error {
	c.EmbeddingWidth = cmp.Or(c.EmbeddingWidth, c.Width)
	if c.Reach < 1 {
		c.Reach = c.Positions
	}
	err := cmp.Or(
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
			"embedding_size": c.EmbeddingWidth, "max_relative_positions": c.Reach, "conv_groups": c.ConvGroups,
			"conv_kernel_size": max(c.ConvSize, 1),
		}),
		checkActivation("conv_act", c.ConvActivation),
		checkActivation("pooler_hidden_act", c.PoolerActivation))
	switch {
	case err != nil:
		return err
	case c.HeadWidth != 0 && c.HeadWidth*c.Heads != c.Width:
		return pretrained.Unsupported("setting", "attention_head_size")
	case c.Buckets > 0 && (c.Buckets < leastBuckets || c.Buckets > c.Reach):
		return errors.New("position_buckets must be from 4 to max_relative_positions")
	case c.ConvSize > 0 && (c.ConvSize%2 == 0 || c.Width%c.ConvGroups != 0):
		return errors.New("conv_kernel_size must be odd, and conv_groups must divide hidden_size")
	}
	return nil
}

// span is half the number of embeddings for distances.
func (c *debertaConfig) span() int {
	if c.Buckets > 0 {
		return c.Buckets
	}
	return c.Reach
}

func (c *debertaConfig) newTextHead() head {
	return c.newPooledHead(layer.Activations[c.PoolerActivation])
}
