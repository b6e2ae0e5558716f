package llama

import (
	"cmp"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/nn"
)

var (
	d, wide, head = tenon.Name("d"), tenon.Name("wide"), tenon.Name("head")
	queries, keys = tenon.Name("queries"), tenon.Name("keys") // the channels of all heads, and of all groups

	absent tenon.Tensor
)

// The tags of a network say where each weight is in a checkpoint.
type network struct {
	Words  nn.Embedding `safetensors:"model.embed_tokens" gguf:"token_embd"`
	Blocks []block      `safetensors:"model.layers" gguf:"blk"`
	Norm   nn.RMSNorm   `safetensors:"model.norm" gguf:"output_norm"`
	Head   nn.Linear    `safetensors:"lm_head" gguf:"output"` // absent if it is Words

	config   *config
	rotation rotation
}

type block struct {
	AttentionNorm nn.RMSNorm `safetensors:"input_layernorm" gguf:"attn_norm"`
	Query         nn.Linear  `safetensors:"self_attn.q_proj" gguf:"attn_q"`
	Key           nn.Linear  `safetensors:"self_attn.k_proj" gguf:"attn_k"`
	Value         nn.Linear  `safetensors:"self_attn.v_proj" gguf:"attn_v"`
	QueryNorm     nn.RMSNorm `safetensors:"self_attn.q_norm" gguf:"attn_q_norm"`
	KeyNorm       nn.RMSNorm `safetensors:"self_attn.k_norm" gguf:"attn_k_norm"`
	Mix           nn.Linear  `safetensors:"self_attn.o_proj" gguf:"attn_output"`

	MLPNorm nn.RMSNorm `safetensors:"post_attention_layernorm" gguf:"ffn_norm"`
	Gate    nn.Linear  `safetensors:"mlp.gate_proj" gguf:"ffn_gate"`
	Up      nn.Linear  `safetensors:"mlp.up_proj" gguf:"ffn_up"`
	Down    nn.Linear  `safetensors:"mlp.down_proj" gguf:"ffn_down"`
}

func newNetwork(c *config) *network {
	width, hidden, vocab := d.Of(c.Width), wide.Of(c.Wide), lm.Vocab.Of(c.Vocab)
	allHeads, allGroups := queries.Of(c.Heads*c.HeadWidth), keys.Of(c.Groups*c.HeadWidth)
	norm := layer.RMSNorm(width, c.Epsilon)
	headNorm := nn.RMSNorm{Weight: layer.WeightIf(c.normsHeads, lm.Chan.Of(c.HeadWidth)), Eps: c.Epsilon}
	return &network{
		Words: layer.Embedding(vocab, width),
		Blocks: layer.Stack(c.Layers, func(int) block {
			return block{
				AttentionNorm: norm, QueryNorm: headNorm, KeyNorm: headNorm, MLPNorm: norm,

				Query: layer.Linear(width, allHeads, c.AttentionBias),
				Key:   layer.Linear(width, allGroups, c.AttentionBias),
				Value: layer.Linear(width, allGroups, c.AttentionBias),
				Mix:   layer.Linear(allHeads, width, c.mixBias),
				Gate:  layer.Linear(width, hidden, c.MLPBias),
				Up:    layer.Linear(width, hidden, c.MLPBias),
				Down:  layer.Linear(hidden, width, c.MLPBias),
			}
		}),
		Norm:     norm,
		Head:     nn.Linear{Weight: layer.WeightIf(!c.Tied, vocab, width)},
		config:   c,
		rotation: c.Rope.rotation(c.HeadWidth),
	}
}

func (n *network) States(s *lm.Step) tenon.Tensor {
	x := layer.Lookup(n.Words, s.IDs)
	for i, b := range n.Blocks {
		x = x.Add(n.attend(s, i, b.AttentionNorm.Apply(x)))
		y := b.MLPNorm.Apply(x)
		x = x.Add(b.Down.Apply(b.Gate.Apply(y).Silu().Mul(b.Up.Apply(y))))
	}
	return x
}

func (n *network) attend(s *lm.Step, i int, x tenon.Tensor) tenon.Tensor {
	b, groups, channels := n.Blocks[i], lm.Group.Of(n.config.Groups), lm.Chan.Of(n.config.HeadWidth)
	q := b.Query.Apply(x).SplitAxis(queries, groups, head.Of(tenon.Auto), channels)
	k := b.Key.Apply(x).SplitAxis(keys, groups, channels)
	v := b.Value.Apply(x).SplitAxis(keys, groups, channels)
	if n.config.normsHeads {
		q, k = b.QueryNorm.Apply(q), b.KeyNorm.Apply(k)
	}
	q = q.Rope(lm.Chan, s.Positions, n.rotation.RopeOptions)
	k = k.Rope(lm.Chan, s.Positions, n.rotation.RopeOptions)
	seen := s.Attend(i, q, k, v, n.rotation.scoreScale)
	return b.Mix.Apply(seen.Merge(queries, lm.Group, head, lm.Chan))
}

func (n *network) Logits(states tenon.Tensor) tenon.Tensor {
	return nn.Linear{Weight: cmp.Or(n.Head.Weight, n.Words.Weight)}.Apply(n.Norm.Apply(states))
}
