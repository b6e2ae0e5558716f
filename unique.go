package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Unique returns t's distinct values as a vector in [Ascending] order, where all NaNs are one
// value and so are -0 and +0. The other results are I64: inverse has t's axes and says which value
// each element is, and counts how often each value occurs. It evaluates t to learn the size,
// which inside [Compile] is an [ErrTraced]: use [Tensor.UniquePadded] there.
func (t Tensor) Unique() (values, inverse, counts Tensor) {
	return t.unique("Unique", func(order, firsts *ir.Node) hits {
		// Keeping the order spares the results a second sort. Any failure comes up again in findHits.
		_ = newTensor(order, unnamedShape(I64, order.Dims)).stamped(here("Unique")).read("Unique", I64, func([]byte) {})
		return findHits("Unique", firsts)
	})
}

// UniquePadded is [Tensor.Unique] with values and counts cut or padded with zeros to size
// elements, and evaluates nothing. A count of 0 marks the padding, and an inverse of size or
// more a value that was cut.
func (t Tensor) UniquePadded(size int) (values, inverse, counts Tensor) {
	return t.unique("UniquePadded", func(_, firsts *ir.Node) hits { return paddedHits(firsts, size) })
}

// unique sorts t, and has find say where each run of equal values starts.
func (t Tensor) unique(op string, find func(order, firsts *ir.Node) hits) (values, inverse, counts Tensor) {
	results := recordAll(op, 3, func() []Tensor {
		t.requireKind(dtype.Ordered)
		x := flattened(t.node)
		order := ir.NewArgSort(x, 0, x.Count(), false)
		sorted := ir.AtPositions(x, 0, order)
		firsts := runStarts(sorted)
		found := find(order, firsts)
		groups := ranks(firsts)
		size := found.positions.Count()
		distinct := found.pick(newTensor(sorted, unnamedShape(t.DType(), x.Dims)), 0)
		groupOf := t.with(ir.NewReshape(binned(x.Count(), order, groups, ir.Overwriting(dtype.I64)), t.node.Dims))
		tally := binned(size, groups, ir.IndexLike(x, 1), ir.CombineBy(ir.Add, dtype.I64))
		return []Tensor{distinct, groupOf, newTensor(tally, unnamedShape(I64, []int{size}))}
	}, t)
	return results[0], results[1], results[2]
}

// runStarts marks the elements of a sorted vector that differ from the one before.
func runStarts(sorted *ir.Node) *ir.Node {
	count := sorted.Count()
	first := ir.NewConst(dtype.Bool, []int{min(count, 1)}, dtype.Int(1))
	if count <= 1 {
		return first
	}
	before, after := ir.SliceAt(sorted, 0, 0, count-1, 1), ir.SliceAt(sorted, 0, 1, count-1, 1)
	differs := ir.Apply(ir.NotEqual, before, after)
	followsNumber := ir.Apply(ir.Equal, before, before) // NaNs come last, so whatever follows one is another
	return ir.NewConcat(0, first, ir.Apply(ir.And, differs, followsNumber))
}
