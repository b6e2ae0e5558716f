package machine

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Fuses reports whether generated code can compute a node inside a loop, or as a product with an epilogue.
func (d *Description) Fuses(n *ir.Node) bool {
	if !d.Generates() {
		return false
	}
	switch {
	case n.Op.Class() == ir.Elementwise:
		return !n.MayFail() && vecmath.Has(n.Op, n.Arg(len(n.Args())-1).DType, n.DType)
	case n.Op == ir.Reduce:
		combine, _ := n.Reduction()
		return vecmath.Has(combine, n.DType, n.DType)
	case n.IsLongConv():
		return false // it is a call of its own
	case n.Op == ir.Dot || n.Op == ir.Conv:
		return n.DType == dtype.F32 || n.DType == dtype.F64 || n.DType == dtype.I32
	}
	moves := n.Op == ir.Concat || n.Op == ir.Copy || n.Op == ir.Scatter
	return (moves || n.Op.Class() != ir.Other) && vecmath.HoldsInLoops(n.DType)
}

// Keeps reports whether a composite runs whole, and so needs no decomposition.
func (d *Description) Keeps(n *ir.Node) bool {
	switch n.Op {
	case ir.Attention, ir.Sort, ir.Threefry:
		return true // portable has a kernel
	case ir.AttentionGrad:
		return d.Generates() && hasAttentionGrad(n)
	}
	return d.Fuses(n)
}

// WidestHead is the most features or values that the generated attention kernels take.
const WidestHead = 1 << 12

// mostGradKeys bounds the weights that a worker holds, and the time of the call that makes them.
const mostGradKeys = 1 << 16

// hasAttentionGrad reports whether generated code takes an AttentionGrad, which must otherwise be decomposed.
func hasAttentionGrad(n *ir.Node) bool {
	unfit := func(arg *ir.Node) bool {
		for arg.Count() > 0 && (arg.Op.Class() == ir.View || arg.Widens()) {
			arg = arg.Arg(0)
		}
		return arg.Count() == 0 || !vecmath.Holds(arg.DType)
	}
	k, v, last := n.Arg(1), n.Arg(2), n.Arg(1).Rank()-1
	return k.DType == dtype.F32 && k.Dims[last-1] <= mostGradKeys && max(k.Dims[last], v.Dims[last]) <= WidestHead &&
		!slices.ContainsFunc(n.Args(), unfit) && ir.UnpackAttention(&n.Def, n.Args()).Softcap == 0
}
