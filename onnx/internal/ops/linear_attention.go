package ops

import (
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
)

// The operators here carry a state of a fixed size from one run to the next, in place of a cache that grows.

func causalConvWithState(a *attributes) function {
	activates, dilation := a.choice("activation", "none", "silu", "swish") != "none", a.count("dilation", 1)
	return func(c *call) tensor {
		x, kernel := c.ofRank(0, 3, 3), c.ofRank(1, 3, 3)
		if kernel.Size(0) != x.Size(1) || kernel.Size(1) != 1 || kernel.Size(2) < 1 {
			fail("the weight is %v, for %d channels", kernel.Shape(), x.Size(1))
		}
		length, remembered := x.SymbolicSize(2), tenon.FixedSize(times(kernel.Size(2)-1, dilation))
		past := tenon.Full(resizedShape(x, 2, remembered), 0)
		if c.has(3) {
			past = c.ofRank(3, 3, 3)
		}
		if !past.SymbolicSize(2).Equal(remembered) {
			fail("the past state is %v, but must hold %d positions", past.Shape(), remembered.Int())
		}
		whole := tenon.Concat(2, past, x)
		c.set(1, whole.SliceSized(2, length, length.Add(remembered), 1))
		if length.Equal(sizeZero) {
			return x
		}
		y := c.biased(whole.Conv(kernel, tenon.ConvOptions{Dilation: []int{dilation}, Groups: x.Size(1)}), 2)
		if activates {
			return y.Silu()
		}
		return y
	}
}

// token is LinearAttention's inputs at one time, as {batch, state head, ...}, or with a first axis for all times.
// Each broadcasts against the state, which is {batch, state head, key feature, value feature}.
type token struct {
	Queries     tensor // all those that read one state head, along an axis before the state's last two
	Key, Value  tensor
	Decay, Rate tensor // may be absent
}

func (t token) updated(state tensor) tensor {
	if present(t.Decay) {
		state = state.Mul(t.Decay)
	}
	written := t.Value
	if present(t.Rate) {
		written = written.Sub(state.Mul(t.Key).Sum(-2, tenon.Keep)).Mul(t.Rate)
	}
	return state.Add(t.Key.Mul(written))
}

// headCounts are those of LinearAttention. The state has as many heads as the values.
type headCounts struct{ queries, keys, values int }

func readHeadCounts(a *attributes) headCounts {
	h := headCounts{a.count("q_num_heads", 0), a.count("kv_num_heads", 0), a.int("v_num_heads", 0)}
	switch {
	case h.values == 0 && h.queries%h.keys == 0:
		h.values = h.keys
	case h.values < 1 || h.queries != h.keys || h.values%h.keys != 0:
		fail("%d query heads, %d key heads and a v_num_heads of %d do not fit together", h.queries, h.keys, h.values)
	}
	return h
}

// The inputs of LinearAttention that follow the queries, keys and values.
const (
	pastState = 3 + iota
	logDecay
	updateRate
)

func (h headCounts) tokens(c *call) token {
	byHead := func(i, heads int) tensor { return splitHeads(widened(c.in(i)), heads).Permute(2, 0, 1, 3) }
	queries := byHead(0, h.queries).SplitAxis(2, tenon.Unnamed.Of(h.keys), tenon.Unnamed.Of(h.queries/h.keys))
	t := token{
		Queries: queries.RepeatEach(2, h.values/h.keys).Unsqueeze(-1),
		Key:     byHead(1, h.keys).RepeatEach(2, h.values/h.keys).Unsqueeze(-1),
		Value:   byHead(2, h.values).Unsqueeze(-2),
	}
	if c.has(logDecay) {
		t.Decay = byHead(logDecay, h.values).Exp().Unsqueeze(-1)
	}
	if c.has(updateRate) {
		t.Rate = byHead(updateRate, c.ofRank(updateRate, 3, 3).Size(2)).Unsqueeze(-1)
	}
	return t
}

func linearAttention(a *attributes) function {
	heads, declaredScale := readHeadCounts(a), a.float("scale", 0)
	rule := a.choice("update_rule", "gated_delta", "linear", "gated", "delta")
	a.ignore("chunk_size") // a hint
	return func(c *call) tensor {
		if c.has(logDecay) != strings.Contains(rule, "gated") || c.has(updateRate) != strings.Contains(rule, "delta") {
			fail("the update rule is %q: a gated one takes decay, a delta one takes beta, and no other does", rule)
		}
		tokens, stateType := heads.tokens(c), c.in(0).DType()
		sizes := slices.Concat(symbolicSizes(tokens.Key)[1:4], symbolicSizes(tokens.Value)[4:])
		state := tenon.Full(sizedShape(tokens.Key.DType(), sizes...), 0)
		if c.has(pastState) {
			state, stateType = widened(c.in(pastState)), c.in(pastState).DType()
			if !slices.EqualFunc(symbolicSizes(state), sizes, tenon.Size.Equal) {
				fail("%w: the past state is %v, not %v", tenon.ErrShape, state.Shape(), sizes)
			}
		}
		state, results := tenon.Scan(func(state tensor, t token) (tensor, []tensor) {
			state = t.updated(state)
			output := state.Unsqueeze(2).Mul(t.Queries).Sum(-2)
			if c.wants(2) {
				return state, []tensor{output, state}
			}
			return state, []tensor{output}
		}, state, tokens, 0)
		c.set(1, state.Cast(stateType))
		if c.wants(2) {
			c.set(2, results[1].SwapAxes(0, 1).Cast(stateType))
		}
		scale := declaredScale
		if scale == 0 {
			scale = 1 / math.Sqrt(float64(state.Size(2)))
		}
		return results[0].SwapAxes(0, 1).Merge(tenon.Unnamed, 2, 3, 4).MulScalar(scale).Cast(c.in(0).DType())
	}
}
