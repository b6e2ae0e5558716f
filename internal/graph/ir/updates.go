package ir

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// Updated returns the argument, of n or of its tuple, that n is a later version of: the same
// elements in the same order, of which a scatter may have changed some. It returns nil if there is none.
func (n *Node) Updated() *Node {
	switch n.Op {
	case Reshape, Scatter, StopGradient:
		return n.Arg(0)
	case Barrier:
		return lastArg(n)
	case Result:
		tuple := n.Arg(0)
		if operand := tuple.UpdatedOperand(n.ResultNumber()); operand >= 0 {
			return tuple.Operands()[operand]
		}
	}
	return nil
}

// UpdatedParam returns the number of the Param that an output is a later version of, or -1.
func (f *Func) UpdatedParam(output int) int {
	for n := f.Outputs[output]; n != nil; n = n.Updated() {
		if n.Op == Param {
			return n.ID
		}
	}
	return -1
}

// UpdatedOperand returns the number of the operand that a result of a branch, a loop or a call is a later
// version of, or -1. For a branch, one side is enough.
func (d *Def) UpdatedOperand(result int) int {
	switch {
	case d.Op == Cond:
		return max(d.Bodies[0].UpdatedParam(result), d.Bodies[1].UpdatedParam(result))
	case d.Op.IsCall():
		return d.Bodies[0].UpdatedParam(result)
	case result < d.Carried() && d.LoopBody().UpdatedParam(result) == result:
		return result
	}
	return -1
}

// Carried returns how many results of a loop are fed back to its first Params, and 0 for any other operation.
//
//go:noinline
func (d *Def) Carried() int {
	switch d.Op {
	case While:
		return len(d.Results)
	case Scan:
		return d.Scanning().Carried
	}
	return 0
}

// LoopBody returns the body of a loop that gives the next carry.
func (d *Def) LoopBody() *Func { return d.Bodies[len(d.Bodies)-1] }

// leastBytesCaptured is the size of a carry below which copying it once costs less than rewriting the loop.
const leastBytesCaptured = 4 << 10

// CaptureUnchanged turns the large carries that a loop hands on as they are into captures, which are never copied.
// It returns nil if there is none, or nothing else.
func CaptureUnchanged(n *Node) *Node {
	step, carried := n.LoopBody(), n.Carried()
	var results, params []int // those that stay
	for i := range n.Results {
		if i >= carried || step.Outputs[i] != step.Params[i] || step.Params[i].Bytes() < leastBytesCaptured {
			results = append(results, i)
		}
	}
	dropped := len(n.Results) - len(results)
	if dropped == 0 || len(results) == 0 {
		return nil
	}
	params = lists.Concat(results[:carried-dropped], Span(carried, n.FirstCapture()))

	start, given := Now(), lists.Clone(n.Args())
	own := ParamsLike(Pick(step.Params, params)...)
	for i, param := range params {
		given[param] = own[i]
	}
	outputs := [][]*Node{Pick(step.Inline(given...), results)}
	def := n.Def
	if n.Op == While {
		outputs = lists.Insert(outputs, 0, n.Bodies[0].Inline(given...))
	} else {
		scan := n.Scanning()
		scan.Carried -= dropped
		def.Attrs = scan
	}
	bodies, captures := closeAll(own, func(n *Node) bool { return n.Since(start) }, outputs...)
	def.Bodies, def.Results = bodies, Pick(n.Results, results)

	values := make([]*Node, len(n.Results))
	copy(values, n.Args()[:carried])
	for i, result := range NewResults(def, lists.Concat(Pick(n.Args(), params), captures)...) {
		values[results[i]] = result
	}
	return NewBundle(values...)
}
