package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

func (c *call) sizes(i int) []int { return c.value(i).shape().Sizes() }

func shape(a *attributes) function {
	start, end := a.int("start", 0), a.int("end", math.MaxInt)
	return func(c *call) tensor {
		sizes := c.sizes(0)
		first, count := sliceBounds(len(sizes), start, end, 1)
		return c.setValue(0, hostInts(false, sizes[first:first+count]...))
	}
}

func size(c *call) tensor { return c.setValue(0, hostInts(true, product(c.sizes(0)))) }

func reshape(a *attributes) function {
	allowZero := a.flag("allowzero")
	return func(c *call) tensor {
		old, sizes := c.sizes(0), mapped(c.int64s(c.value(1)), saturated)
		for i, size := range sizes {
			if size == 0 && !allowZero {
				sizes[i] = old[position(i, len(old))]
			}
		}
		return c.reshaped(sizes)
	}
}

func flatten(a *attributes) function {
	at := a.int("axis", 1)
	return func(c *call) tensor {
		sizes, cut := c.sizes(0), at
		if cut != len(sizes) {
			cut = position(at, len(sizes))
		}
		return c.in(0).Reshape(product(sizes[:cut]), product(sizes[cut:]))
	}
}

func squeeze(a *attributes) function {
	readAxes := a.intsOrInput("axes", 1, 13)
	return func(c *call) tensor {
		old := c.sizes(0)
		axes := axesOf(readAxes(c), len(old))
		var sizes []int
		for i, size := range old {
			switch listed := slices.Contains(axes, axis(i)); {
			case listed && size != 1:
				fail("axis %d of %v does not have size 1", i, old)
			case size != 1 || !listed && len(axes) > 0:
				sizes = append(sizes, size)
			}
		}
		return c.reshaped(sizes)
	}
}

func unsqueeze(a *attributes) function {
	readAxes := a.intsOrInput("axes", 1, 13)
	return func(c *call) tensor {
		sizes, list := c.sizes(0), readAxes(c)
		if list == nil || len(list) > tenon.MaxRank {
			fail("it needs a list of at most %d axes", tenon.MaxRank)
		}
		for _, at := range slices.Sorted(slices.Values(axesOf(list, len(sizes)+len(list)))) {
			sizes = slices.Insert(sizes, int(at), 1)
		}
		return c.reshaped(sizes)
	}
}

func transpose(a *attributes) function {
	order := a.ints("perm")
	return func(c *call) tensor { return c.in(0).Permute(axesOf(order, c.in(0).Rank())...) }
}

func concat(a *attributes) function {
	at := a.require("axis").int("axis", 0)
	return func(c *call) tensor {
		in := c.hosts(len(c.inputs))
		differs := func(h *host) bool { return h.scalar || h.dtype != in[0].dtype }
		if in != nil && len(in) <= mostOnHost && !slices.ContainsFunc(in, differs) && position(at, 1) == 0 {
			return c.setHost(in[0].dtype, false, slices.Concat(mapped(in, func(h *host) []int64 { return h.ints })...))
		}
		c.runIfMany(len(c.inputs))
		j := joiner{evaluation: c.evaluation, axis: axisOf(c.in(0), at)}
		for _, t := range c.all() {
			j.add(t)
		}
		return j.joined()
	}
}

func split(a *attributes) function {
	at, readSizes := a.int("axis", 0), a.intsOrInput("split", 1, 13)
	parts := len(a.node.outputs)
	if asked := a.int("num_outputs", parts); asked != parts || parts == 0 {
		fail("it has %d outputs for %d parts", parts, asked)
	}
	return func(c *call) tensor {
		x, sizes := c.in(0), readSizes(c)
		cut := axisOf(x, at)
		if len(sizes) == 0 {
			total := x.Size(cut)
			sizes = slices.Repeat([]int{ceilDiv(total, parts)}, parts)
			sizes[parts-1] = total - sizes[0]*(parts-1)
		}
		if len(sizes) != parts || slices.Min(sizes) < 0 {
			fail("cannot cut %v into %d parts of sizes %v", x.Shape(), parts, sizes)
		}
		for i, part := range x.Split(cut, sizes...) {
			c.set(i, part)
		}
		return tensor{}
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func tile(c *call) tensor {
	x, repeats := c.in(0), c.ints(1)
	if len(repeats) != x.Rank() {
		fail("%v needs a count for each axis, not %v", x.Shape(), repeats)
	}
	for i, n := range repeats {
		x = x.Tile(axis(i), n)
	}
	return x
}

func depthToSpace(a *attributes) function {
	block, channelsFirst := a.count("blocksize", 0), a.choice("mode", "DCR", "CRD") == "CRD"
	return func(c *call) tensor {
		x, s := c.ranked(0, 4, 4)
		depth := s[1] / block / block
		if channelsFirst {
			x = x.Reshape(s[0], depth, block, block, s[2], s[3]).Permute(0, 1, 4, 2, 5, 3)
		} else {
			x = x.Reshape(s[0], block, block, depth, s[2], s[3]).Permute(0, 3, 4, 1, 5, 2)
		}
		return x.Reshape(s[0], depth, s[2]*block, s[3]*block)
	}
}

func spaceToDepth(a *attributes) function {
	block := a.count("blocksize", 0)
	return func(c *call) tensor {
		x, s := c.ranked(0, 4, 4)
		x = x.Reshape(s[0], s[1], s[2]/block, block, s[3]/block, block).Permute(0, 3, 5, 1, 2, 4)
		return x.Reshape(s[0], s[1]*block*block, s[2]/block, s[3]/block)
	}
}

func trilu(a *attributes) function {
	upper := a.int("upper", 1) != 0
	return func(c *call) tensor {
		if upper {
			return c.in(0).Triu(c.intOr(1, 0))
		}
		return c.in(0).Tril(c.intOr(1, 0))
	}
}
