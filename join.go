package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Stack joins tensors of equal sizes along a new axis without a name, at a position that counts
// in the result (-1 appends) or before a name. Fully named tensors may have their axes in any order.
func Stack(at Axis, ts ...Tensor) Tensor {
	return recordSymbolic("Stack", func() Tensor {
		s, nodes, _ := aligned(ts, func(*Shape) int { return -1 })
		axis := s.gap(at)
		s = s.spliced(axis, 0, Unnamed.Of(len(ts)))
		return newTensor(stacked(axis, nodes...), s)
	}, ts...)
}

func stacked(axis int, nodes ...*ir.Node) *ir.Node {
	dims, parts := lists.Insert(lists.Clone(nodes[0].Dims), axis, 1), make([]*ir.Node, len(nodes))
	for i, node := range nodes {
		parts[i] = ir.NewReshape(node, dims)
	}
	return ir.NewConcat(axis, parts...)
}

const mostChunks = 1 << 20

// Chunk cuts an axis into n parts of equal size, up to 2^20 of them. [Tensor.Split] makes unequal parts.
func (t Tensor) Chunk(a Axis, n int) []Tensor {
	count := n
	if n < 1 || n > mostChunks {
		count = 1
	}
	return recordAllSymbolic("Chunk", count, func() []Tensor {
		axis := t.shape.axis(a)
		if count != n || !t.shape.sizeAt(axis).Mod(n).Equal(symbolic.Of(0)) {
			fault.Raise(ErrShape, "cannot cut %v into %d equal parts", indexedAxis{t.shape, axis}, n)
		}
		parts, size := make([]Tensor, n), t.shape.sizeAt(axis).Div(symbolic.Of(n))
		for i := range parts {
			parts[i] = t.sliced(axis, size.Times(i), size, 1)
		}
		return parts
	}, t)
}

// Roll moves the elements along an axis shift places on. Those that leave at one end return at the other.
func (t Tensor) Roll(a Axis, shift int) Tensor {
	return recordSymbolic("Roll", func() Tensor {
		axis := t.shape.axis(a)
		if length := t.shape.sizeAt(axis); length.Varies() && shift != 0 && shift > -length.Value && shift < length.Value {
			cut := symbolic.Of(-shift)
			if shift > 0 {
				cut = cut.Add(length)
			}
			front := ir.SliceFrom(t.node, axis, cut, length.Sub(cut), 1)
			return t.with(ir.NewConcat(axis, front, ir.SliceFrom(t.node, axis, symbolic.Of(0), cut, 1)))
		}
		size := t.shape.sizeAt(axis).Int()
		if size == 0 || shift%size == 0 {
			return t
		}
		return t.with(cycled(t.node, axis, -(shift % size), size))
	}, t)
}
