package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// arranged returns t's elements, in row-major order, in shape s.
func (t Tensor) arranged(s Shape) Tensor {
	if t.node.Varying != nil || s.hasFormula() {
		return newTensor(ir.NewSizedReshape(t.node, s.symbolicSizes()), s)
	}
	return newTensor(ir.NewReshape(t.node, s.sizes()), s)
}

func (t Tensor) permuted(order []int) Tensor {
	return newTensor(ir.Permute(t.node, order), t.shape.permuted(order))
}

// Named gives every axis a name, or [Unnamed].
func (t Tensor) Named(names ...Axis) Tensor {
	return recordSymbolic("Named", func() Tensor { return newTensor(t.node, t.shape.named(names)) }, t)
}

// NamedLast names the last axes and leaves the others as they are.
func (t Tensor) NamedLast(names ...Axis) Tensor {
	return recordSymbolic("NamedLast", func() Tensor { return newTensor(t.node, t.shape.namedLast(names)) }, t)
}

// Rename gives one axis another name, or [Unnamed].
func (t Tensor) Rename(from, to Axis) Tensor {
	return recordSymbolic("Rename", func() Tensor { return newTensor(t.node, t.shape.renamed(from, to)) }, t)
}

// Reshape gives the elements other sizes, one of which may be [Auto]. The result
// has no names; [Tensor.SplitAxis] and [Tensor.Merge] keep them.
func (t Tensor) Reshape(sizes ...int) Tensor {
	return recordSymbolic("Reshape", func() Tensor { return t.arranged(t.shape.reshaped(sizes)) }, t)
}

// ReshapeTo gives the elements the axes of s, whose sizes may vary: see [Size]. It keeps t's type.
func (t Tensor) ReshapeTo(s Shape) Tensor {
	return recordSymbolic("ReshapeTo", func() Tensor {
		s.usable()
		if !s.symbolicCount().Equal(t.shape.symbolicCount()) {
			fault.Raise(ErrShape, "cannot arrange the %d elements of %v as %v", t.shape.Count(), *t.shape, s)
		}
		return t.arranged(s)
	}, t)
}

// Flatten returns the elements as one axis without a name.
func (t Tensor) Flatten() Tensor {
	return recordSymbolic("Flatten", func() Tensor { return t.arranged(t.shape.reshaped([]int{Auto})) }, t)
}

// SplitAxis replaces one axis by several whose sizes multiply to its own. One size may be [Auto].
func (t Tensor) SplitAxis(a Axis, into ...Dim) Tensor {
	return recordSymbolic("SplitAxis", func() Tensor { return t.arranged(t.shape.split(a, into)) }, t)
}

// Merge replaces axes by one, named into, along which the last one listed changes
// fastest. If they are not neighbours, the others move to that last one.
func (t Tensor) Merge(into Axis, axes ...Axis) Tensor {
	return recordSymbolic("Merge", func() Tensor {
		s, order := t.shape.merged(nil, into, axes)
		return t.permuted(order).arranged(s)
	}, t)
}

// Permute puts the axes in the order given. With none given it reverses them.
func (t Tensor) Permute(axes ...Axis) Tensor {
	return recordSymbolic("Permute", func() Tensor { return t.permuted(t.shape.permutation(nil, axes)) }, t)
}

// SwapAxes exchanges two axes.
func (t Tensor) SwapAxes(a, b Axis) Tensor {
	return recordSymbolic("SwapAxes", func() Tensor {
		order, i, j := ir.Span(0, t.Rank()), t.shape.axis(a), t.shape.axis(b)
		order[i], order[j] = j, i
		return t.permuted(order)
	}, t)
}

// MoveLast moves axes to the end, in the order given.
func (t Tensor) MoveLast(axes ...Axis) Tensor {
	return recordSymbolic("MoveLast", func() Tensor {
		return t.permuted(t.shape.gathering(nil, t.shape.positions(nil, axes), t.Rank()-1))
	}, t)
}

// Unsqueeze adds axes of size 1 at a position that counts in the result (-1
// appends), or before a name: one for each of names, or one without a name.
func (t Tensor) Unsqueeze(at Axis, names ...Axis) Tensor {
	return recordSymbolic("Unsqueeze", func() Tensor {
		if len(names) == 0 {
			names = []Axis{Unnamed}
		}
		dims := make([]Dim, len(names))
		for i, name := range names {
			dims[i] = name.Of(1)
		}
		return t.arranged(t.shape.spliced(t.shape.gap(at), 0, dims...))
	}, t)
}

// Squeeze drops axes of size 1: those given, or else all of them.
func (t Tensor) Squeeze(axes ...Axis) Tensor {
	return recordSymbolic("Squeeze", func() Tensor {
		dropped := t.shape.positions(nil, axes)
		for i, d := range t.shape.dims() {
			if d.size == 1 && len(axes) == 0 {
				dropped = append(dropped, i)
			} else if d.size != 1 && slices.Contains(dropped, i) {
				fault.Raise(ErrShape, "axis %v of %v does not have size 1", t.shape.label(i), *t.shape)
			}
		}
		return t.arranged(t.shape.without(dropped...))
	}, t)
}

// Reverse reverses the order along axes, or along all of them if none is given.
func (t Tensor) Reverse(axes ...Axis) Tensor {
	return recordSymbolic("Reverse", func() Tensor {
		positions, node := t.shape.positions(nil, axes), t.node
		for axis, size := range node.Dims {
			if size > 1 && (len(axes) == 0 || slices.Contains(positions, axis)) {
				length := t.shape.sizeAt(axis)
				node = ir.SliceFrom(node, axis, length.Plus(-1), length, -1)
			}
		}
		return t.with(node)
	}, t)
}

// Tile repeats the whole of an axis n times: [1 2] becomes [1 2 1 2].
func (t Tensor) Tile(a Axis, n int) Tensor { return t.repeated("Tile", a, n, 0) }

// RepeatEach repeats each element along an axis n times: [1 2] becomes [1 1 2 2].
func (t Tensor) RepeatEach(a Axis, n int) Tensor { return t.repeated("RepeatEach", a, n, 1) }

func (t Tensor) repeated(name string, a Axis, n, shift int) Tensor {
	return recordSymbolic(name, func() Tensor {
		axis := t.shape.axis(a)
		if n < 0 {
			fault.Raise(ErrShape, "cannot repeat axis %v of %v %d times", a, *t.shape, n)
		}
		copies := repeatedAlong(t.node, axis, n, shift)
		return newTensor(copies, t.shape.resized(axis, t.shape.sizeAt(axis).Times(n)))
	}, t)
}

// repeatedAlong merges an axis with a new one of size n that stands before it (shift 0) or after it (shift 1).
func repeatedAlong(x *ir.Node, axis, n, shift int) *ir.Node {
	copies := ir.Restore(x, lists.Insert(lists.Clone(x.Dims), axis+shift, n), axis+shift)
	return ir.NewReshape(copies, ir.Resized(x.Dims, axis, n*x.Dims[axis]))
}
