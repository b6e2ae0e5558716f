package decoder

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// GGUFTypes gives the model_type for each general.architecture. Mistral and Mixtral are stored as "llama".
var GGUFTypes = map[string]string{
	"llama": "llama", "phi3": "phi3", "smollm3": "smollm3", "granite": "granite", "lfm2": "lfm2",
	"qwen2": "qwen2", "qwen3": "qwen3", "qwen3moe": "qwen3_moe", "qwen35": "qwen3_5", "qwen35moe": "qwen3_5_moe",
	"gemma2": "gemma2", "gemma3": "gemma3", "gemma4": "gemma4",
}

// LoadGGUF reads a network from the metadata and the tensors of a file. Path is for errors.
func LoadGGUF(path string, metadata map[string]any, w *pretrained.Weights) (*Network, error) {
	desc, m, err := describeGGUF(metadata, w)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := w.Rename(desc.CurrentName); err != nil {
		return nil, err
	}
	for i, l := range desc.layers {
		if l.source != i { // files may still hold what such a layer never uses
			w.Ignore(fmt.Sprintf("blk.%d.attn_k", i))
			w.Ignore(fmt.Sprintf("blk.%d.attn_v", i))
		}
	}
	for i := range m.spareLayers {
		w.Ignore(fmt.Sprintf("blk.%d.", desc.Layers+i))
	}
	// The tensors say which biases there are, and whether a head is.
	desc.Tied, desc.MLPBias = !w.Has("output.weight"), w.Has("blk.0.ffn_up.bias")
	desc.AttentionBias = w.Has("blk.0.attn_q.bias") || w.Has("blk.0.attn_qkv.bias")
	desc.mixBias = w.Has("blk.0.attn_output.bias")
	n := desc.newNetwork()
	w.Adjust = flattenShare
	return n, cmp.Or(w.Fill(n), w.RefuseUnused())
}

func describeGGUF(metadata map[string]any, w *pretrained.Weights) (Description, *Metadata, error) {
	name, _ := metadata["general.architecture"].(string)
	modelType, known := GGUFTypes[name]
	if !known {
		return Description{}, nil, pretrained.Unsupported("architecture", name)
	}
	m := &Metadata{prefix: name + ".", settings: maps.Clone(metadata)}
	if name == "llama" && w.Has("blk.0.ffn_gate_inp.weight") {
		modelType = "mixtral"
	}
	a := architectures[modelType]()
	c := a.common()
	c.gguf, c.has, c.moduleRenames, c.renames = true, w.Has, c.renames, nil
	c.readSizes(m, w)
	if m.err != nil {
		return Description{}, nil, m.err
	}
	c.readStoredRope(m, w)
	a.readGGUF(m)
	m.expect("expert_count", 0)
	m.expect("expert_used_count", 0)
	m.ignore("vocab_size")
	m.ignore("rope.scaling.finetuned")
	m.refuseRest()
	if m.err != nil {
		return Description{}, nil, m.err
	}
	desc, err := describe(a)
	return desc, m, err
}

func (c *Config) readSizes(m *Metadata, w *pretrained.Weights) {
	c.Positions, c.Layers = m.size("context_length"), m.size("block_count")
	c.Heads, c.Width = m.size("attention.head_count"), m.size("embedding_length")
	m.fail(pretrained.CheckSizes(pretrained.MostLayers, map[string]int{
		m.prefix + "block_count": c.Layers, m.prefix + "attention.head_count": c.Heads,
	}))
	if m.err != nil {
		return
	}
	// If a layer's size is not the largest, and its architecture takes no notice, its weights are refused.
	m.groups, m.wides = m.perLayer("attention.head_count_kv", c.Layers), m.perLayer("feed_forward_length", c.Layers)
	if m.groups == nil {
		m.groups = slices.Repeat([]int{c.Heads}, c.Layers)
	}
	if m.wides == nil {
		m.wides = make([]int, c.Layers)
	}
	c.Groups, c.Wide = slices.Max(m.groups), slices.Max(m.wides)
	c.HeadWidth = m.whole("attention.key_length", c.Width/c.Heads)
	m.expect("attention.value_length", c.HeadWidth)
	c.Epsilon = m.number("attention.layer_norm_rms_epsilon", 1e-5)
	m.ignore("attention.layer_norm_epsilon") // converters copy it, though no layer uses it
	m.expect("attention.causal", 1)
	var err error
	c.Vocab, err = w.Rows("token_embd.weight")
	m.fail(err)
}

func (c *Config) readStoredRope(m *Metadata, w *pretrained.Weights) {
	r := &c.rope
	r.Base = m.number("rope.freq_base", defaultRope.Base)
	r.Factor = cmp.Or(m.number("rope.scaling.factor", m.number("rope.scale_linear", 1)), 1)
	r.Original = m.number("rope.scaling.original_context_length", 0)
	r.Turned = 1
	if c.turnsPart {
		r.Turned = m.number("rope.dimension_count", float64(c.HeadWidth)) / float64(c.HeadWidth)
	}
	m.expect("rope.dimension_count", c.HeadWidth)
	r.Type = "linear"
	if scaling := m.take("rope.scaling.type"); scaling.IsValid() {
		r.Type = scaling.String()
	}
	if r.Type == "none" {
		r.Type = "default"
	}
	if r.Type == "yarn" {
		r.YarnFast = m.number("rope.scaling.yarn_beta_fast", r.YarnFast)
		r.YarnSlow = m.number("rope.scaling.yarn_beta_slow", r.YarnSlow)
		r.YarnRounds = m.number("rope.scaling.yarn_truncate", 1) != 0
	}
	numbers := func(name string) []float64 {
		values, err := w.Numbers(name)
		m.fail(err)
		return values
	}
	r.Divisors = numbers("rope_freqs.weight")
	if long := numbers("rope_factors_long.weight"); long != nil {
		if r.Factor != 1 {
			m.fail(pretrained.Unsupported("setting beside LongRoPE", m.prefix+"rope.scaling.factor"))
		}
		r.Type, r.Divisors, r.LongDivisors = "longrope", numbers("rope_factors_short.weight"), long
		r.Factor, r.Gain = math.NaN(), m.number("rope.scaling.attn_factor", 1)
	}
}
