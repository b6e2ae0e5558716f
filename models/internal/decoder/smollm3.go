package decoder

import "fmt"

// smolConfig is SmolLM3: Llama, but some layers have no positions.
type smolConfig struct {
	Config
	Turns       []int `json:"no_rope_layers"` // despite its name, 1 for a layer that has positions
	NoRopeEvery int   `json:"no_rope_layer_interval"`
	UsesWindow  bool  `json:"use_sliding_window"`
}

func smolDefaults() architecture {
	c := &smolConfig{Config: defaults(32768), NoRopeEvery: 4}
	c.Groups, c.Tied, c.rope.Base = 4, true, 2e6
	return c
}

func (c *smolConfig) readGGUF(m *Metadata) {
	c.rope.interleaved, c.Turns = true, m.perLayer("attention.rope_pattern", c.Layers)
}

func (c *smolConfig) turns(i int) bool {
	if c.Turns != nil {
		return c.Turns[i] != 0
	}
	return (i+1)%c.NoRopeEvery != 0
}

func (c *smolConfig) complete() error {
	if c.Turns != nil && len(c.Turns) < c.Layers {
		return fmt.Errorf("no_rope_layers lists %d layers, not %d", len(c.Turns), c.Layers)
	}
	if err := checkSizes(map[string]int{"no_rope_layer_interval": c.NoRopeEvery}); err != nil {
		return err
	}
	c.mixBias = c.AttentionBias
	slides := c.UsesWindow && c.Window.value != 0
	err := c.layOut(slidingAttention, func(i int) string { return fullIf(!slides || c.turns(i), slidingAttention) })
	for i := range c.layers {
		if !c.turns(i) {
			c.layers[i].rope = nil
		}
	}
	return err
}
