package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Dot multiplies t and u and sums over the given axes, which are required and are
// looked up in each. Other names that they share are batch axes. The result has
// those, then t's other axes, then u's.
func (t Tensor) Dot(u Tensor, over ...Axis) Tensor {
	return recordSymbolic("Dot", func() Tensor {
		if len(over) == 0 {
			fault.Raise(ErrShape, "no axis given to sum %v and %v over", *t.shape, *u.shape)
		}
		left := dotSide{Tensor: t, summed: t.shape.positions(nil, over)}
		right := dotSide{Tensor: u, summed: u.shape.positions(nil, over)}
		return contract(pairedByName(left, right))
	}, t, u)
}

// DotGeneral is [Tensor.Dot] with every axis spelt out. Each pair is an axis of t and one of u: the
// products are summed over those in over, and those in batch move together. The result has
// the batch axes, then t's other axes, then u's.
func (t Tensor) DotGeneral(u Tensor, over, batch [][2]Axis) Tensor {
	return recordSymbolic("DotGeneral", func() Tensor {
		side := func(of Tensor, which int) dotSide {
			var axes []Axis
			for _, pair := range lists.Concat(batch, over) {
				axes = append(axes, pair[which])
			}
			positions := of.shape.positions(nil, axes)
			return dotSide{of, positions[:len(batch)], positions[len(batch):]}
		}
		return contract(side(t, 0), side(u, 1))
	}, t, u)
}

// pairedByName makes batch axes of the names that both sides have and neither sums over.
func pairedByName(left, right dotSide) (dotSide, dotSide) {
	for i, d := range left.shape.dims() {
		j := indexOfName(right.shape.dims(), d.name)
		if j >= 0 && !slices.Contains(left.summed, i) && !slices.Contains(right.summed, j) {
			left.batch, right.batch = append(left.batch, i), append(right.batch, j)
		}
	}
	return left, right
}

// dotSide is an operand of a contraction. The two sides' lists pair up in order.
type dotSide struct {
	Tensor
	batch, summed []int
}

func (side dotSide) free() []int {
	return ir.OtherAxes(side.node.Rank(), lists.Concat(side.batch, side.summed)...)
}

// canonical returns the operand as [batch..., free..., summed].
func (side dotSide) canonical(batch []int) *ir.Node {
	if len(batch) == 0 && len(side.summed) == 1 { // the usual case, in fewer steps
		return ir.Permute(ir.Widen(side.node), ir.EndingWith(side.node.Rank(), side.summed[0]))
	}
	x := ir.Permute(ir.Widen(side.node), lists.Concat(side.batch, side.free(), side.summed))
	x = ir.NewBroadcast(x, lists.Concat(batch, x.Dims[len(batch):]), ir.Span(0, x.Rank()))
	kept := x.Rank() - len(side.summed)
	return ir.NewReshape(x, append(lists.Clone(x.Dims[:kept]), ir.Product(x.Dims[kept:])))
}

func contract(left, right dotSide) Tensor {
	requireSameDType(left.Tensor, right.Tensor)
	left.requireKind(dtype.Number)
	s := contractedShape(left, right)
	return newTensor(ir.NewCast(innerProduct(left, right, s.sizes()[:len(left.batch)]), left.node.DType), s)
}

// innerProduct returns the contraction, in the type in which it accumulates, given the sizes of its batch axes.
func innerProduct(left, right dotSide, batch []int) *ir.Node {
	return ir.NewDot(left.canonical(batch), right.canonical(batch), len(batch))
}

func contractedShape(left, right dotSide) Shape {
	for i, axis := range left.summed {
		if !left.shape.sizeAt(axis).Equal(right.shape.sizeAt(right.summed[i])) {
			sizeMismatch(left.shape, axis, right.shape, right.summed[i])
		}
	}
	s := Shape{dtype: left.DType()}
	for i, axis := range right.batch {
		d := left.shape.axes[left.batch[i]]
		if !d.absorb(right.shape.axes[axis]) {
			sizeMismatch(left.shape, left.batch[i], right.shape, axis)
		}
		s.push(d)
	}
	for _, side := range []*dotSide{&left, &right} {
		for axis, d := range side.shape.dims() {
			if !slices.Contains(side.batch, axis) && !slices.Contains(side.summed, axis) {
				s.push(d)
			}
		}
	}
	return s.validated()
}

// MatMul is the matrix product by NumPy's rules: it goes by position, the leading
// axes broadcast, and a vector stands for a row on the left and a column on the right.
func (t Tensor) MatMul(u Tensor) Tensor {
	return recordSymbolic("MatMul", func() Tensor {
		if t.Rank() == 0 || u.Rank() == 0 {
			fault.Raise(ErrShape, "cannot multiply %v by %v: both need an axis", *t.shape, *u.shape)
		}
		left := dotSide{Tensor: t, summed: []int{t.Rank() - 1}}
		right := dotSide{Tensor: u, summed: []int{max(u.Rank()-2, 0)}}
		requireNamesAgree(t.shape, left.summed[0], u.shape, right.summed[0])
		if u.Rank() <= 2 || t.Rank() == 1 {
			return contract(left, right)
		}
		rank := max(t.Rank(), u.Rank())
		for i := 3; i <= min(t.Rank(), u.Rank()); i++ {
			requireNamesAgree(t.shape, t.Rank()-i, u.shape, u.Rank()-i)
			if d := t.shape.axes[t.Rank()-i]; !d.meet(u.shape.axes[u.Rank()-i]) {
				sizeMismatch(t.shape, t.Rank()-i, u.shape, u.Rank()-i)
			}
		}
		if t.node.Dims[t.Rank()-1] != u.node.Dims[u.Rank()-2] {
			sizeMismatch(t.shape, t.Rank()-1, u.shape, u.Rank()-2)
		}
		batch := ir.Span(0, rank-2)
		left = dotSide{t.raisedTo(rank), batch, []int{rank - 1}}
		right = dotSide{u.raisedTo(rank), batch, []int{rank - 2}}
		return contract(left, right)
	}, t, u)
}

// GroupedMatMul multiplies each row of t by the matrix that its index picks from a table, as a mixture of experts
// does. t is [..., in] and the table [matrices, in, out]; pass one that is stored the other way as
// table.SwapAxes(1, 2), which copies nothing. The axes of indices match t's from the first on,
// and either may have more:
//
//	[tokens, in]     with [tokens]     gives [tokens, out]
//	[tokens, in]     with [tokens, k]  gives [tokens, k, out]
//	[tokens, k, in]  with [tokens, k]  gives [tokens, k, out]
//	[texts, n, in]   with [texts]      gives [texts, n, out]
//
// The indices may be in any order, and are checked as in [Tensor.Take]. In generated code, rows with equal
// indices are multiplied together, and a matrix that no row picks is not read. The table may be quantised
// along in. A [Tensor.Dot] with a Take from the table is the same product, and as fast.
func (t Tensor) GroupedMatMul(table, indices Tensor) Tensor {
	return recordSymbolic("GroupedMatMul", func() Tensor {
		if t.Rank() == 0 || table.Rank() != 3 {
			fault.Raise(ErrShape, "cannot multiply %v by the table %v: they must be [..., in] and [matrices, in, out]",
				*t.shape, *table.shape)
		}
		last := t.Rank() - 1
		requireNamesAgree(t.shape, last, table.shape, 1)
		if t.node.Dims[last] != table.node.Dims[1] {
			sizeMismatch(t.shape, last, table.shape, 1)
		}
		batch := ir.Span(0, min(last, indices.Rank()))
		for _, axis := range batch {
			requireNamesAgree(t.shape, axis, indices.shape, axis)
			if d := t.shape.axes[axis]; !d.meet(indices.shape.axes[axis]) {
				sizeMismatch(t.shape, axis, indices.shape, axis)
			}
		}
		picked := table.gathered(table.slicesAt("GroupedMatMul", 0, indices))
		if picked.Rank() != indices.Rank()+2 {
			fault.Raise(ErrShape, "the indices %v share an axis with the matrices of %v", *indices.shape, *table.shape)
		}
		return contract(dotSide{t, batch, []int{last}}, dotSide{picked, batch, []int{indices.Rank()}})
	}, t, table, indices)
}

// raisedTo adds leading axes of size 1.
func (t Tensor) raisedTo(rank int) Tensor {
	return t.arranged(t.shape.spliced(0, 0, slices.Repeat([]Dim{Unnamed.Of(1)}, rank-t.Rank())...))
}
