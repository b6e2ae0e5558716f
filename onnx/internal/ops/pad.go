package ops

import "github.com/tenon-ml/tenon"

var padModes = map[string]tenon.PadMode{
	"constant": tenon.PadConstant, "edge": tenon.PadEdge, "reflect": tenon.PadReflect, "wrap": tenon.PadWrap,
}

func pad(a *attributes) function {
	mode, readPads := padModes[a.choice("mode", "constant", "edge", "reflect", "wrap")], a.sizesOrInput("pads", 1, 11)
	var fill float64
	if a.opset < 11 {
		fill = a.float("value", 0)
	}
	return func(c *call) tensor {
		x, pads := c.in(0), readPads(c)
		var filler tensor
		if mode == tenon.PadConstant {
			filler = x.Const(fill)
			if c.has(2) {
				filler = c.in(2).Reshape()
			}
		}
		list, count := c.ints(3), x.Rank()
		if list != nil {
			count = len(list)
		}
		if len(pads) != 2*count {
			fail("%d axes need twice as many pads, not %v", count, pads)
		}
		for i, at := range axesOrAll(list, count, x.Rank()) {
			if mode == tenon.PadConstant {
				x = padded(x, at, pads[i], pads[i+count], filler)
			} else {
				x = paddedFromSelf(x, at, pads[i].Int(), pads[i+count].Int(), mode)
			}
		}
		return x
	}
}

// paddedFromSelf cuts first, since what is cut off is no source for the other end's padding.
func paddedFromSelf(x tensor, a axis, before, after int, mode tenon.PadMode) tensor {
	if before < 0 || after < 0 {
		x = x.Pad(a, min(before, 0), min(after, 0), tenon.PadOptions{})
	}
	if before > 0 || after > 0 {
		x = x.Pad(a, max(before, 0), max(after, 0), tenon.PadOptions{Mode: mode})
	}
	return x
}

// padded adds a filler of rank 0 at the ends of an axis. A negative padding may remove some of the other end's.
func padded(x tensor, a axis, before, after tenon.Size, filler tensor) tensor {
	if !anyVaries(before, after) {
		return padThenCut(x, a, before.Int(), after.Int(), tenon.PadOptions{Value: filler})
	}
	border := func(size tenon.Size) tensor { return filler.BroadcastTo(resizedShape(x, a, greater(size, sizeZero))) }
	x = tenon.Concat(a, border(before), x, border(after))
	check(x.Err())
	start, end := negated(lesser(before, sizeZero)), x.SymbolicSize(a).Add(lesser(after, sizeZero))
	if end.Less(start) {
		fail("%w: a padding of %d and %d removes more than axis %d has", tenon.ErrShape, before.Int(), after.Int(), a)
	}
	return x.SliceSized(a, start, end, 1)
}

func padThenCut(x tensor, a axis, before, after int, o tenon.PadOptions) tensor {
	if before > 0 || after > 0 {
		x = x.Pad(a, max(before, 0), max(after, 0), o)
	}
	if before < 0 || after < 0 {
		x = x.Pad(a, min(before, 0), min(after, 0), o)
	}
	return x
}

// fitted cuts an axis to a size, or pads it with zeros.
func fitted(x tensor, a axis, size tenon.Size) tensor {
	return padded(x, a, sizeZero, size.Sub(x.SymbolicSize(a)), x.Const(0))
}

func centerCropPad(a *attributes) function {
	list := a.ints("axes")
	return func(c *call) tensor {
		x, sizes := c.in(0), c.sizeList(1)
		for i, at := range axesOrAll(list, len(sizes), x.Rank()) {
			added := sizes[i].Sub(x.SymbolicSize(at))
			before := truncatedQuotient(added, tenon.FixedSize(2))
			x = padded(x, at, before, added.Sub(before), x.Const(0))
		}
		return x
	}
}
