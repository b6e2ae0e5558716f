package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// NewScatter is the mirror of NewGather: it returns x with each update combined into the
// element that a Gather with the same walks, indexed and indices would read for it.
// Updates that land on one element apply in their row-major order. Bodies is combine.
// If that Rounds, it stands for its Widened form, and each element is rounded once at the end.
func NewScatter(combine *Func, x, updates *Node, walks, indexed []int, indices ...*Node) *Node {
	mirror := NewGather(x, walks, indexed, indices...)
	require(updates.DType == x.DType && combine.Params[0].DType == x.DType, Scatter, "wrong types")
	require(slices.Equal(updates.Dims, mirror.Dims), Scatter, "updates and indices differ")
	def := Def{Op: Scatter, DType: x.DType, Dims: x.Dims, Attrs: mirror.Attrs, Bodies: []*Func{combine}}
	return New(def, append([]*Node{x, updates}, indices...)...)
}

// ScatterAxes returns the arguments of NewScatter.
func (d *Def) ScatterAxes() (walks, indexed []int) { return d.GatherAxes() }

// VariesAlong reports whether an index of a Gather or a Scatter may change along an axis.
func (n *Node) VariesAlong(axis int) bool {
	if n.Op == Broadcast {
		from := slices.Index(n.BroadcastTo(), axis)
		return from >= 0 && n.Arg(0).Dims[from] > 1
	}
	return n.Op != Const
}

// NewCheckCount converts counts to I64. It fails at run time unless each is from 0 to most.
func NewCheckCount(counts *Node, most symbolic.Size) *Node {
	return NewSizedCheck(counts, symbolic.Of(0), most.Times(-1))
}

// Numbering returns each element's place in row-major order.
func Numbering(dims []int) *Node {
	return NewReshape(NewIota(dtype.I64, []int{Product(dims)}, 0), dims)
}

// IndexLike returns the I64 constant v with n's dimensions.
func IndexLike(n *Node, v int) *Node { return NewConst(dtype.I64, n.Dims, dtype.Int(int64(v))) }
