package ops

import "github.com/tenon-ml/tenon"

func gather(a *attributes) function {
	at := a.int("axis", 0)
	return func(c *call) tensor {
		sizes := c.sizes(0)
		from := position(at, len(sizes))
		if in := c.hosts(2); in != nil && !in[1].varies() {
			pick := func(i integer) integer { return in[0].ints[wrapped(i.fixed(), len(in[0].ints))] }
			return c.setHost(in[0].dtype, in[1].scalar, mapped(in[1].ints, pick))
		}
		if h := c.value(1).host; h != nil && h.scalar {
			i := wrappedSize(h.ints[0].asSize(), sizes[from])
			return c.in(0).SliceSized(axis(from), i, i.Add(sizeOne), 1).Squeeze(axis(from))
		}
		return c.in(0).Take(axis(from), c.in(1))
	}
}

// wrapped checks an index, and counts it from the start.
func wrapped(i int64, size int) int {
	return wrappedSize(tenon.FixedSize(saturated(i)), tenon.FixedSize(size)).Int()
}

func wrappedSize(i, size tenon.Size) tenon.Size {
	if i.Less(negated(size)) || !i.Less(size) {
		fail("%w: %d for a size of %d", tenon.ErrIndex, i.Int(), size.Int())
	}
	if i.Less(sizeZero) {
		return i.Add(size)
	}
	return i
}

func gatherElements(a *attributes) function {
	at := a.int("axis", 0)
	return func(c *call) tensor { return c.in(0).TakeAlong(axisOf(c.in(0), at), c.in(1)) }
}

func gatherND(a *attributes) function {
	batch := a.int("batch_dims", 0)
	return func(c *call) tensor { return c.in(0).GatherND(batch, c.in(1)) }
}

var combiners = map[string]tenon.Combine{
	"none": tenon.Overwrite, "add": tensor.Add, "mul": tensor.Mul, "max": tensor.Maximum, "min": tensor.Minimum,
}

var boolCombiners = map[string]tenon.Combine{
	"none": tenon.Overwrite, "add": tensor.Or, "mul": tensor.And, "max": tensor.Or, "min": tensor.And,
}

// places are the elements that some indices address.
type places struct {
	gather  func(x tensor) tensor
	scatter func(x, updates tensor, combine tenon.Combine) tensor
}

// scatterer reads how updates combine with what they meet.
func scatterer(a *attributes) func(p places, x, updates tensor) tensor {
	reduction := a.choice("reduction", "none", "add", "mul", "max", "min", "mean")
	if reduction == "mean" {
		return places.mean
	}
	return func(p places, x, updates tensor) tensor {
		if x.DType() == tenon.Bool {
			return p.scatter(x, updates, boolCombiners[reduction])
		}
		return p.scatter(x, updates, combiners[reduction])
	}
}

// mean averages each element with its updates. It rounds integers down, and no sum overflows.
func (p places) mean(x, updates tensor) tensor {
	dt, wide := x.DType(), tenon.I64
	switch {
	case dt.IsFloat():
		wide = tenon.F64
	case dt == tenon.U64:
		wide = dt
	case dt == tenon.Bool || dt == tenon.C64 || dt == tenon.C128:
		fail("%w: there is no mean of %v", tenon.ErrDType, dt)
	}
	x, updates = x.Cast(wide), updates.Cast(wide)
	counts := p.scatter(tenon.Full(x.SymbolicShape(), 1), tenon.Full(updates.SymbolicShape(), 1), tensor.Add)
	sumOfShares := func(share func(t, count tensor) tensor) tensor {
		return p.scatter(share(x, counts), share(updates, p.gather(counts)), tensor.Add)
	}
	if !dt.IsFloat() {
		return sumOfShares(tensor.FloorDiv).Add(sumOfShares(tensor.Mod).FloorDiv(counts)).Cast(dt)
	}
	means := p.scatter(x, updates, tensor.Add).Div(counts)
	if dt == tenon.F64 {
		return tenon.Where(means.IsFinite(), means, sumOfShares(tensor.Div))
	}
	return means.Cast(dt)
}

func scatterElements(a *attributes) function {
	at, update := a.int("axis", 0), scatterer(a)
	return func(c *call) tensor {
		x := c.in(0)
		over, indices := axisOf(x, at), c.ofRank(1, x.Rank(), x.Rank())
		return update(places{
			func(x tensor) tensor { return x.TakeAlong(over, indices) },
			func(x, updates tensor, combine tenon.Combine) tensor {
				return x.PutAlong(over, indices, updates, combine)
			},
		}, x, c.in(2))
	}
}

func scatterND(a *attributes) function {
	update := scatterer(a)
	return func(c *call) tensor {
		return update(places{
			func(x tensor) tensor { return x.GatherND(0, c.in(1)) },
			func(x, updates tensor, combine tenon.Combine) tensor {
				return x.ScatterND(0, c.in(1), updates, combine)
			},
		}, c.in(0), c.in(2))
	}
}

func tensorScatter(a *attributes) function {
	at, o := a.int("axis", -2), tenon.SequenceOptions{Circular: a.choice("mode", "linear", "circular") == "circular"}
	return func(c *call) tensor {
		cache, starts := c.in(0), c.optional(2)
		if !present(starts) {
			starts = tenon.Full(sizedShape(tenon.I64, cache.SymbolicSize(0)), 0)
		}
		return cache.ScatterSequence(axisOf(cache, at), 0, starts, c.in(1), o)
	}
}

func reverseSequence(a *attributes) function {
	batch, time := a.int("batch_axis", 1), a.int("time_axis", 0)
	return func(c *call) tensor {
		x := c.in(0)
		return x.ReverseSequence(axisOf(x, time), axisOf(x, batch), c.in(1))
	}
}

func topK(a *attributes) function {
	at, order := a.int("axis", -1), tenon.Descending
	if a.int("largest", 1) == 0 {
		order = tenon.Ascending
	}
	a.ignore("sorted") // sorted is one of the orders that unsorted allows
	readK := func(c *call) int { return c.int(1) }
	if a.opset < 10 {
		k := a.count("k", 0)
		readK = func(*call) int { return k }
	}
	return func(c *call) tensor {
		values, indices := c.in(0).TopK(axisOf(c.in(0), at), readK(c), order)
		c.set(1, indices)
		return values
	}
}
