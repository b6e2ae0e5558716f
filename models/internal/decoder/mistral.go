package decoder

// mistralConfig is Llama with a window.
type mistralConfig struct{ Config }

func mistralDefaults() architecture {
	c := &mistralConfig{defaults(131072)}
	c.Groups, c.Window.value = 8, 4096
	return c
}

func (c *mistralConfig) readGGUF(*Metadata) { c.rope.interleaved = true }

func (c *mistralConfig) complete() error {
	c.AttentionBias, c.MLPBias = false, false
	return c.layOut(slidingAttention, func(int) string { return fullIf(c.Window.value == 0, slidingAttention) })
}

// mixtralConfig is Mistral with experts.
type mixtralConfig struct {
	mistralConfig
	expertFields
}

func mixtralDefaults() architecture {
	c := &mixtralConfig{mistralConfig{defaults(131072)}, expertFields{Experts: 8, Chosen: 2}}
	c.Groups, c.Epsilon, c.rope.Base = 8, 1e-5, 1e6
	c.renames = []string{"block_sparse_moe", "mlp", ".w1.", ".gate_proj.", ".w3.", ".up_proj.", ".w2.", ".down_proj."}
	return c
}

func (c *mixtralConfig) readGGUF(m *Metadata) {
	c.mistralConfig.readGGUF(m)
	c.readExperts(m)
}

func (c *mixtralConfig) complete() error {
	if err := c.mistralConfig.complete(); err != nil {
		return err
	}
	c.ExpertWide = c.Wide
	return c.completeExperts()
}

func (c *mixtralConfig) newBlock(i int) block {
	return c.blockOf(c.newAttention(i), c.newMixture(i, c.expertFields, true))
}
