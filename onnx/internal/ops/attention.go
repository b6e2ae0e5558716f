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

// spelledOut stores the scores, and returns each step. A Window counts only with Causal.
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
		back := distances(a.QueryStart, queries, keys)
		visible = visible.And(back.GreaterEqualScalar(0))
		if a.Window > 0 {
			visible = visible.And(back.LessScalar(float64(a.Window)))
		}
	}
	return visible
}

// distances returns how far each key lies before each query, when the first query is at start.
func distances(start tensor, queries, keys tenon.Size) tensor {
	return indicesTo(queries).Unsqueeze(1).Add(perBatch(start)).Sub(indicesTo(keys))
}

// band is how many keys a query sees before and after its own position.
type band struct{ left, right int }

// unbounded is a side of a band that hides nothing.
const unbounded = -1

// widestBand is past any sequence that fits in memory, and keeps sums of positions within 32 bits.
const widestBand = 1 << 29

func readBand(a *attributes) band {
	side := func(name string) int {
		size := a.int(name, unbounded)
		if size < unbounded {
			fail("the attribute %s is %d, but must be -1 or more", name, size)
		}
		if size > widestBand {
			return unbounded
		}
		return size
	}
	b := band{side("left_window_size"), side("right_window_size")}
	if a.flag("is_causal") {
		b.right = 0
	}
	return b
}

// hideOutside makes a band with a right side a causal window that ends there, so that hidden keys are skipped.
func (a *attender) hideOutside(b band, start tensor, queries, keys tenon.Size) {
	switch {
	case b.right != unbounded:
		a.hideFuture(start.AddScalar(float64(b.right)))
		if b.left != unbounded {
			a.Window = b.left + b.right + 1
		}
	case b.left != unbounded:
		a.Mask = distances(start, queries, keys).LessEqualScalar(float64(b.left)).And(a.visible(queries, keys))
	}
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
	seen, heads, keyHeads := readBand(a), a.int("q_num_heads", 0), a.int("kv_num_heads", 0)
	step := a.int("qk_matmul_output_mode", afterScale)
	if step < afterScale || step > afterSoftmax {
		fail("qk_matmul_output_mode is %d", step)
	}
	inF64 := a.dtype("softmax_precision", tenon.F32) == tenon.F64 // any other is computed in F32 or wider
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
		dt := q.DType()
		if inF64 {
			q, k = q.Cast(tenon.F64), k.Cast(tenon.F64)
		}
		v = v.Cast(q.DType())
		if mask := c.optional(3); mask.DType() == tenon.Bool {
			o.Mask = fitted(mask, -1, k.SymbolicSize(2))
		} else if present(mask) {
			o.Bias = biasFor(mask.Cast(q.DType()), k)
		}
		o.KeyLength = c.optional(6)
		start := sizeTensor(k.SymbolicSize(2).Sub(fresh))
		if c.has(6) && !c.has(4) {
			// In a cache that the caller keeps, the queries are the last of each entry's keys.
			start = o.KeyLength.Cast(tenon.I64).Sub(sizeTensor(q.SymbolicSize(2)))
		}
		o.hideOutside(seen, start, q.SymbolicSize(2), k.SymbolicSize(2))
		if c.wants(3) {
			c.set(3, o.spelledOut(q, k)[step].Cast(dt))
		}
		if len(sizes) == 3 {
			return mergeHeads(o.attend(q, k, v)).Cast(dt)
		}
		return o.attend(q, k, v).Cast(dt)
	}
}

// flexAttention lets subgraphs change the scores and the weights, which are then stored.
func flexAttention(a *attributes) function {
	o := attender{tenon.AttentionOptions{Scale: a.float("scale", 0)}}
	precision, modifies := a.dtype("softmax_precision", 0), a.has("score_mod") || a.has("prob_mod")
	modifier := func(name string) func(c *call, x tensor) tensor {
		if !a.has(name) {
			return func(_ *call, x tensor) tensor { return x }
		}
		g := a.graph(name)
		if len(g.outputs) != 1 {
			fail("%s has %d outputs, not 1", name, len(g.outputs))
		}
		return func(c *call, x tensor) tensor { return c.evaluate(g, &value{tensor: x})[0].asTensor() }
	}
	modifyScores, modifyWeights := modifier("score_mod"), modifier("prob_mod")
	return func(c *call) tensor {
		q, k, v := c.ofRank(0, 4, 4), c.ofRank(1, 4, 4), c.ofRank(2, 4, 4)
		dt := q.DType()
		if precision == tenon.F64 {
			q, k, v = q.Cast(precision), k.Cast(precision), v.Cast(precision)
		}
		if !modifies {
			return o.attend(q, k, v).Cast(dt)
		}
		q, v = widened(q), widened(v).RepeatEach(1, q.Size(1)/max(v.Size(1), 1))
		scores := modifyScores(c, o.spelledOut(q, k)[afterScale].Cast(orTypeOf(precision, q)))
		return modifyWeights(c, scores.Softmax(-1)).Cast(v.DType()).MatMul(v).Cast(dt)
	}
}
