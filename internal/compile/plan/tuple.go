package plan

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// noteResult tells a tuple, which is planned later, of one of its results.
func (p *planner) noteResult(n *ir.Node) {
	tuple := n.Arg(0)
	if p.results[tuple.ID] == nil {
		p.results[tuple.ID] = make([]*ir.Node, len(tuple.Results))
	}
	p.results[tuple.ID][n.ResultNumber()] = n
}

// tuple adds, in reverse order, the steps for an operation with several results.
func (p *planner) tuple(n *ir.Node) {
	p.reuse()
	call := &Call{Def: n.Def}
	p.plan.Steps = append(p.plan.Steps, Step{Node: n, Fused: []*ir.Node{n}, Call: call})
	results := p.results[n.ID]
	if results == nil { // it is there for its effects
		results = make([]*ir.Node, len(n.Results))
	}
	for number, result := range results {
		var buffer int
		if result != nil {
			buffer = p.bufferOf(result)
		} else {
			result = ir.NewResult(n, number) // the step writes it all the same
			result.Source = n.Source
			buffer = p.addTemp(result)
		}
		call.Results = append(call.Results, Operand{Access: rowMajor(buffer, result), Dims: result.Dims})
	}
	switch {
	case n.Op.IsControl():
		p.controlArgs(n, call)
	case n.Op == ir.Callback:
		for _, arg := range n.Args() {
			call.Args = append(call.Args, Operand{Access: rowMajor(p.wholeOperand(arg).Buffer, arg), Dims: arg.Dims})
		}
	default:
		for _, arg := range n.Args() {
			call.Args = append(call.Args, Operand{Access: p.operand(arg), Dims: arg.Dims})
		}
	}
	call.setLengths()
}

// controlArgs gives the call of a branch or a loop its arguments.
func (p *planner) controlArgs(n *ir.Node, call *Call) {
	for i, result := range resultsInPlace(n) {
		if result >= 0 {
			call.Args = append(call.Args, p.copiedOperand(n, n.Arg(i), call.Results[result].Buffer))
		} else {
			call.Args = append(call.Args, p.wholeOperand(n.Arg(i)))
		}
	}
}

// wholeOperand returns n as a whole buffer in row-major order, which a body's own plan can take as an input.
func (p *planner) wholeOperand(n *ir.Node) Operand {
	for n.Op == ir.Reshape {
		n = n.Arg(0)
	}
	if n.Op != ir.Const || n.Count() <= 1 {
		return Operand{Access: rowMajor(p.bufferOf(n), n), Dims: lists.Clone(n.Dims)}
	}
	filled := rowMajor(p.addTemp(n), n)
	p.write(n, n, n, filled)
	return Operand{Access: filled, Dims: lists.Clone(n.Dims)}
}

// addTemp returns a new buffer of n's size, which is not the one that bufferOf gives for n.
func (p *planner) addTemp(n *ir.Node) int {
	p.plan.Buffers = append(p.plan.Buffers, Buffer{Role: Temp, Bytes: n.Bytes(), Node: n})
	return len(p.plan.Buffers) - 1
}

func rowMajor(buffer int, n *ir.Node) Access {
	return Access{Buffer: buffer, DType: n.DType, Strides: ir.Strides(n.Dims)}
}
