package decoder

import (
	"cmp"
	"slices"
)

// qwenConfig is Qwen 2, whose queries, keys and values have biases, and Qwen 3, which normalises each head.
type qwenConfig struct {
	Config
	UsesWindow bool `json:"use_sliding_window"`
	FullLayers int  `json:"max_window_layers"` // how many of the first layers have no window
}

func qwen2Defaults() qwenConfig {
	c := qwenConfig{Config: defaults(32768), FullLayers: 28}
	c.Window.value = 4096
	return c
}

func qwen3Defaults() architecture {
	c := qwen2Defaults()
	c.HeadWidth, c.normsHeads = 128, true
	return &c
}

func (c *qwenConfig) readGGUF(*Metadata) {}

func (c *qwenConfig) complete() error {
	c.mixBias = c.AttentionBias && c.normsHeads
	c.AttentionBias, c.MLPBias = c.AttentionBias || !c.normsHeads, false
	if !c.UsesWindow {
		c.Window.value = 0
	}
	return c.layOut(slidingAttention, func(i int) string {
		return fullIf(c.Window.value == 0 || i < c.FullLayers, slidingAttention)
	})
}

// qwen3MoEConfig is Qwen 3 with experts in some or all of its layers.
type qwen3MoEConfig struct {
	qwenConfig
	expertFields
	OverChosen  bool  `json:"norm_topk_prob"`
	SparseEvery int   `json:"decoder_sparse_step"`
	DenseLayers []int `json:"mlp_only_layers"`
}

func qwen3MoEDefaults() architecture {
	c := &qwen3MoEConfig{qwenConfig: qwen2Defaults(), SparseEvery: 1}
	c.expertFields = expertFields{Experts: 128, Chosen: 8, ExpertWide: 768}
	c.Groups, c.normsHeads = 4, true
	return c
}

func (c *qwen3MoEConfig) readGGUF(m *Metadata) {
	c.readExperts(m)
	c.OverChosen, c.ExpertWide = true, cmp.Or(c.ExpertWide, c.Wide/max(c.Chosen, 1))
}

func (c *qwen3MoEConfig) complete() error {
	c.FullLayers = 0
	return cmp.Or(c.qwenConfig.complete(), c.completeExperts(),
		checkSizes(map[string]int{"decoder_sparse_step": c.SparseEvery}))
}

func (c *qwen3MoEConfig) newBlock(i int) block {
	if slices.Contains(c.DenseLayers, i) || (i+1)%c.SparseEvery != 0 || c.stores(i, "ffn_up.weight") {
		return c.qwenConfig.newBlock(i)
	}
	return c.blockOf(c.newAttention(i), c.newMixture(i, c.expertFields, c.OverChosen))
}
