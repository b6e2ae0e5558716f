package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// maskedAttention reads what ONNX Runtime's Attention and MultiHeadAttention have in common.
// The result is for keys of which the first few are past ones.
func maskedAttention(a *attributes) func(q, k, mask, bias tensor, past tenon.Size) attender {
	scale, causal, penalty := a.float("scale", 0), a.flag("unidirectional"), a.float("mask_filter_value", -10000)
	return func(q, k, mask, bias tensor, past tenon.Size) attender {
		o := attender{AttentionOptions: tenon.AttentionOptions{Scale: scale, Bias: bias}}
		if present(mask) {
			kept := keysKept(mask, q.SymbolicSize(0), k.SymbolicSize(2))
			o.Bias = plus(tenon.Where(kept, q.Const(0), q.Const(penalty)), bias)
		}
		if causal {
			o.hideFuture(sizeTensor(past))
		}
		return o
	}
}

// keysKept reads a mask: the ends of the keys, their ends and then their starts, or a flag for each.
func keysKept(mask tensor, batch, keys tenon.Size) tensor {
	switch sizes := symbolicSizes(mask); {
	case len(sizes) == 1 && sizes[0].Equal(batch):
		return indicesTo(keys).Less(perBatch(mask))
	case len(sizes) == 1 && sizes[0].Equal(batch.Add(batch)):
		bounds := mask.Chunk(0, 2)
		return indicesTo(keys).Less(perBatch(bounds[0])).And(indicesTo(keys).GreaterEqual(perBatch(bounds[1])))
	case len(sizes) == 2:
		return mask.GreaterScalar(0).Unsqueeze(1).Unsqueeze(1)
	case len(sizes) != 3:
		fail("a mask of %v is not supported", mask.Shape())
	}
	return mask.GreaterScalar(0).Unsqueeze(1)
}

// selfAttention reads what Attention and QAttention have in common. The result takes the projected input.
func selfAttention(a *attributes) func(c *call, projected, mask, past, bias tensor) tensor {
	heads, widths, masked := a.count("num_heads", 0), a.ints("qkv_hidden_sizes"), maskedAttention(a)
	a.fixed("past_present_share_buffer", 0)
	a.fixed("do_rotary", 0)
	a.fixed("rotary_embedding_dim", 0)
	return func(c *call, projected, mask, past, bias tensor) tensor {
		check(projected.Err())
		parts := projected.Split(-1, perAxis("qkv_hidden_sizes", widths, 3, projected.Size(-1)/3)...)
		q, k, v := splitHeads(parts[0], heads), splitHeads(parts[1], heads), splitHeads(parts[2], heads)
		if present(past) {
			k, v = afterPast(past.Index(0, 0), k), afterPast(past.Index(0, 1), v)
		}
		if c.wants(1) {
			c.set(1, tenon.Stack(0, k, v))
		}
		return mergeHeads(masked(q, k, mask, bias, k.SymbolicSize(2).Sub(q.SymbolicSize(2))).attend(q, k, v))
	}
}

func projectedAttention(a *attributes) function {
	attend := selfAttention(a)
	return func(c *call) tensor {
		c.refuse(6, "past_sequence_length")
		return attend(c, plus(c.in(0).MatMul(c.in(1)), c.optional(2)), c.optional(3), c.optional(4), c.optional(5))
	}
}

func quantizedAttention(a *attributes) function {
	attend := selfAttention(a)
	return func(c *call) tensor {
		sums := integerProduct(c.in(0), c.optional(6), c.in(1), c.columnZero(7, c.in(1)))
		projected := sums.Cast(tenon.F32).Mul(widened(c.single(3)).Mul(widened(c.in(4)))).Cast(c.in(2).DType())
		return attend(c, projected.Add(c.in(2)), c.optional(5), c.optional(8), tensor{})
	}
}

func multiHeadAttention(a *attributes) function {
	heads, masked := a.count("num_heads", 0), maskedAttention(a)
	return func(c *call) tensor {
		c.refuse(8, "past_sequence_length")
		c.refuse(9, "cache_indirection")
		q, k, v := c.separateProjections()
		biases := make([]tensor, 3)
		if c.has(3) {
			biases = c.in(3).Split(0, q.Size(2), q.Size(2), tenon.Auto)
		}
		q = splitHeads(plus(q, biases[0]), heads)
		// Keys and values that come in heads have had their biases.
		if k.Rank() == 3 {
			k, v = splitHeads(plus(k, biases[1]), heads), splitHeads(plus(v, biases[2]), heads)
		}
		fresh := k.SymbolicSize(2)
		k, v = afterPast(c.optional(6), k), afterPast(c.optional(7), v)
		c.set(1, k)
		c.set(2, v)
		o := masked(q, k, c.optional(4), c.optional(5), k.SymbolicSize(2).Sub(fresh))
		if c.wants(3) {
			c.set(3, o.spelledOut(q, k)[afterMask])
		}
		return mergeHeads(o.attend(q, k, v))
	}
}

// separateProjections returns MultiHeadAttention's queries, keys and values. All of them, or the last two,
// may come packed in one input, as {batch, position, head, which, feature}.
func (c *call) separateProjections() (q, k, v tensor) {
	part := func(packed tensor, i int) tensor { return packed.Index(3, i).Merge(tenon.Unnamed, 2, 3) }
	switch {
	case !c.has(1):
		packed := c.ofRank(0, 5, 5)
		return part(packed, 0), part(packed, 1), part(packed, 2)
	case !c.has(2):
		packed := c.ofRank(1, 5, 5)
		return c.ofRank(0, 3, 3), part(packed, 0), part(packed, 1)
	}
	return c.ofRank(0, 3, 3), c.ofRank(1, 3, 4), c.in(2)
}

func microsoftCausalConv(a *attributes) function {
	a.fixed("ndim", 1)
	a.fixed("state_channels_last", -1)
	for _, name := range []string{
		"channels_last", "input_channels", "input_channel_offset",
		"state_window", "state_length", "state_update_capacity",
	} {
		a.fixed(name, 0)
	}
	return causalConvWithState(a)
}

// microsoftLinearAttention repeats the queries and the keys where they have fewer heads than the values.
func microsoftLinearAttention(a *attributes) function {
	a.fixed("state_window", 0)
	queryHeads, valueHeads := a.count("q_num_heads", 0), a.count("kv_num_heads", 0)
	for name, heads := range map[string]int{"q_num_heads": max(queryHeads, valueHeads), "kv_num_heads": valueHeads} {
		a.unread[name] = &wire.Attribute{Kind: wire.KindInt, Ints: []int64{int64(heads)}}
	}
	attend := linearAttention(a)
	return func(c *call) tensor {
		features, inputs := c.ofRank(0, 3, 3).Size(2)/queryHeads, slices.Clone(c.inputs)
		for i := range 2 {
			if heads := c.ofRank(i, 3, 3).Size(2) / max(features, 1); heads < valueHeads {
				inputs[i] = valueOf(mergeHeads(splitHeads(c.in(i), heads).RepeatEach(1, valueHeads/heads)))
			}
		}
		return c.applied(attend, inputs...)
	}
}
