package ir

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// In a trace that serves many sizes, Dims are those of the call that is being traced, and Varying has their formulas.
// Most code that builds nodes need not know: Settle works the formulas out, and guards whatever the shape rules need.
// But code that uses a size as a number, such as a count or a start, must take it from SizeOf.
// Package bounded turns such a trace into an ordinary one, so no pass meets a Varying.

// Varying belongs to a node that depends on a size that varies. It never changes.
type Varying struct {
	Table *symbolic.Table
	Sizes []symbolic.Size // nil until they are known

	// Numbers is the value of an Extent, the IndexRange of a CheckIndex, or the sizes of a Callback's results.
	Numbers []symbolic.Size

	inRange bool // of a Slice: its range has been guarded
}

// inheritVarying gives a definition the table of its arguments or its bodies, if they have one.
func (d *Def) inheritVarying(args []*Node) {
	for i := 0; i < len(args) && d.Varying == nil; i++ {
		if args[i].Varying != nil {
			d.Varying = &Varying{Table: args[i].Varying.Table}
		}
	}
	for i := 0; i < len(d.Bodies) && d.Varying == nil; i++ {
		if d.Bodies[i].table != nil {
			d.Varying = &Varying{Table: d.Bodies[i].table}
		}
	}
}

// tableOf returns the table of the first size that has a formula, or nil.
func tableOf(sizes []symbolic.Size) *symbolic.Table {
	for _, size := range sizes {
		if size.Formula != nil {
			return size.Table()
		}
	}
	return nil
}

// withSizes returns the Varying of a new node that has the given sizes, or nil if they are constant.
func withSizes(sizes []symbolic.Size) *Varying {
	if table := tableOf(sizes); table != nil {
		return &Varying{Table: table, Sizes: sizes}
	}
	return nil
}

// sizesLike returns the Varying of a new node that has n's sizes, as far as those are known.
func sizesLike(n *Node) *Varying {
	if n.Varying == nil {
		return nil
	}
	return withSizes(n.Varying.Sizes)
}

// setVarying is for a node that nothing else can see yet. Its value then depends on the call, so it is traced.
func (n *Node) setVarying(v *Varying) {
	if n.cell != nil {
		n.args, n.cell = n.Args(), nil
	}
	n.Varying = v
}

// SizesOf returns the sizes of n's axes. The result must not be changed.
func SizesOf(n *Node) []symbolic.Size {
	if n.Varying == nil {
		keepSizes(n)
		return symbolic.Constants(n.Dims)
	}
	if n.Varying.Sizes == nil {
		Settle(n)
	}
	return n.Varying.Sizes
}

// SizeOf returns the size of one of n's axes.
func SizeOf(n *Node, axis int) symbolic.Size {
	if n.Varying == nil {
		keepSizes(n)
		return symbolic.Of(n.Dims[axis])
	}
	return SizesOf(n)[axis]
}

// keepSizes stops Settle from finding that a new node varies, once its sizes have been used as constants.
func keepSizes(n *Node) {
	if n.isOpen() {
		n.settled = true
	}
}

// CountAlong returns the number of elements along some of n's axes.
func CountAlong(n *Node, axes ...int) symbolic.Size {
	count := symbolic.Of(1)
	for _, axis := range axes {
		count = count.Mul(SizeOf(n, axis))
	}
	return count
}

// Fix guards the sizes of some axes of n, for code that works only with the numbers.
func Fix(n *Node, axes ...int) {
	for _, axis := range axes {
		SizeOf(n, axis).Int()
	}
}

// FixAll is Fix for every axis of each node.
func FixAll(nodes ...*Node) {
	for _, n := range nodes {
		if n.Varying != nil {
			Fix(n, Span(0, n.Rank())...)
		}
	}
}

// NewSize returns a size as an I64 of rank 0: an Extent if it varies, or else a Const.
func NewSize(size symbolic.Size) *Node {
	def := Def{Op: Const, DType: dtype.I64, Value: dtype.Int(int64(size.Value))}
	if size.Formula != nil {
		def.Op = Extent
		def.Varying = &Varying{Table: size.Table(), Numbers: []symbolic.Size{size}}
	}
	return New(def)
}

// FullOfSize returns a size everywhere in dims.
func FullOfSize(dt dtype.DType, dims []int, size symbolic.Size) *Node {
	switch {
	case size.Formula != nil:
		return NewBroadcast(NewCast(NewSize(size), dt), dims, nil)
	case dt == dtype.I64:
		return NewConst(dt, dims, dtype.Int(int64(size.Value)))
	}
	return NewConst(dt, dims, dt.Literal(float64(size.Value)))
}

// SizeLike is FullOfSize with n's type and dimensions.
func SizeLike(n *Node, size symbolic.Size) *Node { return FullOfSize(n.DType, n.Dims, size) }

// NewSizedParam is NewParam for sizes that may vary.
func NewSizedParam(dt dtype.DType, sizes []symbolic.Size, index int) *Node {
	n := NewParam(dt, symbolic.Values(sizes), index)
	n.Varying, n.settled = withSizes(sizes), true
	return n
}

// ParamLike returns a Param with n's type and sizes.
func ParamLike(n *Node, index int) *Node {
	if n.Varying == nil {
		return NewParam(n.DType, n.Dims, index)
	}
	if table := n.Varying.Table; table.Exports() {
		return NewExportedParam(n.DType, table, SizesOf(n), index)
	}
	return NewSizedParam(n.DType, SizesOf(n), index)
}

// NewSizedReshape is NewReshape for sizes that may vary. Equal numbers may then stand for different sizes.
func NewSizedReshape(x *Node, sizes []symbolic.Size) *Node {
	dims := symbolic.Values(sizes)
	n := NewReshape(x, dims)
	if x.Varying == nil && tableOf(sizes) == nil {
		return n
	}
	if n == x {
		n = New(Def{Op: Reshape, DType: x.DType, Dims: dims}, x)
	}
	SettleAs(n, sizes)
	return n
}

// NewSizedSlice is NewSlice along an axis that may vary, or for a length that may.
// The caller guards the start, or has it checked.
func NewSizedSlice(x *Node, axis int, start *Node, length symbolic.Size, step int) *Node {
	n := NewSlice(x, axis, start, length.Value, step)
	if x.Varying == nil && length.Formula == nil {
		return n
	}
	sizes := lists.Clone(SizesOf(x))
	length.AtMost(sizes[axis])
	sizes[axis] = length
	table := length.Table()
	if x.Varying != nil {
		table = x.Varying.Table
	}
	n.setVarying(&Varying{Table: table, Sizes: sizes, inRange: true})
	return n
}

// SliceFrom is SliceAt for sizes that may vary.
func SliceFrom(x *Node, axis int, start, length symbolic.Size, step int) *Node {
	GuardRange(SizeOf(x, axis), start, length, step)
	return NewSizedSlice(x, axis, NewSize(start), length, step)
}

// GuardRange guards that length elements, step apart from start, stay within an axis.
func GuardRange(size, start, length symbolic.Size, step int) {
	if length.Value == 0 {
		return
	}
	first, last := start, start.Add(length.Plus(-1).Times(step))
	if step < 0 {
		first, last = last, first
	}
	symbolic.Of(0).AtMost(first)
	last.Less(size)
}

// NewSizedCheck is NewCheckIndex for sizes that may vary.
func NewSizedCheck(indices *Node, size, length symbolic.Size) *Node {
	n := NewCheckIndex(indices, size.Value, length.Value)
	numbers := []symbolic.Size{size, size.Sub(length).Plus(1)}
	if table := tableOf(numbers); table != nil {
		n.setVarying(&Varying{Table: table, Numbers: numbers})
	}
	return n
}
