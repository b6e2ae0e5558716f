package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Order is the direction of a sort. In both, equal elements keep their order,
// every NaN counts as the greatest value, and -0 equals +0.
type Order int

// The orders.
const (
	Ascending Order = iota
	Descending
)

// ordering resolves the arguments that every sort has.
func (t Tensor) ordering(a Axis, o Order) (axis int, descending bool) {
	t.requireKind(dtype.Ordered)
	if o != Ascending && o != Descending {
		fault.Raise(ErrValue, "order %d is neither Ascending nor Descending", o)
	}
	return t.shape.axis(a), o == Descending
}

// Sort puts the elements along an axis in order. Evaluated together with
// [Tensor.ArgSort] of the same tensor, axis and order, it shares that sort.
func (t Tensor) Sort(a Axis, o Order) Tensor {
	return recordSymbolic("Sort", func() Tensor {
		axis, descending := t.ordering(a, o)
		return t.with(ir.NewSort(t.node, axis, descending))
	}, t)
}

// ArgSort returns, as I64, the position along an axis that each element of [Tensor.Sort] comes from.
func (t Tensor) ArgSort(a Axis, o Order) Tensor {
	return recordSymbolic("ArgSort", func() Tensor {
		axis, descending := t.ordering(a, o)
		return t.with(ir.NewArgSort(t.node, axis, t.node.Dims[axis], descending))
	}, t)
}

// TopK returns the first k elements of [Tensor.Sort] and of [Tensor.ArgSort] without
// sorting the rest: the largest for [Descending], and the smallest for [Ascending].
func (t Tensor) TopK(a Axis, k int, o Order) (values, indices Tensor) {
	results := recordAllSymbolic("TopK", 2, func() []Tensor {
		axis, descending := t.ordering(a, o)
		if k < 0 || k > t.node.Dims[axis] {
			fault.Raise(ErrShape, "cannot take %d elements from %v", k, indexedAxis{t.shape, axis})
		}
		s, positions := t.shape.resized(axis, symbolic.Of(k)), ir.NewArgSort(t.node, axis, k, descending)
		ir.SettleAs(positions, s.symbolicSizes())
		return []Tensor{newTensor(ir.AtPositions(t.node, axis, positions), s), newTensor(positions, s)}
	}, t)
	return results[0], results[1]
}

// SearchOptions are the options of [Tensor.SearchSorted].
type SearchOptions struct {
	// Right places a value after the elements that equal it, rather than before them.
	Right bool
}

// SearchSorted returns, as I64, where each of values would go to keep t in [Ascending]
// order along an axis. If t is a vector, values may have any shape. Otherwise each row of
// t has its own values, whose axes match t's as the indices' do in [Tensor.TakeAlong].
// If t is not sorted the positions mean nothing, but still lie between 0 and the axis's size.
func (t Tensor) SearchSorted(a Axis, values Tensor, o SearchOptions) Tensor {
	return recordSymbolic("SearchSorted", func() Tensor {
		fixSizes([]Tensor{t})
		axis, _ := t.ordering(a, Ascending)
		requireSameDType(t, values)
		s, walks := *values.shape, slices.Repeat([]int{-1}, values.Rank())
		if t.Rank() > 1 {
			fixSizes([]Tensor{values})
			s, walks = t.alongAxes(axis, values.shape)
		}
		// A binary search without branches: the answer lies from low to low+size.
		low := ir.NewConst(dtype.I64, values.node.Dims, dtype.Int(0))
		for size := t.node.Dims[axis]; size > 0; size /= 2 {
			probe := ir.NewGather(t.node, walks, []int{axis}, ir.ApplyConst(ir.Add, low, float64(size/2)))
			above := ir.ApplyConst(ir.Add, low, float64(size-size/2))
			if o.Right {
				low = ir.NewSelect(sortsBefore(values.node, probe), low, above)
			} else {
				low = ir.NewSelect(sortsBefore(probe, values.node), above, low)
			}
		}
		return newTensor(low, s)
	}, t, values)
}

// sortsBefore is a < b with NaN as the greatest value.
func sortsBefore(a, b *ir.Node) *ir.Node {
	if !a.DType.Is(dtype.Float) {
		return ir.Apply(ir.Less, a, b)
	}
	return ir.Apply(ir.Not, ir.Apply(ir.Or, ir.Apply(ir.LessEqual, b, a), isNaN(a)))
}
