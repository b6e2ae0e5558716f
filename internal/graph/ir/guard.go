package ir

import "github.com/tenon-ml/tenon/internal/base/dtype"

// Checks reports whether op is not elementwise, and fails at run time for some values of its arguments.
func (op Op) Checks() bool { return op == CheckIndex || op == Cholesky || op == Callback }

// MayFail reports whether n is an elementwise operation that refuses some values of its second argument.
func (n *Node) MayFail() bool {
	switch n.Op {
	case Div, Rem, FloorDiv, Mod:
		return n.DType.Is(dtype.Integer) && len(n.Args()) == 2
	case Pow:
		return n.DType.Is(dtype.Signed) && len(n.Args()) == 2
	}
	return false
}

// Guarded returns an operation that may fail as one that cannot. The guard is a single
// value whose computation fails in its place; it becomes a third argument, to be ignored.
func Guarded(n, guard *Node) *Node {
	return Apply(n.Op, n.Arg(0), n.Arg(1), NewBroadcast(NewReshape(guard, nil), n.Dims, nil))
}

// NeedsCheck is MayFail, unless the second argument is a positive constant.
func (n *Node) NeedsCheck() bool {
	if !n.MayFail() {
		return false
	}
	operand := n.Arg(1)
	for operand.Op == Broadcast {
		operand = operand.Arg(0)
	}
	return operand.Op != Const || operand.Value.Int() <= 0
}
