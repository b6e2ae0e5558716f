package passes

import (
	"context"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

var (
	views       = []ir.Op{ir.Reshape, ir.Broadcast, ir.Slice, ir.Gather, ir.Window}
	permutation = op(ir.Broadcast).If((*ir.Node).IsPermutation)
	empty       = rewrite.Var().If(isEmpty)
)

var simplifications = rewrite.NewTable(
	row(rewrite.Ops(views, op(ir.Const)), by(viewConstant)),
	row(op(ir.Reshape, anyX).If(keepsDims), with(anyX)),
	row(op(ir.Reshape, op(ir.Reshape)), by(joinReshapes)),
	row(op(ir.Broadcast, op(ir.Broadcast)), by(joinBroadcasts)),
	row(op(ir.Window, permutation), by(func(n *ir.Node) *ir.Node { return windowFirst(n, n.Arg(0)) })),
	row(op(ir.Window, op(ir.Slice, permutation)), by(sliceAndWindowFirst)),
	row(reversed(op(ir.Cumulative, reversed(anyX))), by(accumulateFromOtherEnd)),

	row(op(ir.Neg, op(ir.Neg, anyX)), with(anyX)),
	row(op(ir.Not, op(ir.Not, anyX)), with(anyX)),
	row(op(ir.Mul, anyX, number(1)), with(anyX)),
	row(op(ir.Div, anyX, rewrite.Float), by(multiplyByReciprocal)),
	row(op(ir.Pow, anyX, number(2)).If(isReal), by(square)),
	row(op(ir.Cast, op(ir.Cast).If((*ir.Node).Widens)), by(joinCasts)),
	row(op(ir.Cast, rewrite.Float), by(func(n *ir.Node) *ir.Node { return ir.Like(n, n.Arg(0).Value.Float()) })),
	row(op(ir.Select, op(ir.Const)), by(func(n *ir.Node) *ir.Node { return n.Arg(2 - int(n.Arg(0).Value.Int())) })),

	row(op(ir.Scatter, anyX, empty), with(anyX)),
	row(op(ir.Concat, anyX).If(func(n *ir.Node) bool { return len(n.Args()) == 1 }), with(anyX)),
	row(op(ir.Concat).If(hasEmptyArg), by(dropEmptyParts)),
	row(rewrite.Ops([]ir.Op{ir.Dot, ir.Conv}).If(hasEmptyArg), by(func(n *ir.Node) *ir.Node { return ir.Like(n, 0) })),
	row(op(ir.Attention).If(hasEmptyArg), by(ir.Decompose)),
	row(rewrite.Ops([]ir.Op{ir.Cond, ir.While, ir.Scan}), by(ir.SinkCaptures)),
	row(rewrite.Ops([]ir.Op{ir.While, ir.Scan}), by(ir.CaptureUnchanged)),

	row(op(ir.Reduce, empty), by(reduceNothing)),
	row(op(ir.Reduce).If(func(n *ir.Node) bool { return n.Count() == n.Arg(0).Count() }), by(reduceSingles)),
	row(op(ir.Reduce, permutation), by(reduceFirst)),
	row(op(ir.Reduce), by(reduceRepeats)),
)

func simplify(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
	return rewrite.Consume(ctx, g, simplifier())
}

func simplifier() rewrite.Rule {
	var m rewrite.Matcher
	return func(n *ir.Node) *ir.Node { return simplifyNode(&m, n) }
}

func simplifyNode(m *rewrite.Matcher, n *ir.Node) *ir.Node {
	if n.Op != ir.Const && isEmpty(n) {
		return ir.Like(n, 0)
	}
	return m.Rewrite(simplifications, n)
}

func isEmpty(n *ir.Node) bool     { return n.Count() == 0 }
func hasEmptyArg(n *ir.Node) bool { return slices.ContainsFunc(n.Args(), isEmpty) }
func keepsDims(n *ir.Node) bool   { return slices.Equal(n.Dims, n.Arg(0).Dims) }

func viewConstant(n *ir.Node) *ir.Node { return ir.NewConst(n.DType, n.Dims, n.Arg(0).Value) }
func joinReshapes(n *ir.Node) *ir.Node { return ir.NewReshape(n.Arg(0).Arg(0), n.Dims) }
func joinCasts(n *ir.Node) *ir.Node    { return ir.NewCast(n.Arg(0).Arg(0), n.DType) }

func joinBroadcasts(n *ir.Node) *ir.Node {
	inner := n.Arg(0)
	return ir.NewBroadcast(inner.Arg(0), n.Dims, ir.Pick(n.BroadcastTo(), inner.BroadcastTo()))
}

// sliceFirst moves a permutation after a slice of it.
func sliceFirst(slice *ir.Node) *ir.Node {
	permuted := slice.Arg(0)
	to := permuted.BroadcastTo()
	def := slice.MapAxes(func(axis int) int { return slices.Index(to, axis) })
	def.Dims = ir.Pick(slice.Dims, to)
	return ir.NewBroadcast(ir.New(def, permuted.Arg(0), slice.Arg(1)), slice.Dims, to)
}

func sliceAndWindowFirst(window *ir.Node) *ir.Node {
	return windowFirst(window, sliceFirst(window.Arg(0)))
}

// windowFirst moves a permutation after a window, so that a pool's result can keep its input's layout.
func windowFirst(window, permuted *ir.Node) *ir.Node {
	axis, _, _, _ := window.Windowing()
	to := lists.Clone(permuted.BroadcastTo())
	own := slices.Index(to, axis)
	for i := range to {
		if to[i] > axis {
			to[i]++
		}
	}
	to = lists.Insert(to, own+1, axis+1)
	def := window.MapAxes(func(int) int { return own })
	def.Dims = ir.Pick(window.Dims, to)
	return ir.NewBroadcast(ir.New(def, permuted.Arg(0)), window.Dims, to)
}

func isReal(n *ir.Node) bool     { return n.DType.Is(dtype.Float) }
func square(n *ir.Node) *ir.Node { return ir.Apply(ir.Mul, n.Arg(0), n.Arg(0)) }

// multiplyByReciprocal divides by a power of two, which alone has an exact reciprocal.
func multiplyByReciprocal(n *ir.Node) *ir.Node {
	v := n.Arg(1).Value.Float()
	if fraction, _ := math.Frexp(v); math.Abs(fraction) != 0.5 || n.DType.Round(1/v)*v != 1 {
		return nil
	}
	return ir.ApplyConst(ir.Mul, n.Arg(0), 1/v)
}

func dropEmptyParts(n *ir.Node) *ir.Node {
	return ir.NewConcat(n.Axis(), slices.DeleteFunc(lists.Clone(n.Args()), isEmpty)...)
}
