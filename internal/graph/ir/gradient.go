package ir

import "github.com/tenon-ml/tenon/internal/base/dtype"

// The nodes of this file have the value that they would have without it. They differ in their gradients.

// NewStopGradient returns x as a value through which no gradient passes.
func NewStopGradient(x *Node) *Node {
	return New(Def{Op: StopGradient, DType: x.DType, Dims: x.Dims}, x)
}

// NewBarrier returns x as a value that the rewriter does not know for x. Work on it is
// done afresh rather than shared with work on x, and no sooner than the nodes in after.
func NewBarrier(x *Node, after ...*Node) *Node {
	return New(Def{Op: Barrier, DType: x.DType, Dims: x.Dims}, append(after[:len(after):len(after)], x)...)
}

func lastArg(n *Node) *Node { return n.Arg(len(n.Args()) - 1) }

// Extreme returns Max or Min of a and b, where argument number winner takes all of the
// gradient at a tie. Without that the two share it.
func Extreme(op Op, a, b *Node, winner int) *Node {
	n := Apply(op, a, b)
	n.Ints = []int{winner}
	return n
}

// TieWinner returns the argument given to Extreme.
func (d *Def) TieWinner() (winner int, ok bool) {
	if len(d.Ints) == 0 {
		return 0, false
	}
	return d.Ints[0], true
}

// A CustomGradient or a Checkpoint is one call of its first body, with an argument for each Param.
// Its own value means nothing. The body is also written out, for the Outcome nodes to take their
// values from, but gradients go from them to the call. A CustomGradient's second body takes the
// call's arguments, results and cotangents, and gives the cotangents of its first so many arguments.

// NewCall returns the results of a CustomGradient or a Checkpoint.
func NewCall(op Op, bodies []*Func, args ...*Node) []*Node {
	call := New(Def{Op: op, DType: dtype.U8, Bodies: bodies}, args...)
	results := bodies[0].Inline(args...)
	for i, value := range results {
		results[i] = New(Def{Op: Outcome, DType: value.DType, Dims: value.Dims, Ints: []int{i}}, call, NewStopGradient(value))
	}
	return results
}

// Call reports whether op is CustomGradient or Checkpoint.
func (op Op) Call() bool { return op == CustomGradient || op == Checkpoint }

func decomposeCall(n *Node) *Node { return Like(n, 0) }
