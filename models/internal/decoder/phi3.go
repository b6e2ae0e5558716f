package decoder

import (
	"cmp"

	"github.com/tenon-ml/tenon/models/internal/layer"
)

// phi3Config is Phi-3 and Phi-4. Their projections are fused, and they may turn only some of a head's channels.
type phi3Config struct {
	Config
	Original float64 `json:"original_max_position_embeddings"`
}

func phi3Defaults() architecture {
	c := &phi3Config{Config: defaults(4096)}
	c.Epsilon, c.turnsPart, c.renames = 1e-5, true, []string{"gate_up_proj", "up_proj"}
	c.fusesProjections = true
	return c
}

func (c *phi3Config) readGGUF(m *Metadata) { c.Window.value = m.whole("attention.sliding_window", 0) }

func (c *phi3Config) complete() error {
	c.AttentionBias, c.MLPBias = false, false
	if c.rope.Type == "yarn" && c.rope.LongDivisors != nil { // another old name
		c.rope.Type = "longrope"
	}
	const usualOriginal = 4096
	c.rope.Original = cmp.Or(c.Original, c.rope.Original, usualOriginal)
	return c.layOutAlike()
}

func (c *phi3Config) newBlock(i int) block {
	m := c.newMLP(c.Wide)
	m.Gate, m.Up = layer.Dense{}, layer.Linear(d.Of(c.Width), wide.Of(2*c.Wide), false)
	return c.blockOf(c.attentionOf(i, true, false), m)
}
