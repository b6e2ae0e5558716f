package ops

import "github.com/tenon-ml/tenon"

// cacheCoding is how GroupQueryAttention stores its keys or its values. The zero value keeps the floats.
type cacheCoding struct {
	bits  int
	scale tensor // broadcasts against {batch, head, position, feature}
}

// readCacheCoding reads the attribute that says whether a cache is quantised. The scales are an input.
func readCacheCoding(a *attributes, name string, scales, bits int) func(c *call, x tensor) cacheCoding {
	if a.choice(name, "NONE", "PER_TENSOR", "PER_CHANNEL") == "NONE" {
		return func(*call, tensor) cacheCoding { return cacheCoding{} }
	}
	if bits != 4 && bits != 8 {
		fail("kv_cache_bit_width is %d, not 4 or 8", bits)
	}
	return func(c *call, x tensor) cacheCoding {
		if c.has(pastKeys) && c.in(pastKeys).DType().IsFloat() {
			fail("a quantised cache of %v is not supported", c.in(pastKeys).DType())
		}
		scale := widened(c.in(scales))
		if scale.Shape().Count() == 1 {
			return cacheCoding{bits, scale.Reshape()}
		}
		return cacheCoding{bits, scale.Reshape(x.Size(1), 1, x.Size(3))}
	}
}

// encoded gives signed bytes, or pairs of 4-bit integers that are lifted to be unsigned.
func (k cacheCoding) encoded(x tensor) tensor {
	if k.bits == 0 {
		return x
	}
	steps := widened(x).Div(k.scale).Round().ClampScalar(-middle(k.bits), middle(k.bits)-1)
	if k.bits == 8 {
		return steps.Cast(tenon.I8)
	}
	steps = steps.AddScalar(middle(k.bits))
	return steps.SliceStep(-1, 0, x.Size(-1), 2).Add(steps.SliceStep(-1, 1, x.Size(-1), 2).MulScalar(16)).Cast(tenon.U8)
}

func (k cacheCoding) decoded(cache tensor, dt tenon.DType) tensor {
	switch k.bits {
	case 0:
		return cache
	case 8:
		return cache.Cast(tenon.F32).Mul(k.scale).Cast(dt)
	}
	return unpacked(cache, k.bits).Cast(tenon.F32).SubScalar(middle(k.bits)).Mul(k.scale).Cast(dt)
}

// cached writes x into a cache, which grows if it has fewer than total positions.
func cached(past, x, starts tensor, total tenon.Size) tensor {
	if !present(past) {
		past = x.Slice(2, 0, 0)
	}
	cache := fitted(past, 2, greater(total, past.SymbolicSize(2)))
	return cache.ScatterSequence(2, 0, starts, x, tenon.SequenceOptions{})
}

// slidingCache holds the latest positions from its first row on. When it is full,
// it evicts as many as it can spare and still hold a window.
type slidingCache struct{ capacity, window int }

// evicted returns how many positions are gone once so many have been written.
func (s slidingCache) evicted(written tensor) tensor {
	step := float64(s.capacity - s.window + 1)
	excess := written.SubScalar(float64(s.capacity)).MaximumScalar(0)
	return excess.AddScalar(step - 1).FloorDivScalar(step).MulScalar(step)
}

// kept returns the cache that holds each batch entry's rows of x from start to end, and then zeros.
func (s slidingCache) kept(x, start, end tensor) tensor {
	rows := start.Unsqueeze(1).Add(iota64(s.capacity))
	held := rows.Less(end.Unsqueeze(1))
	picked := x.SwapAxes(1, 2).GatherND(1, tenon.Where(held, rows, rows.Const(0)).Unsqueeze(2)).SwapAxes(1, 2)
	return tenon.Where(held.Unsqueeze(1).Unsqueeze(3), picked, x.Const(0))
}
