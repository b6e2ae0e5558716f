package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// guard lets an integer division or power into fused loops, which cannot fail. It has
// the operation tried beforehand, outside them, on the worst of its second operands.
func (s *selector) guard(n *ir.Node) *ir.Node {
	if !n.MayFail() || n.Count() == 1 {
		return nil
	}
	guarded := ir.Guarded(n, trial(n.Op, n.Arg(1)))
	if !s.machine.Fuses(guarded) {
		return nil
	}
	return guarded
}

// trial returns a single value that fails if op would with any of the operands.
func trial(op ir.Op, operands *ir.Node) *ir.Node {
	dt := operands.DType
	if operands.Op == ir.Const {
		operands = ir.NewConst(dt, nil, operands.Value)
		if operands.Value.Int() > 0 {
			return operands
		}
	}
	for operands.Op == ir.Broadcast || operands.Op == ir.Reshape {
		operands = operands.Arg(0)
	}
	if operands.Count() > 1 {
		if op != ir.Pow {
			operands = ir.NewCast(operands, dtype.UnsignedOf(dt.Bits())) // so that 0 is the least
		}
		operands = ir.NewCast(ir.NewReduce(ir.Min, operands, ir.Span(0, operands.Rank())...), dt)
	}
	return ir.Apply(op, operands, operands)
}
