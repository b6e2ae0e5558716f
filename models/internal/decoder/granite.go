package decoder

import (
	"errors"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// graniteConfig is Llama with four scales.
type graniteConfig struct {
	Config
	WordScale     float64 `json:"embedding_multiplier"`
	ScoreScale    float64 `json:"attention_multiplier"`
	ResidualScale float64 `json:"residual_multiplier"`
	LogitDivisor  float64 `json:"logits_scaling"`
}

func graniteDefaults() architecture { return &graniteConfig{defaults(2048), 1, 1, 1, 1} }

func (c *graniteConfig) readGGUF(m *Metadata) {
	c.rope.interleaved = true
	c.WordScale, c.ScoreScale = m.number("embedding_scale", 1), m.number("attention.scale", 0)
	c.ResidualScale, c.LogitDivisor = m.number("residual_scale", 1), m.number("logit_scale", 1)
	if m.number("rope.scaling.finetuned", 1) == 0 { // by which llama.cpp turns positions off
		m.fail(pretrained.Unsupported("setting", "granite.rope.scaling.finetuned"))
	}
}

func (c *graniteConfig) complete() error {
	if !(min(c.WordScale, c.ResidualScale, c.LogitDivisor) > 0) || !(c.ScoreScale > 0 || c.gguf && c.ScoreScale == 0) {
		return errors.New("embedding_multiplier, attention_multiplier, residual_multiplier and logits_scaling " +
			"must be positive")
	}
	c.wordScale, c.scoreScale = c.WordScale, c.ScoreScale
	c.residualScale, c.logitDivisor = c.ResidualScale, c.LogitDivisor
	c.Window.value, c.mixBias = 0, c.AttentionBias
	return c.layOutAlike()
}
