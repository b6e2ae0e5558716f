package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// sequence returns the items of the first input.
func (c *call) sequence() []*value {
	if c.value(0).kind != sequenceKind {
		fail("input 0 is not a sequence")
	}
	return c.inputs[0].items
}

func (c *call) setSequence(i int, items []*value) tensor {
	bytes := 0
	for _, item := range items {
		if item.kind != tensorKind && item.kind != stringKind && item.kind != mapKind {
			fail("a sequence holds only tensors and maps")
		}
		bytes += item.footprint()
		c.checkMemory(bytes)
	}
	return c.setValue(i, &value{kind: sequenceKind, items: items})
}

// footprint is what keeping a tensor takes. A large one counts towards the memory limit by itself.
func (v *value) footprint() int {
	const uncounted = 64 << 10
	if !present(v.tensor) || anyVaries(symbolicSizes(v.tensor)...) {
		return tensorOverhead // and a traced one holds no elements
	}
	return tensorOverhead + min(v.tensor.Shape().Bytes(), uncounted)
}

func valueOf(t tensor) *value {
	check(t.Err())
	return &value{tensor: t}
}

func sequenceEmpty(a *attributes) function {
	a.ignore("dtype") // the items bring their own
	return sequenceConstruct
}

func sequenceConstruct(c *call) tensor { return c.setSequence(0, c.values(0)) }

func sequenceLength(c *call) tensor {
	return c.setValue(0, hostSizes(true, tenon.FixedSize(len(c.sequence()))))
}

func sequenceAt(c *call) tensor {
	items := c.sequence()
	return c.setValue(0, items[wrapped(int64(c.int(1)), len(items))])
}

func sequenceInsert(c *call) tensor {
	items := c.sequence()
	at := c.intOr(2, len(items))
	if at != len(items) {
		at = wrapped(int64(at), len(items))
	}
	return c.setSequence(0, slices.Concat(items[:at], []*value{c.value(1)}, items[at:]))
}

func sequenceErase(c *call) tensor {
	items := c.sequence()
	at := wrapped(int64(c.intOr(1, -1)), len(items))
	return c.setSequence(0, slices.Concat(items[:at], items[at+1:]))
}

func concatFromSequence(a *attributes) function {
	at, stack := a.require("axis").int("axis", 0), a.flag("new_axis")
	return func(c *call) tensor {
		items := c.sequence()
		if len(items) == 0 {
			fail("the sequence is empty")
		}
		c.runIfMany(len(items))
		rank := items[0].shape().Rank()
		if stack {
			rank++
		}
		j := joiner{evaluation: c.evaluation, axis: axis(position(at, rank))}
		for _, item := range items {
			t := item.asTensor()
			if stack {
				t = t.Unsqueeze(j.axis)
			}
			j.add(t)
		}
		return j.joined()
	}
}

func splitToSequence(a *attributes) function {
	at, keep := a.int("axis", 0), a.int("keepdims", 1) != 0
	return func(c *call) tensor {
		x, sizes := c.in(0), c.ints(1)
		cut := axisOf(x, at)
		if !c.has(1) || len(c.sizes(1)) == 0 {
			each, total := c.intOr(1, 1), x.Size(cut)
			if each < 1 || total/each > mostRead {
				fail("cannot cut %v into parts of %d, of which the limit is %d", x.Shape(), each, mostRead)
			}
			sizes = slices.Repeat([]int{each}, total/each)
			if total%each > 0 {
				sizes = append(sizes, total%each)
			}
		}
		c.runIfMany(len(sizes))
		c.record(len(sizes))
		start := 0
		parts := mapped(sizes, func(size int) *value {
			check(c.ctx.Err())
			if size < 0 || size > x.Size(cut)-start {
				fail("%w: a part of %d from %d does not fit in %v", tenon.ErrShape, size, start, x.Shape())
			}
			part := x.Slice(cut, start, start+size)
			start += size
			// ONNX ignores keepdims beside a split, but PyTorch writes unbind with a split of 1.
			if !keep && size == 1 && (!c.has(1) || len(c.sizes(1)) == 0 && sizes[0] == 1) {
				part = part.Squeeze(cut)
			}
			return valueOf(part)
		})
		if start != x.Size(cut) {
			fail("%w: the parts add up to %d, and leave some of %v", tenon.ErrShape, start, x.Shape())
		}
		return c.setSequence(0, parts)
	}
}

func sequenceMap(a *attributes) function {
	body := a.graph("body")
	return func(c *call) tensor {
		c.runIfMany(len(c.sequence()))
		results, bytes := make([][]*value, len(body.outputs)), 0
		for i := range c.sequence() {
			arguments := mapped(c.values(0), func(v *value) *value {
				if v.kind == sequenceKind {
					return v.items[wrapped(int64(i), len(v.items))]
				}
				return v
			})
			for j, result := range c.evaluate(body, arguments...) {
				results[j] = append(results[j], result)
				bytes += result.footprint()
				c.checkMemory(bytes)
			}
		}
		for j, items := range results {
			c.setSequence(j, items)
		}
		return tensor{}
	}
}

func optional(a *attributes) function {
	a.ignore("type") // which an empty value does not need
	return func(c *call) tensor {
		if c.has(0) {
			return identity(c)
		}
		return c.setValue(0, &value{kind: emptyKind})
	}
}

func (c *call) holds(i int) bool { return c.has(i) && c.inputs[i].kind != emptyKind }

func optionalHasElement(c *call) tensor { return c.setValue(0, hostBool(c.holds(0))) }

func optionalGetElement(c *call) tensor {
	if !c.holds(0) {
		fail("the optional value is empty")
	}
	return identity(c)
}
