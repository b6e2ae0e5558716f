package decoder

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// qwen35Config is Qwen3.5. Most of its layers are a [deltaNet], and the rest have gated attention.
type qwen35Config struct {
	Config
	FullEvery  int `json:"full_attention_interval"`
	Taps       int `json:"linear_conv_kernel_dim"`
	KeyHeads   int `json:"linear_num_key_heads"`
	ValueHeads int `json:"linear_num_value_heads"`
	KeyWidth   int `json:"linear_key_head_dim"`
	ValueWidth int `json:"linear_value_head_dim"`
}

func qwen35Defaults() qwen35Config {
	c := qwen35Config{defaults(32768), 4, 4, 16, 32, 128, 128}
	c.Groups, c.HeadWidth, c.rope.Turned = 4, 256, 0.25
	c.normsHeads, c.turnsPart, c.normOffset = true, true, 1
	return c
}

func (c *qwen35Config) readGGUF(m *Metadata) {
	c.renames = []string{"post_attention_norm", "ffn_norm"}
	c.FullEvery, c.Taps = m.whole("full_attention_interval", c.FullEvery), m.size("ssm.conv_kernel")
	c.KeyHeads, c.ValueHeads = m.size("ssm.group_count"), m.size("ssm.time_step_rank")
	c.KeyWidth, c.ValueWidth = m.size("ssm.state_size"), m.size("ssm.inner_size")/max(c.ValueHeads, 1)
	m.ignore("rope.dimension_sections") // a token of text has the same position in every section

	// The last layers of a file may be for speculative decoding.
	stored := c.Layers
	c.Layers -= max(m.whole("nextn_predict_layers", 0), 0)
	if recurrent := m.perLayer("attention.recurrent_layers", stored); recurrent != nil && c.Layers > 0 {
		c.LayerTypes = kindsOf(recurrent[:c.Layers], linearAttention)
	}
	m.spareLayers = stored - c.Layers
}

func (c *qwen35Config) complete() error {
	c.mixBias, c.MLPBias = c.AttentionBias, false
	err := cmp.Or(
		c.layOutEvery("full_attention_interval", c.FullEvery, linearAttention),
		checkTaps("linear_conv_kernel_dim", c.Taps),
		pretrained.CheckSizes(pretrained.MostLayers, map[string]int{
			"linear_num_key_heads": c.KeyHeads, "linear_num_value_heads": c.ValueHeads,
			"linear_key_head_dim": c.KeyWidth, "linear_value_head_dim": c.ValueWidth,
		}))
	if err == nil && c.ValueHeads%c.KeyHeads != 0 {
		return fmt.Errorf("linear_num_value_heads %d is not a multiple of linear_num_key_heads %d",
			c.ValueHeads, c.KeyHeads)
	}
	return err
}

func (c *qwen35Config) newMixer(i int) mixer {
	if c.layers[i].kind == linearAttention {
		return c.newDeltaNet(i)
	}
	return c.attentionOf(i, false, true)
}

func (c *qwen35Config) newBlock(i int) block { return c.blockOf(c.newMixer(i), c.newMLP(c.Wide)) }

// qwen35MoEConfig is Qwen3.5 with experts, of which one serves every token.
type qwen35MoEConfig struct {
	qwen35Config
	expertFields
	SharedWide int `json:"shared_expert_intermediate_size"`
}

func qwen35MoEDefaults() architecture {
	c := &qwen35MoEConfig{qwen35Defaults(), expertFields{Experts: 256, Chosen: 8, ExpertWide: 512}, 512}
	c.Groups = 2
	return c
}

func (c *qwen35MoEConfig) readGGUF(m *Metadata) {
	c.qwen35Config.readGGUF(m)
	c.readExperts(m)
	c.SharedWide = m.whole("expert_shared_feed_forward_length", c.Wide)
}

func (c *qwen35MoEConfig) complete() error {
	c.Wide = c.SharedWide
	return cmp.Or(c.qwen35Config.complete(), c.completeExperts())
}

func (c *qwen35MoEConfig) newBlock(i int) block {
	share := layer.Weight(d.Of(c.Width))
	return c.blockOf(c.newMixer(i), &sharedMixture{
		c.newMixture(i, c.expertFields, true), sharedExpert(*c.newMLP(c.Wide)), share,
	})
}

type sharedMixture struct {
	Routed *mixture
	Shared sharedExpert
	Share  tenon.Tensor `safetensors:"mlp.shared_expert_gate.weight" gguf:"ffn_gate_inp_shexp.weight"`
}

// flattenShare is for the weight of a [sharedMixture]'s share, which files keep as a vector or as one row.
func flattenShare(name string, t tenon.Tensor) tenon.Tensor {
	if strings.HasSuffix(name, ".shared_expert_gate.weight") || strings.HasSuffix(name, ".ffn_gate_inp_shexp.weight") {
		return t.Flatten()
	}
	return t
}

// sharedExpert is an [mlp] under other names.
type sharedExpert struct {
	Gate layer.Dense `safetensors:"mlp.shared_expert.gate_proj" gguf:"ffn_gate_shexp"`
	Up   layer.Dense `safetensors:"mlp.shared_expert.up_proj" gguf:"ffn_up_shexp"`
	Down layer.Dense `safetensors:"mlp.shared_expert.down_proj" gguf:"ffn_down_shexp"`

	activate func(tenon.Tensor) tenon.Tensor
}

func (m *sharedMixture) apply(x tenon.Tensor) tenon.Tensor {
	share := x.Mul(m.Share.Cast(tenon.F32)).Sum(d).Sigmoid()
	return m.Routed.apply(x).Add((*mlp)(&m.Shared).apply(x).Mul(share))
}
