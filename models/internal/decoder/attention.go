package decoder

import (
	"cmp"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lm"
)

// attention is grouped-query attention with rotary positions. The weights that a layer lacks are absent.
type attention struct {
	Query     layer.Dense `safetensors:"self_attn.q_proj" gguf:"attn_q"`
	Key       layer.Dense `safetensors:"self_attn.k_proj" gguf:"attn_k"`
	Value     layer.Dense `safetensors:"self_attn.v_proj" gguf:"attn_v"`
	Fused     layer.Dense `safetensors:"self_attn.qkv_proj" gguf:"attn_qkv"` // in place of those three
	QueryNorm norm        `safetensors:"self_attn.q_norm" gguf:"attn_q_norm"`
	KeyNorm   norm        `safetensors:"self_attn.k_norm" gguf:"attn_k_norm"`
	Mix       layer.Dense `safetensors:"self_attn.o_proj" gguf:"attn_output"`

	layer       layerConfig
	rotation    *rotation // nil if the layer has no positions
	options     lm.AttendOptions
	shares      bool // whether it reads another layer's keys and values
	gated       bool // whether each head's query is followed by a gate for its result
	normsValues bool
}

func (c *Config) newAttention(i int) *attention { return c.attentionOf(i, false, false) }

func (c *Config) attentionOf(i int, fused, gated bool) *attention {
	l, width := c.layers[i], d.Of(c.Width)
	allHeads, allGroups := c.Heads*l.headWidth, l.groups*l.headWidth
	a := &attention{
		Mix:   layer.Linear(queries.Of(allHeads), width, c.mixBias),
		layer: l, shares: l.source != i, gated: gated,
		options: lm.AttendOptions{Scale: cmp.Or(c.scoreScale, 1/math.Sqrt(float64(l.headWidth))), Softcap: c.scoreCap},
	}
	if gated {
		allHeads *= 2
	}
	if (fused || c.stores(i, "attn_qkv.weight")) && !a.shares {
		a.Fused = layer.Linear(width, queries.Of(allHeads+2*allGroups), c.AttentionBias)
	} else {
		a.Query = layer.Linear(width, queries.Of(allHeads), c.AttentionBias)
		if !a.shares {
			a.Key = layer.Linear(width, keys.Of(allGroups), c.AttentionBias)
		}
		if !l.keysAreValues {
			a.Value = a.Key
		}
	}
	if c.normsHeads {
		a.QueryNorm = c.norm(lm.Chan.Of(l.headWidth))
	}
	if !a.shares {
		a.KeyNorm = a.QueryNorm
	}
	if l.rope != nil {
		a.rotation = l.rope.rotation(l.headWidth)
		a.options.Scale *= a.rotation.scoreGain
	}
	return a
}

func (a *attention) cache() lm.LayerCache {
	if a.shares {
		return lm.LayerCache{}
	}
	return lm.LayerCache{Groups: a.layer.groups, HeadWidth: a.layer.headWidth, Window: a.layer.window}
}

func (a *attention) apply(p Pass, x tenon.Tensor) tenon.Tensor {
	groups, channels := lm.Group.Of(a.layer.groups), lm.Chan.Of(a.layer.headWidth)
	q, k, v := a.project(x)
	var gate tenon.Tensor
	if a.gated {
		q = q.SplitAxis(queries, groups, head.Of(tenon.Auto), lm.Chan.Of(2*a.layer.headWidth))
		q, gate = halves(q, lm.Chan, a.layer.headWidth)
	} else {
		q = q.SplitAxis(queries, groups, head.Of(tenon.Auto), channels)
	}
	q = a.place(p, a.QueryNorm, q)
	if !a.shares {
		k, v = a.place(p, a.KeyNorm, k.SplitAxis(keys, groups, channels)), v.SplitAxis(keys, groups, channels)
		if a.normsValues {
			v = v.RMSNorm(lm.Chan, a.KeyNorm.Eps)
		}
	}
	seen := p.Attend(a.layer.source, a.layer.window, q, k, v, a.options)
	if a.gated {
		seen = seen.Mul(gate.Sigmoid())
	}
	return a.Mix.Apply(seen.Merge(queries, lm.Group, head, lm.Chan))
}

// project gives no keys or values in a layer that shares them.
func (a *attention) project(x tenon.Tensor) (q, k, v tenon.Tensor) {
	switch {
	case a.shares:
		return a.Query.Apply(x), absent, absent
	case a.Fused.Weight != absent:
		allGroups := a.layer.groups * a.layer.headWidth
		all, first := a.Fused.Apply(x), a.Fused.Weight.Size(queries)-2*allGroups
		k, v = halves(all.Slice(queries, first, first+2*allGroups).Rename(queries, keys), keys, allGroups)
		return all.Slice(queries, 0, first), k, v
	case a.layer.keysAreValues:
		k = a.Key.Apply(x)
		return a.Query.Apply(x), k, k
	}
	return a.Query.Apply(x), a.Key.Apply(x), a.Value.Apply(x)
}

// place normalises queries or keys, and turns them to their positions, as far as the layer does either.
func (a *attention) place(p Pass, by norm, x tenon.Tensor) tenon.Tensor {
	if by.Weight != absent {
		x = by.apply(x)
	}
	if a.rotation == nil {
		return x
	}
	return a.rotation.apply(p, x)
}
