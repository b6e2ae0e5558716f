package tenon

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// indexedAxis is what an index was out of range for.
type indexedAxis struct {
	shape    *Shape
	position int
}

func (a indexedAxis) String() string {
	return fmt.Sprintf("axis %v of %v", a.shape.label(a.position), *a.shape)
}

func requireIndices(indices Tensor) {
	if !indices.node.DType.Is(dtype.Integer) {
		fault.Raise(ErrDType, "indices must be integers, not %v", *indices.shape)
	}
}

// checkedIndices returns indices as I64 values from which length elements fit in
// an axis of t. Any other fails at run time, in the name of op.
func (t Tensor) checkedIndices(op string, axis int, indices Tensor, length symbolic.Size) *ir.Node {
	requireIndices(indices)
	return t.blamed(op, axis, ir.NewSizedCheck(indices.node, t.shape.sizeAt(axis), length))
}

// blamed has a failure of checked name op and an axis of t.
func (t Tensor) blamed(op string, axis int, checked *ir.Node) *ir.Node {
	source := here(op)
	source.Detail = indexedAxis{t.shape, axis}
	ir.Stamp(checked, source)
	return checked
}

// Take picks whole slices along an axis, as an embedding lookup does. The indices'
// axes replace a, except that a name which t also has is a batch axis. A negative
// index wraps once, and any other out of range is an [ErrIndex] at evaluation.
func (t Tensor) Take(a Axis, indices Tensor) Tensor {
	return recordSymbolic("Take", func() Tensor { return t.gathered(t.slicesAt("Take", t.shape.axis(a), indices)) }, t, indices)
}

func (t Tensor) slicesAt(op string, axis int, indices Tensor) selection {
	s, to := t.replacing([]int{axis}, indices.shape, 0)
	s.index(axis, t.checkedIndices(op, axis, indices, symbolic.Of(1)), to)
	return s
}

// TakeAlong picks one element for each index, as torch.gather does. The indices have
// t's rank and give the result its shape; their other axes are no longer than t's.
func (t Tensor) TakeAlong(a Axis, indices Tensor) Tensor {
	return recordSymbolic("TakeAlong", func() Tensor {
		return t.gathered(t.elementsAt("TakeAlong", t.shape.axis(a), indices))
	}, t, indices)
}

func (t Tensor) elementsAt(op string, axis int, indices Tensor) (s selection) {
	s.shape, s.walks = t.alongAxes(axis, indices.shape)
	s.index(axis, t.checkedIndices(op, axis, indices, symbolic.Of(1)), ir.Span(0, t.Rank()))
	return s
}

// alongAxes returns the axis of t that each axis of indices matches, with -1 for
// the one that stands in for axis, and the indices' shape with t's names filled in.
func (t Tensor) alongAxes(axis int, indices *Shape) (s Shape, walks []int) {
	if indices.Rank() != t.Rank() {
		fault.Raise(ErrShape, "the ranks of %v and its indices %v differ", *t.shape, *indices)
	}
	s, walks = *indices, ir.Span(0, t.Rank())
	named := byName(t.shape, indices)
	for i, d := range indices.dims() {
		if named {
			walks[i] = indexOfName(t.shape.dims(), d.name)
		}
		if walks[i] == axis || walks[i] < 0 {
			if slices.Contains(walks[:i], -1) {
				fault.Raise(ErrShape, "the indices %v lack an axis of %v", *indices, *t.shape)
			}
			walks[i] = -1
			continue
		}
		own := t.shape.axes[walks[i]]
		if d.size > own.size {
			sizeMismatch(t.shape, walks[i], indices, i)
		}
		requireNamesAgree(t.shape, walks[i], indices, i)
		s.axes[i].meet(own.withSize(d.symbolic()))
	}
	return s.validated(), walks
}

// DynamicSlice takes length elements from a start that is known only at run time.
// A negative start wraps once; a slice that does not fit is an [ErrIndex] at evaluation.
func (t Tensor) DynamicSlice(at Offset, length int) Tensor {
	return recordSymbolic("DynamicSlice", func() Tensor {
		axis := t.shape.axis(at.axis)
		size := symbolic.Of(length)
		start := t.checkedStart("DynamicSlice", axis, at.start, size)
		return newTensor(ir.NewSizedSlice(t.node, axis, start, size, 1), t.shape.resized(axis, size))
	}, t, at.start)
}

func (t Tensor) checkedStart(op string, axis int, start Tensor, length symbolic.Size) *ir.Node {
	requireScalarStart(start)
	t.requireFit(axis, length)
	return t.checkedIndices(op, axis, start, length)
}

func requireScalarStart(start Tensor) {
	if start.Rank() != 0 {
		fault.Raise(ErrShape, "the start must have rank 0, not %v", *start.shape)
	}
}

func (t Tensor) requireFit(axis int, length symbolic.Size) {
	if length.Value < 0 || t.shape.sizeAt(axis).Less(length) {
		fault.Raise(ErrShape, "%d elements do not fit in %v", length.Value, indexedAxis{t.shape, axis})
	}
}
