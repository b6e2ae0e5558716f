package decoder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// gemma4Config is Gemma 4. Its layers of full attention have wider heads, and its last layers may read the keys and
// values of earlier ones. The small models have an embedding for each layer, and one has experts.
type gemma4Config struct {
	gemmaConfig
	expertFields
	HasExperts bool `json:"enable_moe_block"`
	OwnChosen  int  `json:"top_k_experts"`

	FullHeadWidth int                    `json:"global_head_dim"`
	FullGroups    int                    `json:"num_global_key_value_heads"`
	Overrides     map[int]map[string]any `json:"per_layer_config"` // in place of those two
	KeysAreValues bool                   `json:"attention_k_eq_v"`
	SharingLayers int                    `json:"num_kv_shared_layers"`
	DoublesWide   bool                   `json:"use_double_wide_mlp"` // in the layers that share

	InputVocab int           `json:"vocab_size_per_layer_input"`
	InputWidth nullable[int] `json:"hidden_size_per_layer_input"`

	storedGroups, storedWides []int // of each layer in a GGUF file
}

func gemma4Defaults() architecture {
	c := &gemma4Config{gemmaConfig: gemmaDefaults(131072), FullHeadWidth: 512, InputVocab: 262144}
	c.Vocab, c.Layers, c.Window.value, c.FullEvery, c.InputWidth.value = 262144, 30, 512, 6, 256
	c.byKind, c.normsHeads, c.turnsPart, c.normOffset = true, true, true, 0
	c.rope.Base, c.renames = 1e6, []string{".experts.", ".mlp.experts."}
	return c
}

func (c *gemma4Config) readGGUF(m *Metadata) {
	c.gemmaConfig.readGGUF(m)
	c.readExperts(m)
	c.HasExperts, c.OwnChosen = c.Experts > 0, c.Chosen
	c.FullHeadWidth, c.HeadWidth = c.HeadWidth, m.size("attention.key_length_swa")
	m.expect("attention.value_length_swa", c.HeadWidth)
	m.expect("rope.dimension_count_swa", c.HeadWidth)
	c.SharingLayers = m.whole("attention.shared_kv_layers", 0)
	c.InputVocab, c.InputWidth.value = c.Vocab, m.whole("embedding_length_per_layer_input", 0)
	c.storedGroups, c.storedWides = m.groups, m.wides
}

func (c *gemma4Config) complete() error {
	if c.Parameters == nil && !c.gguf {
		c.rope.Type, c.rope.Turned = "proportional", 0.25
	}
	if c.LayerTypes == nil && c.Layers > 0 && c.Layers <= pretrained.MostLayers {
		for i := range c.Layers {
			c.LayerTypes = append(c.LayerTypes, fullIf((i+1)%max(c.FullEvery, 1) == 0, slidingAttention))
		}
	}
	if len(c.LayerTypes) > 0 && !c.gguf {
		c.LayerTypes[len(c.LayerTypes)-1] = fullAttention // as transformers insists
	}
	c.ScoreDivisor, c.Chosen = 1, c.OwnChosen
	if err := c.gemmaConfig.complete(); err != nil {
		return err
	}
	for i := range c.layers {
		if err := cmp.Or(c.sizeLayer(i), c.findSource(i)); err != nil {
			return err
		}
	}
	switch width := c.InputWidth.value; {
	case width < 0 || width > pretrained.LargestSize:
		return checkSizes(map[string]int{"hidden_size_per_layer_input": width})
	case width > 0 && c.InputVocab < c.Vocab:
		return fmt.Errorf("vocab_size_per_layer_input %d is less than vocab_size %d", c.InputVocab, c.Vocab)
	case c.HasExperts:
		return c.completeExperts()
	}
	return nil
}

func (c *gemma4Config) sizeLayer(i int) error {
	l := &c.layers[i]
	if l.kind == fullAttention {
		l.keysAreValues = c.KeysAreValues
		if c.Overrides == nil {
			l.headWidth = c.FullHeadWidth
		}
		if c.Overrides == nil && c.KeysAreValues {
			l.groups = cmp.Or(c.FullGroups, l.groups)
		}
	}
	if c.DoublesWide && i >= c.Layers-c.SharingLayers {
		l.wide *= 2
	}
	if c.gguf {
		l.groups, l.wide, l.keysAreValues = c.storedGroups[i], c.storedWides[i], !c.stores(i, "attn_v.weight")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Overrides[i])) {
		size, _ := c.Overrides[i][name].(float64)
		switch name {
		case "head_dim":
			l.headWidth = int(size)
		case "num_key_value_heads":
			l.groups = int(size)
		default:
			return pretrained.Unsupported("setting in per_layer_config", name)
		}
	}
	return nil
}

// findSource gives a layer that shares the last layer of its kind that does not.
func (c *gemma4Config) findSource(i int) error {
	l, owners := &c.layers[i], c.Layers-c.SharingLayers
	if i < owners {
		return nil
	}
	for l.source = owners - 1; l.source >= 0; l.source-- {
		if source := c.layers[l.source]; source.kind == l.kind && source.headWidth == l.headWidth {
			l.groups = source.groups
			return nil
		}
	}
	return fmt.Errorf("num_kv_shared_layers is %d, which leaves layer %d no keys to share", c.SharingLayers, i)
}
