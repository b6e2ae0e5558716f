package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// attender is attention over q, k and v of sizes {batch, head, position, feature}, where k and v may have
// fewer heads. Its Bias and Mask broadcast against {batch, head, query, key}.
type attender struct{ tenon.AttentionOptions }

// declaredAttender reads the attributes that shape the scores.
func declaredAttender(a *attributes) attender {
	return attender{tenon.AttentionOptions{Scale: a.float("scale", 0), Softcap: max(a.float("softcap", 0), 0)}}
}

func splitHeads(x tensor, heads int) tensor {
	if rankOf(x) != 3 || heads < 1 || x.Size(2)%heads != 0 {
		fail("cannot cut %v into %d heads", x.Shape(), heads)
	}
	return x.SplitAxis(2, tenon.Unnamed.Of(heads), tenon.Unnamed.Of(x.Size(2)/heads)).SwapAxes(1, 2)
}

func mergeHeads(x tensor) tensor { return x.SwapAxes(1, 2).Merge(tenon.Unnamed, 2, 3) }

// afterPast puts earlier keys or values, if there are any, before the new ones.
func afterPast(past, x tensor) tensor {
	if present(past) {
		return tenon.Concat(2, past, x)
	}
	return x
}

// grouped cuts the head axis into one for the keys' heads and one within each.
func grouped(x tensor, groups int) tensor {
	if !present(x) {
		return x
	}
	for rankOf(x) < 4 {
		x = x.Unsqueeze(0)
	}
	if x.Size(1) == 1 {
		return x.Unsqueeze(1)
	}
	return x.SplitAxis(1, tenon.Unnamed.Of(groups), tenon.Unnamed.Of(tenon.Auto))
}

func (a attender) attend(q, k, v tensor) tensor {
	o, groups := a.AttentionOptions, k.Size(1)
	if groups == q.Size(1) {
		return tenon.Attention(q, k, v, -2, -2, -1, o)
	}
	o.Bias, o.Mask = grouped(o.Bias, groups), grouped(o.Mask, groups)
	q, k, v = grouped(q, groups), grouped(k, groups), grouped(v, groups)
	return tenon.Attention(q, k, v, -2, -2, -1, o).Merge(tenon.Unnamed, 1, 2)
}

// The steps of attention, in the order of ONNX's qk_matmul_output_mode.
const (
	afterScale = iota
	afterSoftcap
	afterMask
	afterSoftmax
)

// spelledOut stores the scores, and returns each step. It has no Window.
func (a attender) spelledOut(q, k tensor) (steps [afterSoftmax + 1]tensor) {
	scale, repeats := a.Scale, q.Size(1)/max(k.Size(1), 1)
	if scale == 0 {
		scale = 1 / math.Sqrt(float64(q.Size(-1)))
	}
	dt := q.DType()
	q, k = widened(q), widened(k)
	hidden, visible := q.Const(math.Inf(-1)), a.visible(q.SymbolicSize(2), k.SymbolicSize(2))
	steps[afterScale] = q.MatMul(k.RepeatEach(1, repeats).SwapAxes(2, 3)).MulScalar(scale)
	steps[afterSoftcap] = a.capped(steps[afterScale])
	steps[afterMask] = tenon.Where(visible, plus(steps[afterSoftcap], widened(a.Bias)), hidden)
	// A query that sees no key gives zeros.
	steps[afterSoftmax] = tenon.Where(steps[afterMask].Equal(hidden), q.Const(0), steps[afterMask].Softmax(-1))

	for i, step := range steps {
		steps[i] = step.Cast(dt)
	}
	return steps
}

func (a attender) capped(scores tensor) tensor {
	if a.Softcap > 0 {
		return scores.DivScalar(a.Softcap).Tanh().MulScalar(a.Softcap)
	}
	return scores
}

// perBatch makes a number, or one for each batch entry, broadcast against the scores.
func perBatch(t tensor) tensor { return along(t.Cast(tenon.I64), 0, 4) }

func (a attender) visible(queries, keys tenon.Size) tensor {
	visible := tenon.Scalar(true)
	if present(a.Mask) {
		visible = a.Mask
	}
	if present(a.KeyLength) {
		visible = visible.And(indicesTo(keys).Less(perBatch(a.KeyLength)))
	}
	if a.Causal {
		visible = visible.And(indicesTo(keys).LessEqual(indicesTo(queries).Unsqueeze(1).Add(perBatch(a.QueryStart))))
	}
	return visible
}

// biasFor hides the keys that a bias does not reach.
func biasFor(bias, k tensor) tensor {
	missing := k.SymbolicSize(2).Sub(bias.SymbolicSize(-1))
	return padded(bias, -1, sizeZero, missing, bias.Const(math.Inf(-1)))
}

// hideFuture lets the first query see the keys up to start.
func (a *attender) hideFuture(start tensor) { a.Causal, a.QueryStart = true, start }

func attention(a *attributes) function {
	declared := declaredAttender(a)
	causal, heads, keyHeads := a.flag("is_causal"), a.int("q_num_heads", 0), a.int("kv_num_heads", 0)
	step := a.int("qk_matmul_output_mode", afterScale)
	if step < afterScale || step > afterSoftmax {
		fail("qk_matmul_output_mode is %d", step)
	}
	if a.dtype("softmax_precision", tenon.F32) == tenon.F64 {
		fail("a softmax_precision of f64 is not supported")
	}
	return func(c *call) tensor {
		q, sizes := c.ofRank(0, 3, 4), c.sizes(0)
		k, v, o := c.in(1), c.in(2), declared
		if len(sizes) == 3 {
			q, k, v = splitHeads(q, heads), splitHeads(k, keyHeads), splitHeads(v, keyHeads)
		}
		fresh := k.SymbolicSize(2)
		k, v = afterPast(c.optional(4), k), afterPast(c.optional(5), v)
		c.set(1, k)
		c.set(2, v)
		if mask := c.optional(3); mask.DType() == tenon.Bool {
			o.Mask = fitted(mask, -1, k.SymbolicSize(2))
		} else if present(mask) {
			o.Bias = biasFor(mask.Cast(q.DType()), k)
		}
		o.KeyLength = c.optional(6)
		switch {
		case causal && c.has(6) && !c.has(4):
			// In a cache that the caller keeps, the queries are the last of each entry's keys.
			o.hideFuture(o.KeyLength.Cast(tenon.I64).Sub(sizeTensor(q.SymbolicSize(2))))
		case causal:
			o.hideFuture(sizeTensor(k.SymbolicSize(2).Sub(fresh)))
		}
		if c.wants(3) {
			c.set(3, o.spelledOut(q, k)[step])
		}
		if len(sizes) == 3 {
			return mergeHeads(o.attend(q, k, v))
		}
		return o.attend(q, k, v)
	}
}
