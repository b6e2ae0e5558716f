package decoder

import "github.com/tenon-ml/tenon/models/internal/pretrained"

// llamaConfig is Llama 2 and 3, and SmolLM2.
type llamaConfig struct {
	Config
	UsesWindow bool `json:"use_sliding_window"`
}

func (c *llamaConfig) readGGUF(*Metadata) { c.rope.interleaved = true }

func (c *llamaConfig) complete() error {
	if c.UsesWindow {
		return pretrained.Unsupported("setting", "use_sliding_window")
	}
	c.Window.value, c.mixBias = 0, c.AttentionBias
	return c.layOutAlike()
}
