package passes

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func reduceNothing(n *ir.Node) *ir.Node {
	combine, _ := n.Reduction()
	return ir.NewConst(n.DType, n.Dims, ir.Identity(combine, n.DType))
}

// reduceSingles is for axes of size 1.
func reduceSingles(n *ir.Node) *ir.Node {
	x := ir.NewReshape(n.Arg(0), n.Dims)
	if combine, _ := n.Reduction(); combine == ir.Add {
		return ir.ApplyConst(ir.Add, x, 0) // a sum starts from +0
	}
	return x
}

// reduceFirst moves a permutation after a reduction, which then reads memory in order.
func reduceFirst(n *ir.Node) *ir.Node {
	permuted := n.Arg(0)
	combine, axes := n.Reduction()
	var reduced, to []int
	for axis, target := range permuted.BroadcastTo() {
		if slices.Contains(axes, target) {
			reduced = append(reduced, axis)
		} else {
			to = append(to, slices.Index(ir.OtherAxes(permuted.Rank(), axes...), target))
		}
	}
	return ir.NewBroadcast(ir.NewReduce(combine, permuted.Arg(0), reduced...), n.Dims, to)
}

// reduceRepeats reads a value once where a reduction would meet it many times along a broadcast axis.
func reduceRepeats(n *ir.Node) *ir.Node {
	x := n.Arg(0)
	combine, axes := n.Reduction()
	if x.Op == ir.Cast {
		x = x.Arg(0)
	}
	if x.Op == ir.Reshape && n.Count() == 1 {
		x = x.Arg(0)
		axes = ir.Span(0, x.Rank())
	}
	if x.Op == ir.Const {
		x = ir.NewBroadcast(ir.NewConst(x.DType, nil, x.Value), x.Dims, nil)
	}
	if x.Op != ir.Broadcast || combine == ir.Mul || n.DType.Is(dtype.Complex) {
		return nil
	}
	dims, repeats := lists.Clone(x.Dims), 1
	for _, axis := range axes {
		if from := slices.Index(x.BroadcastTo(), axis); from < 0 || x.Arg(0).Dims[from] == 1 {
			dims[axis], repeats = 1, repeats*dims[axis]
		}
	}
	if repeats == 1 {
		return nil
	}
	once := ir.NewReduce(combine, ir.NewCast(ir.NewBroadcast(x.Arg(0), dims, x.BroadcastTo()), n.DType), axes...)
	once = ir.NewReshape(once, n.Dims)
	if combine != ir.Add {
		return once
	}
	return ir.Apply(ir.Mul, once, ir.NewCast(ir.NewConst(dtype.I64, n.Dims, dtype.Int(int64(repeats))), n.DType))
}
