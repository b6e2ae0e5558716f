package ops

import "github.com/tenon-ml/tenon"

// maskedAttention reads what ONNX Runtime's Attention and MultiHeadAttention have in common.
// The result attends to keys of which the first few are past ones, and merges the heads.
func maskedAttention(a *attributes) func(q, k, v, mask, bias tensor, past tenon.Size) tensor {
	scale, causal, penalty := a.float("scale", 0), a.flag("unidirectional"), a.float("mask_filter_value", -10000)
	return func(q, k, v, mask, bias tensor, past tenon.Size) tensor {
		o := attender{AttentionOptions: tenon.AttentionOptions{Scale: scale, Bias: bias}}
		if present(mask) {
			kept := keysKept(mask, q.SymbolicSize(0), k.SymbolicSize(2))
			o.Bias = plus(tenon.Where(kept, q.Const(0), q.Const(penalty)), bias)
		}
		if causal {
			o.hideFuture(sizeTensor(past))
		}
		return mergeHeads(o.attend(q, k, v))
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

func projectedAttention(a *attributes) function {
	heads, widths, attend := a.count("num_heads", 0), a.ints("qkv_hidden_sizes"), maskedAttention(a)
	a.fixed("past_present_share_buffer", 0)
	a.fixed("do_rotary", 0)
	a.fixed("rotary_embedding_dim", 0)
	return func(c *call) tensor {
		projected := plus(c.in(0).MatMul(c.in(1)), c.optional(2))
		parts := projected.Split(-1, perAxis("qkv_hidden_sizes", widths, 3, projected.Size(-1)/3)...)
		q, k, v := splitHeads(parts[0], heads), splitHeads(parts[1], heads), splitHeads(parts[2], heads)
		if past := c.optional(4); present(past) {
			k, v = afterPast(past.Index(0, 0), k), afterPast(past.Index(0, 1), v)
		}
		if c.wants(1) {
			c.set(1, tenon.Stack(0, k, v))
		}
		return attend(q, k, v, c.optional(3), c.optional(5), k.SymbolicSize(2).Sub(q.SymbolicSize(2)))
	}
}

func multiHeadAttention(a *attributes) function {
	heads, attend := a.count("num_heads", 0), maskedAttention(a)
	return func(c *call) tensor {
		c.refuse(8, "past_sequence_length")
		c.refuse(9, "cache_indirection")
		q, k := c.ofRank(0, 3, 3), c.ofRank(1, 3, 4)
		v, biases := c.in(2), make([]tensor, 3)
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
		return attend(q, k, v, c.optional(4), c.optional(5), k.SymbolicSize(2).Sub(fresh))
	}
}

func groupQueryAttention(a *attributes) function {
	heads, keyHeads, local := a.count("num_heads", 0), a.count("kv_num_heads", 0), a.int("local_window_size", -1)
	declared := declaredAttender(a)
	rotates, interleaved := a.flag("do_rotary"), a.flag("rotary_interleaved")
	if a.int("smooth_softmax", 0) == 1 {
		fail("smooth_softmax is not supported")
	}
	a.fixed("qk_output", 0)
	return func(c *call) tensor {
		c.refuse(11, "head_sink")
		var q, k, v tensor
		if c.has(1) {
			q, k, v = splitHeads(c.in(0), heads), splitHeads(c.in(1), keyHeads), splitHeads(c.in(2), keyHeads)
		} else {
			parts := splitHeads(c.in(0), heads+2*keyHeads).Split(1, heads, keyHeads, keyHeads)
			q, k, v = parts[0], parts[1], parts[2]
		}
		o, total, fresh := declared, c.size(6), q.SymbolicSize(2)
		o.KeyLength = c.in(5).Cast(tenon.I64).Flatten().AddScalar(1)
		// A first prompt may be padded on the right; anything later ends each entry's keys.
		starts := o.KeyLength.Sub(sizeTensor(fresh))
		if fresh.Equal(total) {
			starts = tenon.Full(starts.SymbolicShape(), 0)
		}
		positions := starts.Unsqueeze(1).Add(indicesTo(fresh))
		if rotates {
			at := positions
			if c.has(9) {
				at = givenPositions(c.in(9), q.SymbolicSize(0), fresh, fresh.Equal(total))
			}
			cos, sin := c.in(7).Take(0, at), c.in(8).Take(0, at)
			q, k = rotated(q, cos, sin, interleaved), rotated(k, cos, sin, interleaved)
		}
		k, v = cached(c.optional(3), k, starts, total), cached(c.optional(4), v, starts, total)
		c.set(1, k)
		c.set(2, v)
		o.hideFuture(starts)
		o.Window = max(local, 0)
		if local == 0 {
			o.Mask = tenon.Scalar(false) // a window of no keys
		}
		if bias := c.optional(10); present(bias) {
			o.Bias = biasFor(bias, k)
		}
		return mergeHeads(o.attend(q, k, v))
	}
}

// givenPositions reads position_ids. The operator defines a first prompt to count on from their first element.
func givenPositions(ids tensor, batch, count tenon.Size, firstPrompt bool) tensor {
	sizes := symbolicSizes(ids)
	if len(sizes) != 2 || !sizes[0].Equal(batch) || sizes[1].Less(count) {
		fail("position_ids is %v, for a batch of %d with %d positions", ids.Shape(), batch.Int(), count.Int())
	}
	if firstPrompt {
		return ids.Slice(0, 0, 1).Slice(1, 0, 1).Add(indicesTo(count))
	}
	return ids.SliceSized(1, sizeZero, count, 1)
}

// cached writes x into a cache, which grows if it has fewer than total positions.
func cached(past, x, starts tensor, total tenon.Size) tensor {
	if !present(past) {
		past = x.Slice(2, 0, 0)
	}
	cache := fitted(past, 2, greater(total, past.SymbolicSize(2)))
	return cache.ScatterSequence(2, 0, starts, x, tenon.SequenceOptions{})
}
