package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Slice takes the elements from start up to but not including end, which may be [End]. A negative
// bound counts from the end, and one out of range is an [ErrIndex].
func (t Tensor) Slice(a Axis, start, end int) Tensor {
	return t.slice("Slice", a, symbolic.Of(start), symbolic.Of(end), 1)
}

// SliceStep is [Tensor.Slice] with a positive step.
func (t Tensor) SliceStep(a Axis, start, end, step int) Tensor {
	return t.slice("SliceStep", a, symbolic.Of(start), symbolic.Of(end), step)
}

// SliceSized is [Tensor.SliceStep] between bounds that may vary: see [Size].
func (t Tensor) SliceSized(a Axis, start, end Size, step int) Tensor {
	return t.slice("SliceSized", a, start.current(), end.current(), step)
}

func (t Tensor) slice(name string, a Axis, start, end symbolic.Size, step int) Tensor {
	return recordSymbolic(name, func() Tensor {
		axis := t.shape.axis(a)
		if step <= 0 {
			fault.Raise(ErrValue, "the step must be positive, not %d; see Reverse", step)
		}
		if !end.Varies() && end.Value == End {
			end = t.shape.sizeAt(axis)
		}
		start, end, length := t.wrapped(axis, start, 0), t.wrapped(axis, end, 0), symbolic.Of(0)
		if start.Less(end) {
			length = end.Sub(start).Plus(-1).Div(symbolic.Of(step)).Plus(1)
		}
		return t.sliced(axis, start, length, step)
	}, t)
}

// wrapped wraps a negative index once, and checks that length elements fit from it.
func (t Tensor) wrapped(axis int, index symbolic.Size, length int) symbolic.Size {
	size := t.shape.sizeAt(axis)
	if index.Less(size.Times(-1)) || size.Plus(-length).Less(index) {
		fault.Raise(ErrIndex, "index %d is out of range for %v", index.Value, indexedAxis{t.shape, axis})
	}
	if index.Less(symbolic.Of(0)) {
		return index.Add(size)
	}
	return index
}

// sliced takes elements that are known to be in range.
func (t Tensor) sliced(axis int, start, length symbolic.Size, step int) Tensor {
	if length.Resolved() == t.shape.sizeAt(axis).Resolved() {
		return t
	}
	return newTensor(ir.NewSizedSlice(t.node, axis, sizeNode(start), length, step), t.shape.resized(axis, length))
}

// Index takes position i of an axis and drops the axis. A negative i counts from the end.
func (t Tensor) Index(a Axis, i int) Tensor {
	return recordSymbolic("Index", func() Tensor {
		axis := t.shape.axis(a)
		return t.sliced(axis, t.wrapped(axis, symbolic.Of(i), 1), symbolic.Of(1), 1).arranged(t.shape.without(axis))
	}, t)
}

// Split cuts an axis into parts of the given sizes, which add up to its own. One may be [Auto].
func (t Tensor) Split(a Axis, sizes ...int) []Tensor {
	return recordAllSymbolic("Split", max(len(sizes), 1), func() []Tensor {
		axis, auto := t.shape.axis(a), slices.Index(sizes, Auto)
		rest, valid := t.shape.sizeAt(axis), len(sizes) > 0
		for i, size := range sizes {
			if i != auto {
				valid = valid && size >= 0 && symbolic.Of(size).AtMost(rest)
				rest = rest.Plus(-size)
			}
		}
		if !valid || auto < 0 && !rest.Equal(symbolic.Of(0)) {
			fault.Raise(ErrShape, "cannot split axis %v of %v into sizes %v", a, *t.shape, sizes)
		}
		parts, start := make([]Tensor, len(sizes)), symbolic.Of(0)
		for i, size := range symbolic.Constants(sizes) {
			if i == auto {
				size = rest
			}
			parts[i] = t.sliced(axis, start, size, 1)
			start = start.Add(size)
		}
		return parts
	}, t)
}

// Concat joins tensors along an axis, which is looked up in the first. Fully named
// tensors may have their axes in any order. The other sizes must be equal.
func Concat(a Axis, ts ...Tensor) Tensor {
	return recordSymbolic("Concat", func() Tensor {
		s, nodes, axis := aligned(ts, func(s *Shape) int { return s.axis(a) })
		joined := ir.NewConcat(axis, nodes...)
		return newTensor(joined, s.resized(axis, ir.SizeOf(joined, axis)))
	}, ts...)
}

// aligned puts the axes of ts in one order, and checks that their sizes agree on all but the free axis.
func aligned(ts []Tensor, freeAxis func(*Shape) int) (s Shape, nodes []*ir.Node, free int) {
	if len(ts) == 0 {
		fault.Raise(ErrValue, "no tensors given")
	}
	requireSameDType(ts...)
	s = *ts[0].shape
	if !slices.ContainsFunc(ts, func(t Tensor) bool { return t.shape != ts[0].shape }) {
		return s, nodesOf(ts), freeAxis(ts[0].shape)
	}
	orders := make([][]int, len(ts))
	for i, t := range ts {
		if t.Rank() != s.Rank() {
			fault.Raise(ErrShape, "the ranks of %v and %v differ", *ts[0].shape, *t.shape)
		}
		orders[i] = make([]int, t.Rank())
		for axis, target := range placement(t.shape, &s, byName(ts[0].shape, t.shape)) {
			s.axes[target].meet(t.shape.axes[axis].withSize(s.sizeAt(target)))
			orders[i][target] = axis
		}
	}
	free = freeAxis(&s)
	for i, t := range ts {
		for target, axis := range orders[i] {
			if target != free && t.node.Dims[axis] != s.axes[target].size {
				sizeMismatch(ts[0].shape, target, t.shape, axis)
			}
		}
		nodes = append(nodes, ir.Permute(t.node, orders[i]))
	}
	return s.validated(), nodes, free
}
