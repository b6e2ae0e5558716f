package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Outer multiplies each element of t by each of u. Names that they share are batch
// axes. The result has those, then t's other axes, then u's.
func (t Tensor) Outer(u Tensor) Tensor {
	return recordSymbolic("Outer", func() Tensor {
		requireSameDType(t, u)
		t.requireKind(dtype.Number)
		left, right := pairedByName(dotSide{Tensor: t}, dotSide{Tensor: u})
		s := contractedShape(left, right)
		return newTensor(outerProduct(left, right, s.sizes()), s)
	}, t, u)
}

// outerProduct multiplies two sides that sum over nothing.
func outerProduct(left, right dotSide, dims []int) *ir.Node {
	spread := func(side dotSide, firstFree int) *ir.Node {
		free := side.free()
		to := append(ir.Span(0, len(side.batch)), ir.Span(firstFree, firstFree+len(free))...)
		return ir.NewBroadcast(ir.Permute(side.node, lists.Concat(side.batch, free)), dims, to)
	}
	return ir.Apply(ir.Mul, spread(left, len(left.batch)), spread(right, left.node.Rank()))
}

// Outer returns the shape that [Tensor.Outer] gives, with the type of s.
func (s Shape) Outer(other Shape) Shape {
	return s.derive("Outer", func() Shape {
		other.usable()
		var result Shape
		for i, d := range s.dims() {
			if j := indexOfName(other.dims(), d.name); j >= 0 {
				if !d.meet(other.axes[j]) {
					sizeMismatch(&s, i, &other, j)
				}
				result.push(d)
			}
		}
		batch := result
		for _, side := range [...]*Shape{&s, &other} {
			for _, d := range side.dims() {
				if indexOfName(batch.dims(), d.name) < 0 {
					result.push(d)
				}
			}
		}
		result.dtype = s.dtype
		return result.validated()
	})
}

// Meshgrid repeats each vector to fill a grid that has the axis of each, in order: result i
// varies along axis i. A tensor of rank 0 counts as one element, and each keeps its type.
func Meshgrid(vectors ...Tensor) []Tensor {
	return recordAllSymbolic("Meshgrid", max(len(vectors), 1), func() []Tensor {
		if len(vectors) == 0 {
			fault.Raise(ErrValue, "no tensors given")
		}
		dims := make([]Dim, len(vectors))
		for i, v := range vectors {
			if v.Rank() > 1 {
				fault.Raise(ErrShape, "%v is not a vector", *v.shape)
			}
			dims[i] = v.raisedTo(1).shape.axes[0]
		}
		s, grids := shapeOf(vectors[0].DType(), dims), make([]Tensor, len(vectors))
		for i, v := range vectors {
			grids[i] = newTensor(ir.NewBroadcast(v.raisedTo(1).node, s.sizes(), []int{i}), s)
		}
		return grids
	}, vectors...)
}

// BroadcastAlong repeats t to fill the axes of s, where axis i of t becomes axes[i]. The result
// has t's type and the names of s, and t's names on axes to which s gives none.
func (t Tensor) BroadcastAlong(s Shape, axes ...Axis) Tensor {
	return recordSymbolic("BroadcastAlong", func() Tensor {
		s.usable()
		if len(axes) != t.Rank() {
			fault.Raise(ErrShape, "%d axes given for the %d of %v", len(axes), t.Rank(), *t.shape)
		}
		to := fit(t.shape, &s, s.positions(nil, axes))
		for i, d := range t.shape.dims() {
			s.axes[to[i]].absorb(d)
		}
		return newTensor(ir.NewBroadcast(t.node, s.sizes(), to), s.validated())
	}, t)
}
