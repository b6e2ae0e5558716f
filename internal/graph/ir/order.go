package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// CumulativeAttrs belongs to a Cumulative.
type CumulativeAttrs struct {
	Combine Op
	Axis    int
	Reverse bool
}

func (a CumulativeAttrs) appendKey(key []byte) []byte {
	return appendNumbers(key, int(a.Combine), a.Axis, flag(a.Reverse))
}

func (a CumulativeAttrs) mapAxes(to func(int) int) Attrs {
	a.Axis = to(a.Axis)
	return a
}

// NewCumulative combines each element of x, by Add, Mul, Max or Min, with all before
// it along axis, or with all after it if reverse is set.
func NewCumulative(combine Op, x *Node, axis int, reverse bool) *Node {
	require(slices.Contains([]Op{Add, Mul, Max, Min}, combine), Cumulative, "cannot combine by "+combine.String())
	require(x.DType.Is(combine.Accepts()) && x.DType == x.DType.Accumulator(), Cumulative, "wrong type")
	require(axis >= 0 && axis < x.Rank(), Cumulative, "no such axis")
	return New(Def{Op: Cumulative, DType: x.DType, Dims: x.Dims, Attrs: CumulativeAttrs{combine, axis, reverse}}, x)
}

// Cumulation returns the arguments of NewCumulative.
func (d *Def) Cumulation() (combine Op, axis int, reverse bool) {
	a := d.Attrs.(CumulativeAttrs)
	return a.Combine, a.Axis, a.Reverse
}

// SortAttrs belongs to a Sort or an ArgSort.
type SortAttrs struct {
	Axis       int
	Descending bool
}

func (a SortAttrs) appendKey(key []byte) []byte {
	return appendNumbers(key, a.Axis, flag(a.Descending))
}

func (a SortAttrs) mapAxes(to func(int) int) Attrs { return SortAttrs{to(a.Axis), a.Descending} }

// NewArgSort returns, as I64, the positions along axis of the first count elements in sorted order.
// The order is stable in both directions, with every NaN as the greatest value and -0 equal to +0.
func NewArgSort(x *Node, axis, count int, descending bool) *Node {
	require(x.DType.Is(dtype.Ordered), ArgSort, "wrong type")
	require(axis >= 0 && axis < x.Rank() && count >= 0 && count <= x.Dims[axis], ArgSort, "bad axis or count")
	dims := Resized(x.Dims, axis, count)
	return New(Def{Op: ArgSort, DType: dtype.I64, Dims: dims, Attrs: SortAttrs{axis, descending}}, x)
}

// NewSort returns all of x's elements in the order of NewArgSort. It is a composite.
func NewSort(x *Node, axis int, descending bool) *Node {
	return New(Def{Op: Sort, DType: x.DType, Dims: x.Dims, Attrs: NewArgSort(x, axis, 0, descending).Attrs}, x)
}

// Ordering returns the arguments of NewSort or NewArgSort. The count is Dims[axis].
func (d *Def) Ordering() (axis int, descending bool) {
	a := d.Attrs.(SortAttrs)
	return a.Axis, a.Descending
}

// AtPositions picks one element of x along axis for each of positions, which are in range and have x's rank.
func AtPositions(x *Node, axis int, positions *Node) *Node {
	walks := Span(0, x.Rank())
	walks[axis] = -1
	return NewGather(x, walks, []int{axis}, positions)
}

func decomposeSort(n *Node) *Node {
	axis, descending := n.Ordering()
	return AtPositions(n.Arg(0), axis, NewArgSort(n.Arg(0), axis, n.Dims[axis], descending))
}
