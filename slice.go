package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Slice takes the elements from start up to but not including end. A negative
// bound counts from the end, and one out of range is an [ErrIndex].
func (t Tensor) Slice(a Axis, start, end int) Tensor { return t.slice("Slice", a, start, end, 1) }

// SliceStep is [Tensor.Slice] with a positive step.
func (t Tensor) SliceStep(a Axis, start, end, step int) Tensor {
	return t.slice("SliceStep", a, start, end, step)
}

func (t Tensor) slice(name string, a Axis, start, end, step int) Tensor {
	return record(name, func() Tensor {
		axis := t.shape.axis(a)
		if step <= 0 {
			fault.Raise(ErrValue, "the step must be positive, not %d; see Reverse", step)
		}
		start, end, length := t.wrapped(axis, start, 0), t.wrapped(axis, end, 0), 0
		if end > start {
			length = (end-start-1)/step + 1
		}
		return t.sliced(axis, start, length, step)
	}, t)
}

// wrapped wraps a negative index once, and checks that length elements fit from it.
func (t Tensor) wrapped(axis, index, length int) int {
	size := t.node.Dims[axis]
	if index < -size || index > size-length {
		fault.Raise(ErrIndex, "index %d is out of range for %v", index, indexedAxis{t.shape, axis})
	}
	if index < 0 {
		return index + size
	}
	return index
}

func (t Tensor) sliced(axis, start, length, step int) Tensor {
	if length == t.node.Dims[axis] {
		return t
	}
	offset := ir.NewScalar(dtype.I64, nil, dtype.Int(int64(start)))
	return newTensor(ir.NewSlice(t.node, axis, offset, length, step), t.shape.resized(axis, length))
}

// Index takes position i of an axis and drops the axis. A negative i counts from the end.
func (t Tensor) Index(a Axis, i int) Tensor {
	return record("Index", func() Tensor {
		axis := t.shape.axis(a)
		return t.sliced(axis, t.wrapped(axis, i, 1), 1, 1).arranged(t.shape.without(axis))
	}, t)
}

// Split cuts an axis into parts of the given sizes, which add up to its own. One may be [Auto].
func (t Tensor) Split(a Axis, sizes ...int) []Tensor {
	return recordAll("Split", max(len(sizes), 1), func() []Tensor {
		axis, auto := t.shape.axis(a), slices.Index(sizes, Auto)
		rest, valid := t.node.Dims[axis], len(sizes) > 0
		for i, size := range sizes {
			if i != auto {
				valid = valid && size >= 0 && size <= rest
				rest -= size
			}
		}
		if !valid || auto < 0 && rest != 0 {
			fault.Raise(ErrShape, "cannot split axis %v of %v into sizes %v", a, *t.shape, sizes)
		}
		parts, start := make([]Tensor, len(sizes)), 0
		for i, size := range sizes {
			if i == auto {
				size = rest
			}
			parts[i] = t.sliced(axis, start, size, 1)
			start += size
		}
		return parts
	}, t)
}

// Concat joins tensors along an axis, which is looked up in the first. Fully named
// tensors may have their axes in any order. The other sizes must be equal.
func Concat(a Axis, ts ...Tensor) Tensor {
	return record("Concat", func() Tensor {
		s, nodes, axis := aligned(ts, func(s *Shape) int { return s.axis(a) })
		joined := ir.NewConcat(axis, nodes...)
		return newTensor(joined, s.resized(axis, joined.Dims[axis]))
	}, ts...)
}

// aligned puts the axes of ts in one order, and checks that their sizes agree on all but the free axis.
func aligned(ts []Tensor, freeAxis func(*Shape) int) (s Shape, nodes []*ir.Node, free int) {
	if len(ts) == 0 {
		fault.Raise(ErrValue, "no tensors given")
	}
	requireSameDType(ts...)
	s = *ts[0].shape
	orders := make([][]int, len(ts))
	for i, t := range ts {
		if t.Rank() != s.Rank() {
			fault.Raise(ErrShape, "the ranks of %v and %v differ", *ts[0].shape, *t.shape)
		}
		orders[i] = make([]int, t.Rank())
		for axis, target := range placement(t.shape, &s, byName(ts[0].shape, t.shape)) {
			d := t.shape.axes[axis]
			d.size = s.axes[target].size
			s.axes[target].meet(d)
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
