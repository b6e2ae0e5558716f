package llama

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lm"
)

var (
	d, wide, head = tenon.Name("d"), tenon.Name("wide"), tenon.Name("head")
	queries, keys = tenon.Name("queries"), tenon.Name("keys") // the channels of all heads, and of all groups

	absent tenon.Tensor
)

// The tags of weights say where each is in a checkpoint, and name its axes.
type weights struct {
	Words  tenon.Tensor `safetensors:"model.embed_tokens.weight" axes:"vocab,d"`
	Layers []layer      `safetensors:"model.layers"`
	Norm   tenon.Tensor `safetensors:"model.norm.weight" axes:"d"`
	Head   tenon.Tensor `safetensors:"lm_head.weight,optional" axes:"vocab,d"`
}

type layer struct {
	AttentionNorm tenon.Tensor `safetensors:"input_layernorm.weight" axes:"d"`
	Query         linear       `safetensors:"self_attn.q_proj" axes:"in=d,out=queries"`
	Key           linear       `safetensors:"self_attn.k_proj" axes:"in=d,out=keys"`
	Value         linear       `safetensors:"self_attn.v_proj" axes:"in=d,out=keys"`
	QueryNorm     tenon.Tensor `safetensors:"self_attn.q_norm.weight,optional" axes:"chan"`
	KeyNorm       tenon.Tensor `safetensors:"self_attn.k_norm.weight,optional" axes:"chan"`
	Mix           linear       `safetensors:"self_attn.o_proj" axes:"in=queries,out=d"`

	MLPNorm tenon.Tensor `safetensors:"post_attention_layernorm.weight" axes:"d"`
	Gate    linear       `safetensors:"mlp.gate_proj" axes:"in=d,out=wide"`
	Up      linear       `safetensors:"mlp.up_proj" axes:"in=d,out=wide"`
	Down    linear       `safetensors:"mlp.down_proj" axes:"in=wide,out=d"`
}

type network struct {
	weights
	config   *config
	rotation rotation
}

func (n *network) States(s *lm.Step) tenon.Tensor {
	x := n.Words.Take(lm.Vocab, s.IDs).Cast(tenon.F32)
	for i, l := range n.Layers {
		x = x.Add(n.attend(s, i, n.normalize(x, d, l.AttentionNorm)))
		y := n.normalize(x, d, l.MLPNorm)
		x = x.Add(l.Down.apply(l.Gate.apply(y, d).Silu().Mul(l.Up.apply(y, d)), wide))
	}
	return x
}

func (n *network) attend(s *lm.Step, i int, x tenon.Tensor) tenon.Tensor {
	l, groups, channels := n.Layers[i], lm.Group.Of(n.config.Groups), lm.Chan.Of(n.config.HeadWidth)
	q := l.Query.apply(x, d).SplitAxis(queries, groups, head.Of(tenon.Auto), channels)
	k := l.Key.apply(x, d).SplitAxis(keys, groups, channels)
	v := l.Value.apply(x, d).SplitAxis(keys, groups, channels)
	q = n.normalize(q, lm.Chan, l.QueryNorm).Rope(lm.Chan, s.Positions, n.rotation.RopeOptions)
	k = n.normalize(k, lm.Chan, l.KeyNorm).Rope(lm.Chan, s.Positions, n.rotation.RopeOptions)
	seen := s.Attend(i, q, k, v, n.rotation.scoreScale)
	return l.Mix.apply(seen.Merge(queries, lm.Group, head, lm.Chan), queries)
}

func (n *network) Logits(states tenon.Tensor) tenon.Tensor {
	return n.normalize(states, d, n.Norm).Dot(n.Head, d)
}

func (n *network) normalize(x tenon.Tensor, along tenon.Axis, scale tenon.Tensor) tenon.Tensor {
	if scale == absent {
		return x
	}
	return x.RMSNorm(along, n.config.Epsilon).Mul(scale)
}

type linear struct {
	Weight tenon.Tensor `safetensors:"weight" axes:"out,in"`
	Bias   tenon.Tensor `safetensors:"bias,optional" axes:"out"`
}

func (l linear) apply(x tenon.Tensor, over tenon.Axis) tenon.Tensor {
	x = x.Dot(l.Weight, over)
	if l.Bias != absent {
		x = x.Add(l.Bias)
	}
	return x
}
