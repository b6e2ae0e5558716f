package rewrite

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func simplify(n *ir.Node) *ir.Node {
	switch {
	case n.Op == ir.Const:
		return nil
	case n.Count() == 0:
		return ir.Like(n, 0)
	case n.Op.Class() == ir.View:
		return simplifyView(n)
	case n.Op.Class() == ir.Elementwise:
		return simplifyElementwise(n)
	case n.Op == ir.Scatter && isEmpty(n.Arg(1)):
		return n.Arg(0)
	case n.Op == ir.Cholesky || n.Op == ir.TriangularSolve:
		return halveTriangle(n)
	case n.Op.IsControl():
		return ir.SinkCaptures(n)
	case n.Op == ir.Concat:
		return simplifyConcat(n)
	case n.Op == ir.Reduce:
		return simplifyReduce(n)
	case (n.Op == ir.Dot || n.Op == ir.Conv) && slices.ContainsFunc(n.Args(), isEmpty):
		return ir.Like(n, 0)
	case n.Op == ir.Attention && slices.ContainsFunc(n.Args(), isEmpty):
		return ir.Decompose(n)
	}
	return nil
}

func isEmpty(n *ir.Node) bool { return n.Count() == 0 }

func simplifyView(n *ir.Node) *ir.Node {
	x := n.Arg(0)
	switch {
	case x.Op == ir.Const:
		return ir.NewConst(n.DType, n.Dims, x.Value)
	case n.Op == ir.Reshape && slices.Equal(n.Dims, x.Dims):
		return x
	case n.Op == ir.Reshape && x.Op == ir.Reshape:
		return ir.NewReshape(x.Arg(0), n.Dims)
	case n.Op == ir.Broadcast && x.Op == ir.Broadcast:
		return ir.NewBroadcast(x.Arg(0), n.Dims, ir.Pick(n.BroadcastTo(), x.BroadcastTo()))
	case n.Op == ir.Window && isPermutation(x):
		return windowFirst(n, x)
	case n.Op == ir.Window && x.Op == ir.Slice && isPermutation(x.Arg(0)):
		return windowFirst(n, sliceFirst(x, x.Arg(0)))
	}
	return nil
}

func isPermutation(n *ir.Node) bool {
	return n.Op == ir.Broadcast && n.Rank() == n.Arg(0).Rank() && n.Count() == n.Arg(0).Count() && !isEmpty(n)
}

func sliceFirst(slice, permuted *ir.Node) *ir.Node {
	to := permuted.BroadcastTo()
	def := slice.MapAxes(func(axis int) int { return slices.Index(to, axis) })
	def.Dims = ir.Pick(slice.Dims, to)
	return ir.NewBroadcast(ir.New(def, permuted.Arg(0), slice.Arg(1)), slice.Dims, to)
}

// windowFirst moves a permutation after a window, so that a pool's result can keep its input's layout.
func windowFirst(window, permuted *ir.Node) *ir.Node {
	axis, _, _, _ := window.Windowing()
	to := slices.Clone(permuted.BroadcastTo())
	own := slices.Index(to, axis)
	for i := range to {
		if to[i] > axis {
			to[i]++
		}
	}
	to = slices.Insert(to, own+1, axis+1)
	def := window.MapAxes(func(int) int { return own })
	def.Dims = ir.Pick(window.Dims, to)
	return ir.NewBroadcast(ir.New(def, permuted.Arg(0)), window.Dims, to)
}

// floatConstant returns the value of a node that is one real float everywhere.
func floatConstant(n *ir.Node) (float64, bool) {
	return n.Value.Float(), n.Op == ir.Const && n.DType.Is(dtype.Float)
}

func simplifyElementwise(n *ir.Node) *ir.Node {
	x := n.Arg(0)
	switch n.Op {
	case ir.Neg, ir.Not:
		if x.Op == n.Op {
			return x.Arg(0)
		}
	case ir.Cast:
		if x.Widens() {
			return ir.NewCast(x.Arg(0), n.DType)
		}
		if v, ok := floatConstant(x); ok {
			return ir.Like(n, v)
		}
	case ir.Select:
		if x.Op == ir.Const {
			return n.Arg(2 - int(x.Value.Int()))
		}
	case ir.Mul:
		if v, ok := floatConstant(n.Arg(1)); ok && v == 1 {
			return x
		}
	case ir.Div:
		// Only a power of two has an exact reciprocal.
		if v, ok := floatConstant(n.Arg(1)); ok {
			if fraction, _ := math.Frexp(v); math.Abs(fraction) == 0.5 && n.DType.Round(1/v)*v == 1 {
				return ir.ApplyConst(ir.Mul, x, 1/v)
			}
		}
	}
	return nil
}

func simplifyConcat(n *ir.Node) *ir.Node {
	if len(n.Args()) == 1 {
		return n.Arg(0)
	}
	if slices.ContainsFunc(n.Args(), isEmpty) {
		return ir.NewConcat(n.Axis(), slices.DeleteFunc(slices.Clone(n.Args()), isEmpty)...)
	}
	return nil
}

func simplifyReduce(n *ir.Node) *ir.Node {
	x := n.Arg(0)
	combine, axes := n.Reduction()
	switch {
	case isEmpty(x):
		return ir.NewConst(n.DType, n.Dims, ir.Identity(combine, n.DType))
	case x.Count() == n.Count() && combine == ir.Add:
		return ir.ApplyConst(ir.Add, ir.NewReshape(x, n.Dims), 0) // a sum starts from +0
	case x.Count() == n.Count():
		return ir.NewReshape(x, n.Dims)
	case isPermutation(x):
		// Reducing before a permutation reads memory in order.
		var reduced, to []int
		for axis, target := range x.BroadcastTo() {
			if slices.Contains(axes, target) {
				reduced = append(reduced, axis)
			} else {
				to = append(to, slices.Index(ir.OtherAxes(x.Rank(), axes...), target))
			}
		}
		return ir.NewBroadcast(ir.NewReduce(combine, x.Arg(0), reduced...), n.Dims, to)
	}
	return reduceRepeats(n)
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
	dims, repeats := slices.Clone(x.Dims), 1
	for _, axis := range axes {
		if from := slices.Index(x.BroadcastTo(), axis); from < 0 || x.Arg(0).Dims[from] == 1 {
			dims[axis], repeats = 1, repeats*dims[axis]
		}
	}
	if repeats == 1 {
		return nil
	}
	once := ir.NewReduce(combine, ir.NewCast(ir.NewBroadcast(x.Arg(0), dims, x.BroadcastTo()), n.DType), axes...)
	if once = ir.NewReshape(once, n.Dims); combine != ir.Add {
		return once
	}
	return ir.Apply(ir.Mul, once, ir.NewCast(ir.NewConst(dtype.I64, n.Dims, dtype.Int(int64(repeats))), n.DType))
}
