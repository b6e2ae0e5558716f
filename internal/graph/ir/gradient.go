package ir

// The nodes of this file have the value that they would have without it. They differ in their gradients.

// NewStopGradient returns x as a value through which no gradient passes.
func NewStopGradient(x *Node) *Node {
	return New(Def{Op: StopGradient, DType: x.DType, Dims: x.Dims}, x)
}

// NewBarrier returns x as a value that the rewriter does not know for x. Work on it is
// done afresh rather than shared with work on x, and no sooner than the nodes in after.
//
//go:noinline
func NewBarrier(x *Node, after ...*Node) *Node {
	return New(Def{Op: Barrier, DType: x.DType, Dims: x.Dims}, append(after[:len(after):len(after)], x)...)
}

func lastArg(n *Node) *Node { return n.Arg(len(n.Args()) - 1) }

// TieAttrs belongs to a Max or a Min of which one argument takes all of the gradient at a tie.
// Without it the two share the gradient.
type TieAttrs struct{ Winner int }

func (a TieAttrs) appendKey(key []byte) []byte { return appendNumbers(key, a.Winner) }

// Extreme returns Max or Min of a and b, where argument number winner wins a tie.
func Extreme(op Op, a, b *Node, winner int) *Node {
	n := Apply(op, a, b)
	n.Attrs = TieAttrs{winner}
	return n
}

// TieWinner returns the argument given to Extreme.
func (d *Def) TieWinner() (winner int, ok bool) {
	tie, ok := d.Attrs.(TieAttrs)
	return tie.Winner, ok
}
