package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// sliceBounds clamps a slice as ONNX does, and returns its first element and how many it has.
func sliceBounds(size, start, end tenon.Size, step int) (first, count tenon.Size) {
	lowest, highest := sizeZero, size
	if step < 0 {
		lowest, highest = tenon.FixedSize(-1), size.Sub(sizeOne)
		// ONNX Runtime reads the largest integer as "to the end" in either direction.
		if !end.Varies() && (end.Int() == math.MaxInt32 || end.Int() == math.MaxInt) {
			end = tenon.FixedSize(math.MinInt)
		}
	}
	// Each bound is compared before it meets a size in a sum, which one that means "to the end" would fix.
	clamped := func(bound, lowest tenon.Size) tenon.Size {
		switch {
		case !bound.Less(sizeZero):
			return lesser(bound, highest)
		case bound.Less(negated(size)):
			return lesser(lowest, highest)
		}
		return bound.Add(size)
	}
	first = clamped(start, sizeZero)
	distance := clamped(end, lowest).Sub(first)
	if step < 0 {
		distance = negated(distance)
	}
	if !sizeZero.Less(distance) {
		return sizeZero, sizeZero
	}
	stride := tenon.FixedSize(abs(max(step, -math.MaxInt)))
	return first, distance.Sub(sizeOne).Div(stride).Add(sizeOne)
}

// listBounds is sliceBounds for a list on the host.
func listBounds(length int, start, end tenon.Size, step int) (first, count int) {
	from, taken := sliceBounds(tenon.FixedSize(length), start, end, step)
	return from.Int(), taken.Int()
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
	readStarts := a.sizesOrInput("starts", 1, 10)
	readEnds := a.sizesOrInput("ends", 2, 10)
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
		if in := c.hosts(1); in != nil && len(axes) == 1 && !anyVaries(starts[0], ends[0]) {
			first, count := listBounds(len(in[0].ints), starts[0], ends[0], steps[0])
			picked := make([]integer, count)
			for i := range picked {
				picked[i] = in[0].ints[first+i*steps[0]]
			}
			return c.setHost(in[0].dtype, false, picked)
		}
		x, m := c.in(0), c.value(0).matrix
		for i, at := range axes {
			first, count := sliceBounds(sizes[at], starts[i], ends[i], steps[i])
			x = sliced(x, at, first, count, steps[i])
			if m != nil {
				m = m.sliced(at, first.Int(), count.Int(), steps[i])
			}
		}
		return c.setMatrix(x, m)
	}
}

func sliced(x tensor, a axis, first, count tenon.Size, step int) tensor {
	if !sizeOne.Less(count) {
		return x.SliceSized(a, first, first.Add(count), 1)
	}
	final := first.Add(count.Sub(sizeOne).Mul(tenon.FixedSize(step)))
	if step < 0 {
		return x.SliceSized(a, final, first.Add(sizeOne), -step).Reverse(a)
	}
	return x.SliceSized(a, first, final.Add(sizeOne), step)
}
