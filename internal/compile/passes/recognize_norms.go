package passes

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The parts of a norm.
var (
	anyMeanSquare, anyEpsilon, anyStatistic = rewrite.Var(), rewrite.Var(), rewrite.Var()

	rootMeanSquare = inAnyShape(op(ir.Sqrt, op(ir.Add, anyMeanSquare, anyEpsilon)))
)

func perRow(statistic pattern) pattern {
	return op(ir.Broadcast, statistic).UsedOnce().As(anyStatistic)
}

// norm replaces x over its root mean square.
func norm(m *rewrite.Matcher, _ *ir.Node) *ir.Node {
	x, epsilon := m.Of(anyX), uniform(m.Of(anyEpsilon))
	squares, axis := meanOf(m.Of(anyMeanSquare))
	if squares == nil || epsilon == nil || !isSquare(squares, x) || !restores(m.Of(anyStatistic), axis) {
		return nil
	}
	if y := uncentered(x, axis); y != nil {
		return ir.AlongAxis(ir.LayerNorm, y, axis, epsilon)
	}
	return ir.AlongAxis(ir.RMSNorm, x, axis, epsilon)
}

// uncentered matches y less its mean along an axis, and returns y.
func uncentered(n *ir.Node, axis int) *ir.Node {
	if n.Op == ir.Sub && restores(n.Arg(1), axis) {
		if y, along := meanOf(n.Arg(1).Arg(0)); y == n.Arg(0) && along == axis {
			return y
		}
	}
	return nil
}

// meanOf matches the mean of x along one axis, in any shape.
func meanOf(n *ir.Node) (x *ir.Node, axis int) {
	n = unshaped(n)
	if n.Op != ir.Div && n.Op != ir.Mul {
		return nil, 0
	}
	sum := unshaped(n.Arg(0))
	if sum.Op != ir.Reduce {
		return nil, 0
	}
	combine, axes := sum.Reduction()
	count := float64(sum.Arg(0).Dims[axes[0]])
	if n.Op == ir.Mul {
		count = 1 / count
	}
	if combine != ir.Add || len(axes) != 1 || !isNumber(n.Arg(1), count) {
		return nil, 0
	}
	return sum.Arg(0), axes[0]
}

func isSquare(n, x *ir.Node) bool {
	return n.Op == ir.Mul && n.Arg(0) == x && n.Arg(1) == x || n.Op == ir.Pow && n.Arg(0) == x && isNumber(n.Arg(1), 2)
}

// restores reports whether n repeats its argument along one axis, and otherwise keeps its elements in order.
func restores(n *ir.Node, axis int) bool {
	if n.Op != ir.Broadcast || !slices.IsSorted(n.BroadcastTo()) || n.Arg(0).Count()*n.Dims[axis] != n.Count() {
		return false
	}
	from := slices.Index(n.BroadcastTo(), axis)
	return from < 0 || n.Arg(0).Dims[from] == 1
}

func unshaped(n *ir.Node) *ir.Node {
	if n.Op == ir.Reshape {
		return n.Arg(0)
	}
	return n
}
