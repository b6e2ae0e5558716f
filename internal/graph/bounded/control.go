package bounded

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// control returns a Bundle of the results of an operation with bodies, each of which it lowers again.
func (l *lowering) control(n *ir.Node) *ir.Node {
	if n.Op.IsCall() {
		return l.bundle(n, l.call(n.Bodies[0], l.inBody, l.standIns(n.Args())))
	}
	var operands []*ir.Node
	for _, operand := range n.Operands() {
		operands = append(operands, l.realPart(operand))
	}
	first := n.FirstCapture()
	body := func(number int, args ...[]*ir.Node) []*ir.Node {
		return l.call(n.Bodies[number], true, lists.Concat(append(args, operands[first:])...))
	}
	switch n.Op {
	case ir.Cond:
		return l.bundle(n, ir.NewCond(l.lowered[n.Arg(0)],
			func() []*ir.Node { return body(0) },
			func() []*ir.Node { return body(1) }))
	case ir.While:
		return l.bundle(n, ir.NewWhile(operands[:first],
			func(state []*ir.Node) *ir.Node { return body(0, state)[0] },
			func(state []*ir.Node) []*ir.Node { return body(1, state) }))
	}
	scan := n.Scanning()
	initial, xs := operands[:scan.Carried], operands[scan.Carried:first]
	step := func(carry, x []*ir.Node) (next, y []*ir.Node) {
		results := body(0, carry, x)
		return results[:scan.Carried], results[scan.Carried:]
	}
	if scan.Sliced > 0 && l.varies(n.Arg(scan.Carried), 0) {
		return l.bundle(n, l.scanRealSteps(n, initial, xs, step))
	}
	last, ys := ir.NewScan(scan.Length, scan.Reverse, initial, xs, step)
	return l.bundle(n, lists.Concat(last, ys))
}

// bundle stamps the results of n, which later nodes then pick.
func (l *lowering) bundle(n *ir.Node, results []*ir.Node) *ir.Node {
	for _, result := range results {
		if n.Source != nil {
			ir.Stamp(result, n.Source)
		}
	}
	return ir.NewBundle(results...)
}

func (l *lowering) bundled(tuple *ir.Node, number int) *ir.Node { return l.lowered[tuple].Arg(number) }

// call returns a body's results for stand-ins of its arguments.
func (l *lowering) call(body *ir.Func, inBody bool, args []*ir.Node) []*ir.Node {
	inner := newLowering(l.graph, l.bounds)
	inner.inBody, inner.copiesAll = inBody, true
	for i, param := range body.Params {
		inner.lowered[param] = args[i]
	}
	inner.lower(body.Outputs)
	return inner.standIns(body.Outputs)
}

// scanRealSteps returns the results of a Scan whose length varies, from a While that counts its steps.
func (l *lowering) scanRealSteps(
	n *ir.Node, initial, xs []*ir.Node, step func(carry, x []*ir.Node) (next, y []*ir.Node),
) []*ir.Node {
	scan := n.Scanning()
	size, bound := l.size(n.Arg(scan.Carried), 0), xs[0].Dims[0]
	state := lists.Clone(initial)
	for _, y := range n.Bodies[0].Outputs[scan.Carried:] {
		state = append(state, ir.NewConst(y.DType, lists.Concat([]int{bound}, l.dims(y)), zero(y)))
	}
	counter := len(state)
	state = append(state, ir.NewConst(dtype.I64, nil, dtype.Int(0)))

	goesOn := func(state []*ir.Node) *ir.Node { return ir.Apply(ir.Less, state[counter], l.number(size)) }
	return ir.NewWhile(state, goesOn, func(state []*ir.Node) []*ir.Node {
		at := state[counter]
		if scan.Reverse {
			at = ir.Apply(ir.Sub, l.number(size.Plus(-1)), at)
		}
		var x []*ir.Node
		for _, whole := range xs {
			x = append(x, ir.NewReshape(ir.NewSlice(whole, 0, at, 1, 1), whole.Dims[1:]))
		}
		next, ys := step(state[:scan.Carried], x)
		next = lists.Clone(next)
		for i, y := range ys {
			stacked := state[scan.Carried+i]
			row := ir.NewReshape(y, ir.Resized(stacked.Dims, 0, 1))
			next = append(next, ir.NewScatter(ir.Overwriting(y.DType), stacked, row, ir.Span(0, row.Rank()), []int{0},
				ir.NewBroadcast(at, row.Dims, nil)))
		}
		return append(next, ir.Apply(ir.Add, state[counter], ir.IndexLike(at, 1)))
	})[:counter]
}
