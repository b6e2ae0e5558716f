package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

func shape(a *attributes) function {
	start, end := a.int("start", 0), a.int("end", math.MaxInt)
	return func(c *call) tensor {
		sizes := c.sizes(0)
		first, count := listBounds(len(sizes), tenon.FixedSize(start), tenon.FixedSize(end), 1)
		return c.setValue(0, hostSizes(false, sizes[first:first+count]...))
	}
}

func size(c *call) tensor { return c.setValue(0, hostSizes(true, countOf(c.sizes(0)))) }

func reshape(a *attributes) function {
	allowZero := a.flag("allowzero")
	return func(c *call) tensor {
		c.value(1)
		old, sizes := c.sizes(0), c.sizeList(1)
		for i, size := range sizes {
			if !allowZero && size.Equal(sizeZero) {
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
		return reshapedTo(c.in(0), countOf(sizes[:cut]), countOf(sizes[cut:]))
	}
}

func squeeze(a *attributes) function {
	readAxes := a.intsOrInput("axes", 1, 13)
	return func(c *call) tensor {
		old := c.sizes(0)
		axes := distinctAxes(readAxes(c), len(old))
		var sizes []tenon.Size
		for i, size := range old {
			switch listed := slices.Contains(axes, axis(i)); {
			case listed && !size.Equal(sizeOne):
				fail("axis %d of %v does not have size 1", i, old)
			case !listed && len(axes) > 0 || !size.Equal(sizeOne):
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
			sizes = slices.Insert(sizes, int(at), sizeOne)
		}
		return c.reshaped(sizes)
	}
}

func transpose(a *attributes) function {
	order := a.ints("perm")
	return func(c *call) tensor {
		axes := axesOf(order, c.in(0).Rank())
		if m := c.value(0).matrix; m != nil && !slices.Equal(axes, span(0, 2)) {
			return c.setMatrix(c.in(0).Permute(axes...), m.transposed())
		}
		return c.in(0).Permute(axes...)
	}
}

func concat(a *attributes) function {
	at := a.require("axis").int("axis", 0)
	return func(c *call) tensor {
		in := c.hosts(len(c.inputs))
		differs := func(h *host) bool { return h.scalar || h.dtype != in[0].dtype }
		if in != nil && len(in) <= mostOnHost && !slices.ContainsFunc(in, differs) && position(at, 1) == 0 {
			parts := mapped(in, func(h *host) []integer { return h.ints })
			return c.setHost(in[0].dtype, false, slices.Concat(parts...))
		}
		c.runIfMany(len(c.inputs))
		parts := withoutEmpty(c.all(), at)
		j := joiner{evaluation: c.evaluation, axis: axisOf(parts[0], at)}
		for _, t := range parts {
			j.add(t)
		}
		return j.joined()
	}
}

// withoutEmpty drops the parts that add nothing to an axis, whatever their shapes: a cache that PyTorch starts as
// torch.tensor([]) has one axis. If all are empty, it keeps those of the highest rank.
func withoutEmpty(parts []tensor, at int) []tensor {
	isEmpty := func(t tensor) bool {
		over := axis(0)
		if rankOf(t) != 1 {
			over = axisOf(t, at)
		}
		return !t.SymbolicSize(over).Varies() && t.Size(over) == 0
	}
	if kept := slices.DeleteFunc(slices.Clone(parts), isEmpty); len(kept) > 0 {
		return kept
	}
	rank := slices.Max(mapped(parts, tensor.Rank))
	return slices.DeleteFunc(parts, func(t tensor) bool { return t.Rank() < rank })
}

func split(a *attributes) function {
	at, readSizes := a.int("axis", 0), a.sizesOrInput("split", 1, 13)
	parts := len(a.node.outputs)
	if asked := a.int("num_outputs", parts); asked != parts || parts == 0 {
		fail("it has %d outputs for %d parts", parts, asked)
	}
	return func(c *call) tensor {
		x, sizes := c.in(0), readSizes(c)
		cut := axisOf(x, at)
		total := x.SymbolicSize(cut)
		if len(sizes) == 0 {
			sizes = slices.Repeat([]tenon.Size{ceilQuotient(total, tenon.FixedSize(parts))}, parts)
			sizes[parts-1] = total.Sub(sizes[0].Mul(tenon.FixedSize(parts - 1)))
		}
		starts, fits := []tenon.Size{sizeZero}, len(sizes) == parts
		for i, size := range sizes {
			fits = fits && !size.Less(sizeZero) && !total.Sub(starts[i]).Less(size)
			starts = append(starts, starts[i].Add(size))
		}
		if !fits || !starts[parts].Equal(total) {
			fail("%w: cannot cut %v into %d parts of sizes %v", tenon.ErrShape, x.Shape(), parts, sizes)
		}
		for i := range parts {
			c.set(i, x.SliceSized(cut, starts[i], starts[i+1], 1))
		}
		return tensor{}
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func tile(c *call) tensor {
	x, repeats := c.in(0), c.sizeList(1)
	if len(repeats) != x.Rank() {
		fail("%v needs a count for each axis, not %v", x.Shape(), repeats)
	}
	for i, n := range repeats {
		x = tiled(x, axis(i), n)
	}
	return x
}

func tiled(x tensor, a axis, count tenon.Size) tensor {
	if !count.Varies() || x.Rank() == tenon.MaxRank {
		return x.Tile(a, count.Int())
	}
	x = x.Unsqueeze(a)
	return x.BroadcastTo(resizedShape(x, a, count)).Merge(tenon.Unnamed, a, a+1)
}

func depthToSpace(a *attributes) function {
	block, channelsFirst := tenon.FixedSize(a.count("blocksize", 0)), a.choice("mode", "DCR", "CRD") == "CRD"
	return func(c *call) tensor {
		x, s := c.ofRank(0, 4, 4), c.sizes(0)
		depth := s[1].Div(block).Div(block)
		if channelsFirst {
			x = reshapedTo(x, s[0], depth, block, block, s[2], s[3]).Permute(0, 1, 4, 2, 5, 3)
		} else {
			x = reshapedTo(x, s[0], block, block, depth, s[2], s[3]).Permute(0, 3, 4, 1, 5, 2)
		}
		return reshapedTo(x, s[0], depth, s[2].Mul(block), s[3].Mul(block))
	}
}

func spaceToDepth(a *attributes) function {
	block, channelsFirst := tenon.FixedSize(a.count("blocksize", 0)), a.choice("mode", "DCR", "CRD") == "CRD"
	return func(c *call) tensor {
		x, s := c.ofRank(0, 4, 4), c.sizes(0)
		height, width := s[2].Div(block), s[3].Div(block)
		x = reshapedTo(x, s[0], s[1], height, block, width, block)
		if channelsFirst {
			x = x.Permute(0, 1, 3, 5, 2, 4)
		} else {
			x = x.Permute(0, 3, 5, 1, 2, 4)
		}
		return reshapedTo(x, s[0], s[1].Mul(block).Mul(block), height, width)
	}
}

func trilu(a *attributes) function {
	upper := a.int("upper", 1) != 0
	return func(c *call) tensor {
		if c.has(1) && c.size(1).Varies() {
			x, keeps := c.ofRank(0, 2, tenon.MaxRank), tensor.LessEqual
			if upper {
				keeps = tensor.GreaterEqual
			}
			return tenon.Where(keeps(diagonals(x), c.size(1).Tensor()), x, x.Const(0))
		}
		if upper {
			return c.in(0).Triu(c.intOr(1, 0))
		}
		return c.in(0).Tril(c.intOr(1, 0))
	}
}
