package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
)

// ParamAttrs belongs to a Param.
type ParamAttrs struct {
	Index    int
	Writable bool // a plan may overwrite it
	heir     int  // 1 more than the only output that may end up in its memory, or 0 if any may

	Masks Length // see NewLengthParams
}

func (a ParamAttrs) appendKey(key []byte) []byte {
	return appendNumbers(key, a.Index, flag(a.Writable), a.heir)
}

// NewParam returns input number index of a graph.
//
//go:noinline
func NewParam(dt dtype.DType, dims []int, index int) *Node {
	return sized(Def{Op: Param, DType: dt, Dims: dims, Attrs: ParamAttrs{Index: index}})
}

// ParamIndex returns which input of its graph a Param is.
func (d *Def) ParamIndex() int { return d.Attrs.(ParamAttrs).Index }

// MakeWritable lets a plan overwrite a Param that nothing uses yet.
func (n *Node) MakeWritable() { n.Attrs = ParamAttrs{Index: n.ParamIndex(), Writable: true} }

// SetHeir is MakeWritable for a Param whose memory only one output may have.
func (n *Node) SetHeir(output int) {
	n.Attrs = ParamAttrs{Index: n.ParamIndex(), Writable: true, heir: output + 1}
}

// Heir returns the output that SetHeir named, or -1.
func (d *Def) Heir() int {
	if d.Op != Param {
		return -1
	}
	return d.Attrs.(ParamAttrs).heir - 1
}

// Writable reports whether the definition is of a Param after MakeWritable.
func (d *Def) Writable() bool { return d.Op == Param && d.Attrs.(ParamAttrs).Writable }

// NewConst returns value everywhere, as part of the graph's structure.
//
//go:noinline
func NewConst(dt dtype.DType, dims []int, value dtype.Literal) *Node {
	return sized(Def{Op: Const, DType: dt, Dims: dims, Value: value})
}

// NewScalar returns value everywhere. Lazy graphs that differ only in such values share a plan.
func NewScalar(dt dtype.DType, dims []int, value dtype.Literal) *Node {
	return sized(Def{Op: Scalar, DType: dt, Dims: dims, Value: value})
}

// Like returns the constant v with n's type and dimensions.
func Like(n *Node, v float64) *Node {
	return New(Def{Op: Const, DType: n.DType, Dims: n.Dims, Value: n.DType.Literal(v), Varying: sizesLike(n)})
}

// NewIota returns each element's position along axis, as an I32 or an I64.
func NewIota(dt dtype.DType, dims []int, axis int) *Node {
	require(dt == dtype.I32 || dt == dtype.I64, Iota, "type is not i32 or i64")
	require(axis >= 0 && axis < len(dims), Iota, "no such axis")
	return NewBroadcast(sized(Def{Op: Iota, DType: dt, Dims: dims[axis : axis+1]}), dims, []int{axis})
}

// Apply returns an elementwise operation on arguments of one type and one shape.
func Apply(op Op, args ...*Node) *Node {
	first := args[0]
	require(op.Class() == Elementwise, op, "not elementwise")
	for _, arg := range args[1:] {
		require(arg.DType == first.DType && slices.Equal(arg.Dims, first.Dims), op, "arguments differ")
	}
	if !first.DType.Is(op.Accepts()) {
		fault.Raise(fault.ErrDType, "needs %v, not %v; use Cast", op.Accepts(), first.DType)
	}
	def := Def{Op: op, DType: first.DType, Dims: first.Dims}
	switch {
	case op.Compares():
		def.DType = dtype.Bool
	case op == Abs || op == Imag:
		def.DType = def.DType.Part()
	case op == Complex && def.DType == dtype.F64:
		def.DType = dtype.C128
	case op == Complex:
		def.DType = dtype.C64
	}
	return New(def, args...)
}

// ApplyConst returns an elementwise operation on x and the constant v.
func ApplyConst(op Op, x *Node, v float64) *Node { return Apply(op, x, Like(x, v)) }

// NewSelect picks from ifTrue or ifFalse by cond.
func NewSelect(cond, ifTrue, ifFalse *Node) *Node {
	require(cond.DType == dtype.Bool && ifTrue.DType == ifFalse.DType, Select, "wrong types")
	require(slices.Equal(cond.Dims, ifTrue.Dims) && slices.Equal(cond.Dims, ifFalse.Dims), Select, "arguments differ")
	return New(Def{Op: Select, DType: ifTrue.DType, Dims: cond.Dims}, cond, ifTrue, ifFalse)
}

// NewCast converts x to dt.
//
//go:noinline
func NewCast(x *Node, dt dtype.DType) *Node {
	if x.DType == dt {
		return x
	}
	return New(Def{Op: Cast, DType: dt, Dims: x.Dims}, x)
}

// Widen converts x to the type in which it accumulates.
func Widen(x *Node) *Node { return NewCast(x, x.DType.Accumulator()) }

// Widens reports whether n is a cast that loses nothing.
func (n *Node) Widens() bool { return n.Op == Cast && n.Arg(0).DType.WidensTo(n.DType) }
