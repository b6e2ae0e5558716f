package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// sliceBounds clamps a slice as ONNX does, and returns its first element and how many it has.
func sliceBounds(size, start, end, step int) (first, count int) {
	if start < 0 {
		start += size
	}
	if end < 0 {
		end += size
	}
	var distance int
	if step > 0 {
		first = min(max(start, 0), size)
		distance = min(max(end, 0), size) - first
	} else {
		first = min(max(start, 0), size-1)
		distance = first - min(max(end, -1), size-1)
	}
	if distance <= 0 {
		return 0, 0
	}
	return first, 1 + abs((distance-1)/step)
}

func abs(n int) int { return max(n, -n) }

// axesOrAll checks a list of axes, which if it is absent is the first count of them.
func axesOrAll(list []int, count, rank int) []axis {
	if list == nil && count <= rank {
		return span(0, count)
	}
	if len(list) != count {
		fail("there are values for %d axes, but the axes are %v of %d", count, list, rank)
	}
	return axesOf(list, rank)
}

func slice(a *attributes) function {
	readStarts := a.intsOrInput("starts", 1, 10)
	readEnds := a.intsOrInput("ends", 2, 10)
	readAxes := a.intsOrInput("axes", 3, 10)
	return func(c *call) tensor {
		sizes, starts, ends, steps := c.sizes(0), readStarts(c), readEnds(c), c.ints(4)
		if steps == nil {
			steps = slices.Repeat([]int{1}, len(starts))
		}
		if starts == nil || len(ends) != len(starts) || len(steps) != len(starts) || slices.Contains(steps, 0) {
			fail("the starts %v, ends %v and steps %v make no slice", starts, ends, steps)
		}
		axes := axesOrAll(readAxes(c), len(starts), len(sizes))
		if in := c.hosts(1); in != nil && len(axes) == 1 {
			first, count := sliceBounds(sizes[0], starts[0], ends[0], steps[0])
			picked := make([]int64, count)
			for i := range picked {
				picked[i] = in[0].ints[first+i*steps[0]]
			}
			return c.setHost(in[0].dtype, false, picked)
		}
		x := c.in(0)
		for i, at := range axes {
			first, count := sliceBounds(sizes[at], starts[i], ends[i], steps[i])
			x = sliced(x, at, first, count, steps[i])
		}
		return x
	}
}

func sliced(x tensor, a axis, first, count, step int) tensor {
	if count <= 1 {
		return x.Slice(a, first, first+count)
	}
	final := first + (count-1)*step
	if step < 0 {
		return x.SliceStep(a, final, first+1, -step).Reverse(a)
	}
	return x.SliceStep(a, first, final+1, step)
}

var padModes = map[string]tenon.PadMode{
	"constant": tenon.PadConstant, "edge": tenon.PadEdge, "reflect": tenon.PadReflect, "wrap": tenon.PadWrap,
}

func pad(a *attributes) function {
	mode, readPads := padModes[a.choice("mode", "constant", "edge", "reflect", "wrap")], a.intsOrInput("pads", 1, 11)
	var fill float64
	if a.opset < 11 {
		fill = a.float("value", 0)
	}
	return func(c *call) tensor {
		x, pads, o := c.in(0), readPads(c), tenon.PadOptions{Mode: mode}
		if mode == tenon.PadConstant {
			o.Value = x.Const(fill)
			if c.has(2) {
				o.Value = c.in(2).Reshape()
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
			before, after := pads[i], pads[i+count]
			if mode == tenon.PadConstant {
				x = padThenCut(x, at, before, after, o)
				continue
			}
			// What is cut off is no source for the other end's padding.
			if before < 0 || after < 0 {
				x = x.Pad(at, min(before, 0), min(after, 0), tenon.PadOptions{})
			}
			if before > 0 || after > 0 {
				x = x.Pad(at, max(before, 0), max(after, 0), o)
			}
		}
		return x
	}
}

// padThenCut lets a negative padding remove some of the other end's.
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
func fitted(x tensor, a axis, size int) tensor {
	return x.Pad(a, 0, size-x.Size(a), tenon.PadOptions{})
}

func centerCropPad(a *attributes) function {
	list := a.ints("axes")
	return func(c *call) tensor {
		x, sizes := c.in(0), c.ints(1)
		for i, at := range axesOrAll(list, len(sizes), x.Rank()) {
			added := sizes[i] - x.Size(at)
			x = x.Pad(at, added/2, added-added/2, tenon.PadOptions{})
		}
		return x
	}
}
