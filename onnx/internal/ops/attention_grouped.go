package ops

import "github.com/tenon-ml/tenon"

// The inputs of GroupQueryAttention, after the queries, keys and values.
const (
	pastKeys = 3 + iota
	pastValues
	lastKeys
	totalLength
	cosines
	sines
	positionIDs
	attentionBias
	headSinks
	keyScales
	valueScales
	queryNorm
	keyNorm
	queryLengths
)

// groupQuery holds the attributes of GroupQueryAttention.
type groupQuery struct {
	attender
	heads, keyHeads, window  int
	causal, smooth, evicts   bool
	rotates, interleaved     bool
	queryEpsilon, keyEpsilon float64
	keyCoding, valueCoding   func(c *call, x tensor) cacheCoding
}

func groupQueryAttention(a *attributes) function {
	epsilon := float32(a.float("qk_norm_epsilon", 1e-6))
	g := groupQuery{
		attender:     declaredAttender(a),
		heads:        a.count("num_heads", 0),
		keyHeads:     a.count("kv_num_heads", 0),
		window:       a.int("local_window_size", -1),
		causal:       a.int("causal", 1) != 0,
		smooth:       a.int("smooth_softmax", 0) == 1,
		evicts:       a.flag("sliding_window_cache"),
		rotates:      a.flag("do_rotary"),
		interleaved:  a.flag("rotary_interleaved"),
		queryEpsilon: a.float("q_norm_epsilon", epsilon),
		keyEpsilon:   a.float("k_norm_epsilon", epsilon),
	}
	if g.evicts && g.window < 1 || !g.causal && g.window >= 0 {
		fail("a local_window_size of %d does not fit its other attributes", g.window)
	}
	a.fixed("qk_output", 0)
	bits := a.int("kv_cache_bit_width", 0)
	g.keyCoding = readCacheCoding(a, "k_quant_type", keyScales, bits)
	g.valueCoding = readCacheCoding(a, "v_quant_type", valueScales, bits)
	return g.apply
}

func (g groupQuery) apply(c *call) tensor {
	c.refuse(queryLengths, "query_seqlens")
	q, k, v := g.split(c)
	o, total, fresh := g.attender, c.size(totalLength), q.SymbolicSize(2)
	ends := c.in(lastKeys).Cast(tenon.I64).Flatten().AddScalar(1)
	// A first prompt may be padded on the right; anything later ends each entry's keys.
	starts := ends.Sub(sizeTensor(fresh))
	if fresh.Equal(total) {
		starts = tenon.Full(starts.SymbolicShape(), 0)
	}
	if g.rotates {
		at := starts.Unsqueeze(1).Add(indicesTo(fresh))
		if c.has(positionIDs) {
			at = givenPositions(c.in(positionIDs), q.SymbolicSize(0), fresh, fresh.Equal(total))
		}
		cos, sin := c.in(cosines).Take(0, at), c.in(sines).Take(0, at)
		q, k = rotated(q, cos, sin, g.interleaved), rotated(k, cos, sin, g.interleaved)
	}
	keys, values := g.keyCoding(c, k), g.valueCoding(c, v)
	k, v = keys.encoded(k), values.encoded(v)
	if g.evicts {
		c.refuse(attentionBias, "attention_bias")
		cache := slidingCache{c.ofRank(pastKeys, 4, 4).Size(2), g.window}
		if cache.capacity < g.window {
			fail("with sliding_window_cache the past needs at least %d positions, not %d", g.window, cache.capacity)
		}
		gone := cache.evicted(starts)
		shift, room := cache.evicted(ends).Sub(gone), fresh.Add(tenon.FixedSize(cache.capacity))
		starts, ends = starts.Sub(gone), ends.Sub(gone)
		k, v = cached(c.in(pastKeys), k, starts, room), cached(c.in(pastValues), v, starts, room)
		c.set(1, cache.kept(k, shift, ends))
		c.set(2, cache.kept(v, shift, ends))
	} else {
		k, v = cached(c.optional(pastKeys), k, starts, total), cached(c.optional(pastValues), v, starts, total)
		c.set(1, k)
		c.set(2, v)
	}
	k, v = keys.decoded(k, q.DType()), values.decoded(v, q.DType())
	o.KeyLength = ends
	if g.causal {
		o.hideFuture(starts)
	}
	o.Window = max(g.window, 0)
	if g.window == 0 {
		o.Mask = tenon.Scalar(false) // a window of no keys
	}
	if c.has(attentionBias) {
		o.Bias = biasFor(c.in(attentionBias), k)
	}
	switch {
	case c.has(headSinks):
		return mergeHeads(o.attendWithSinks(q, k, v, along(c.in(headSinks), 1, 4)))
	case g.smooth:
		return mergeHeads(o.attendWithSinks(q, k, v, q.Const(0)))
	}
	return mergeHeads(o.attend(q, k, v))
}

// split returns the queries, keys and values in heads, with any norms applied.
func (g groupQuery) split(c *call) (q, k, v tensor) {
	if c.has(1) {
		q, k, v = splitHeads(c.in(0), g.heads), splitHeads(c.in(1), g.keyHeads), splitHeads(c.in(2), g.keyHeads)
	} else {
		parts := splitHeads(c.in(0), g.heads+2*g.keyHeads).Split(1, g.heads, g.keyHeads, g.keyHeads)
		q, k, v = parts[0], parts[1], parts[2]
	}
	if c.has(queryNorm) || c.has(keyNorm) {
		q, k = q.RMSNorm(-1, g.queryEpsilon).Mul(c.in(queryNorm)), k.RMSNorm(-1, g.keyEpsilon).Mul(c.in(keyNorm))
	}
	return q, k, v
}

// attendWithSinks adds a score for each head to the softmax. It is that of one more key, whose value is zero.
func (a attender) attendWithSinks(q, k, v, sinks tensor) tensor {
	keys := k.SymbolicSize(2)
	withSink := func(x tensor, over axis, filler tensor) tensor { return padded(x, over, sizeOne, sizeZero, filler) }
	o := attender{tenon.AttentionOptions{Scale: a.Scale, Softcap: a.Softcap}}
	o.Mask = withSink(a.visible(q.SymbolicSize(2), keys), -1, tenon.Scalar(true))
	o.Bias = tenon.Where(indicesTo(keys.Add(sizeOne)).EqualScalar(0), sinks, q.Const(0))
	if present(a.Bias) {
		o.Bias = o.Bias.Add(withSink(a.Bias, -1, q.Const(0)))
	}
	return o.attend(q, withSink(k, 2, k.Const(0)), withSink(v, 2, v.Const(0)))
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
