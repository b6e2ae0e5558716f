package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// The arguments of Cond, While and Scan end with the nodes that their bodies captured. All the
// bodies of a node have the same Params, one for each of Operands, so a transform can call
// Func.Inline inside the function that it gives to NewCond, NewWhile or NewScan.

// IsControl reports whether op is a branch or a loop.
func (op Op) IsControl() bool { return op == Cond || op == While || op == Scan }

// Operands returns the arguments of a branch or a loop that its bodies' Params stand for.
//
//go:noinline
func (n *Node) Operands() []*Node {
	if n.Op == Cond {
		return n.Args()[1:]
	}
	return n.Args()
}

// FirstCapture returns how many Params of the bodies change from one iteration to the next.
//
//go:noinline
func (d *Def) FirstCapture() int {
	switch d.Op {
	case While:
		return len(d.Bodies[1].Outputs)
	case Scan:
		return d.Scanning().Carried + d.Scanning().Sliced
	}
	return 0
}

// NewCond returns the results of one branch, chosen by a Bool of rank 0. The other does not run.
// Arguments: pred, captures. Bodies: ifTrue, ifFalse.
func NewCond(pred *Node, ifTrue, ifFalse func() []*Node) []*Node {
	require(isPredicate(pred), Cond, "bad predicate")
	start := Now()
	first, second := ifTrue(), ifFalse()
	require(alike(first, second), Cond, "the branches differ")
	settleAlike(first, second)
	bodies, captures := closeAll(nil, func(n *Node) bool { return n.Since(start) }, first, second)
	return NewResults(Def{Op: Cond, Results: TypesOf(first...), Bodies: bodies}, append([]*Node{pred}, captures...)...)
}

// NewWhile replaces a state by its step for as long as test holds, and returns the last state.
// If step gives a token after the state, that joins the state. Arguments: initial, captures. Bodies: test, step.
func NewWhile(initial []*Node, test func(state []*Node) *Node, step func(state []*Node) []*Node) []*Node {
	start, params := Now(), ParamsLike(initial...)
	goesOn, next := []*Node{test(params)}, step(params)
	if len(next) == len(initial)+1 {
		initial = append(slices.Clip(initial), NewConst(dtype.Bool, nil, dtype.Int(0)))
		params = append(params, NewParam(dtype.Bool, nil, len(params)))
	}
	require(isPredicate(goesOn[0]) && alike(initial, next), While, "the bodies give the wrong types")
	settleAlike(initial, next)
	bodies, captures := closeAll(params, insideLoop(start, lists.Concat(goesOn, next)), goesOn, next)
	return NewResults(Def{Op: While, Results: TypesOf(initial...), Bodies: bodies}, lists.Concat(initial, captures)...)
}

// Scanning is the attributes of a Scan.
type Scanning struct {
	Length  int
	Carried int // the number of arguments, and of results, that are the carry
	Sliced  int // the number of arguments after those that the body sees one slice of
	Reverse bool
}

func (s Scanning) appendKey(key []byte) []byte {
	return appendNumbers(key, s.Length, s.Carried, s.Sliced, flag(s.Reverse))
}

// Scanning returns the attributes of a Scan.
//
//go:noinline
func (d *Def) Scanning() Scanning { return d.Attrs.(Scanning) }

// ScanWith returns a Scan's definition with another body, which has the same Params and carry.
func (d *Def) ScanWith(body *Func) Def {
	def, scan := *d, d.Scanning()
	def.Bodies, def.Results = []*Func{body}, TypesOf(body.Outputs...)
	for i := scan.Carried; i < len(def.Results); i++ {
		def.Results[i].Dims = append([]int{scan.Length}, def.Results[i].Dims...)
	}
	return def
}

// NewScan calls step for each index of the first axis of xs, which has the given length, from the
// last if reverse is set. It returns the last carry, and each step's outputs stacked at that step's index.
// Arguments: initial, xs, captures. Results, of the node and of its one body: carry, outputs.
func NewScan(
	length int, reverse bool, initial, xs []*Node, step func(carry, x []*Node) (next, y []*Node),
) (last, ys []*Node) {
	// A slice must start on a byte, so 4-bit values cross the loop's edge as bytes.
	wide := wholeBytes(xs)
	start, params := Now(), ParamsLike(initial...)
	var x []*Node
	for i, whole := range wide {
		require(whole.Rank() > 0 && whole.Dims[0] == length, Scan, "lengths differ")
		param := NewSizedParam(whole.DType, SizesOf(whole)[1:], len(params))
		param.Source = xs[i].Source
		params = append(params, param)
		x = append(x, NewCast(param, xs[i].DType))
	}
	next, y := step(lists.Clone(params[:len(initial)]), x)
	require(alike(initial, next), Scan, "the carry changes its type")
	settleAlike(initial, next)
	outputs := lists.Concat(next, wholeBytes(y))
	bodies, captures := closeAll(params, insideLoop(start, outputs), outputs)
	attrs := Scanning{Length: length, Carried: len(initial), Sliced: len(xs), Reverse: reverse}
	def := Def{Op: Scan, Attrs: attrs}
	results := NewResults(def.ScanWith(bodies[0]), lists.Concat(initial, wide, captures)...)
	for i, stacked := range results[len(initial):] {
		ys = append(ys, NewCast(stacked, y[i].DType))
	}
	return slices.Clip(results[:len(initial)]), ys
}

func wholeBytes(nodes []*Node) []*Node {
	wide := lists.Clone(nodes)
	for i, n := range nodes {
		if n.DType.Bits() < 8 {
			wide[i] = NewCast(n, dtype.I8)
		}
	}
	return wide
}

func settleAlike(nodes, others []*Node) {
	for i, n := range nodes {
		SettleLike(others[i], n)
	}
}

func isPredicate(n *Node) bool { return n.DType == dtype.Bool && n.Rank() == 0 }

func alike(a, b []*Node) bool {
	return slices.EqualFunc(a, b, func(x, y *Node) bool { return x.Type().Equal(y.Type()) })
}
