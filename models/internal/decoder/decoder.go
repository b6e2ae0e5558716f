// Package decoder holds the layers and the configs of Llama and its relatives. Package llama generates with them,
// and package bert embeds texts with them.
//
// An architecture is one file, with a row in [architectures]. It embeds [Config], fills in the settings that it
// implies, and builds each layer from the shared parts.
package decoder

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
)

type architecture interface {
	common() *Config
	// readGGUF takes the architecture's own settings from a file's metadata.
	readGGUF(m *Metadata)
	// complete works out the settings that are implied, and lays out the layers.
	complete() error
	// newBlock returns a layer of placeholders.
	newBlock(i int) block
}

// architectures gives, for each model_type, what transformers assumes for the fields that are left out.
var architectures = map[string]func() architecture{
	"llama":   func() architecture { return &llamaConfig{Config: defaults(2048)} },
	"mistral": mistralDefaults,
	"mixtral": mixtralDefaults,
	"phi3":    phi3Defaults,
	"smollm3": smolDefaults,
	"granite": graniteDefaults,
	"lfm2":    lfm2Defaults,

	"qwen2":     func() architecture { return new(qwen2Defaults()) },
	"qwen3":     qwen3Defaults,
	"qwen3_moe": qwen3MoEDefaults,

	"qwen3_5":     func() architecture { return new(qwen35Defaults()) },
	"qwen3_5_moe": qwen35MoEDefaults,

	"gemma2": gemma2Defaults,
	"gemma3": gemma3Defaults,
	"gemma4": gemma4Defaults,
}

func defaults(positions int) Config {
	return Config{Positions: positions, Epsilon: 1e-6, Activation: "silu", Causal: true, rope: defaultRope}
}

// A Description is a config that has been checked.
type Description struct {
	*Config
	architecture architecture
}

// ReadConfig reads config.json. Of a multimodal model it reads the part for text.
func ReadConfig(folder pretrained.Folder, modelType string) (Description, error) {
	newConfig := architectures[strings.TrimSuffix(modelType, "_text")]
	if newConfig == nil {
		return Description{}, pretrained.Unsupported("architecture", modelType)
	}
	a := newConfig()
	c := a.common()
	var outer struct {
		Text *json.RawMessage `json:"text_config"`
		Tied bool             `json:"tie_word_embeddings"`
	}
	if err := folder.Config(&outer); err != nil {
		return Description{}, err
	}
	if outer.Text == nil {
		if err := folder.Config(a); err != nil {
			return Description{}, err
		}
	} else if err := json.Unmarshal(*outer.Text, a); err != nil {
		return Description{}, fmt.Errorf("config.json: text_config: %w", err)
	}
	c.Tied, c.multimodal, c.moduleRenames = c.Tied || outer.Tied, outer.Text != nil, c.renames
	if err := c.readRope(&c.rope, fullAttention); err != nil {
		return Description{}, err
	}
	return describe(a)
}

func describe(a architecture) (Description, error) {
	if err := a.complete(); err != nil {
		return Description{}, err
	}
	return Description{a.common(), a}, a.common().check()
}

// A multimodal checkpoint keeps its language model under one of these. A bare one has no prefix.
var textPrefixes = [][2]string{
	{"model.language_model.", "model."}, {"language_model.model.", "model."}, {"language_model.lm_head.", "lm_head."},
	{"language_model.", "model."},
	{"layers.", "model.layers."}, {"embed_tokens.", "model.embed_tokens."}, {"norm.", "model.norm."},
}

// CurrentName returns the name that a [Network] has for a tensor of a checkpoint.
func (c *Config) CurrentName(stored string) string { return ownName(stored, c.renames) }

func ownName(stored string, renames []string) string {
	for _, prefix := range textPrefixes {
		if rest, found := strings.CutPrefix(stored, prefix[0]); found {
			stored = prefix[1] + rest
			break
		}
	}
	for pair := range slices.Chunk(renames, 2) {
		stored = strings.Replace(stored, pair[0], pair[1], 1)
	}
	return stored
}

// Load reads the network from a checkpoint of transformers.
func (desc Description) Load(w *pretrained.Weights) (*Network, error) {
	if !desc.Causal {
		return nil, pretrained.Unsupported("setting for generation", "use_bidirectional_attention, or is_causal false")
	}
	if err := cmp.Or(w.Rename(desc.CurrentName), stackExperts(w, desc.Layers)); err != nil {
		return nil, err
	}
	if desc.Tied {
		w.Tie("model.embed_tokens.weight", "lm_head.weight")
	}
	desc.Tied, desc.has = desc.Tied && !w.Has("lm_head.weight"), w.Has
	n := desc.newNetwork()
	w.Adjust = flattenShare
	return n, w.Fill(n)
}

// Quantize rounds the network's matrices and its tables of experts. As in llama.cpp, routers and
// convolutions stay as they are, since they are small and sensitive.
func (n *Network) Quantize(ctx context.Context, format tenon.BlockFormat) error {
	if format == 0 {
		return nil
	}
	var kept []string
	for name, t := range pretrained.Slots(n) {
		switch names := t.Shape().Names(); {
		case t.Rank() == 3 && names[0] == expert:
			rounded, err := tenon.QuantizeWeight(ctx, *t, format)
			if err != nil {
				return err
			}
			*t = rounded
		case slices.Contains(names, expert) || slices.Contains(names, lm.Tap):
			kept = append(kept, name)
		}
	}
	return pretrained.Quantize(ctx, n, format, kept...)
}

// CheckEncodes refuses what [Body.Encode] cannot do.
func (c *Config) CheckEncodes() error {
	if c.rope.Type == "longrope" {
		return pretrained.Unsupported("rope_type for embedding", c.rope.Type)
	}
	return nil
}
