package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// control adds, in reverse order, the steps for a tuple. Each argument of its Call is a whole
// buffer in row-major order, which a body's own plan can take as an input.
func (p *planner) control(n *ir.Node, out Access) {
	call := &Call{Def: n.Def, Out: out}
	p.plan.Steps = append(p.plan.Steps, Step{Node: n, Fused: []*ir.Node{n}, Call: call})
	for _, arg := range n.Args() {
		for arg.Op == ir.Reshape {
			arg = arg.Arg(0)
		}
		whole := Access{DType: arg.DType, Strides: ir.Strides(arg.Dims)}
		if arg.Op != ir.Const || arg.Count() <= 1 {
			whole.Buffer = p.bufferOf(arg)
		} else {
			whole.Buffer = len(p.plan.Buffers)
			p.plan.Buffers = append(p.plan.Buffers, Buffer{Role: Temp, Bytes: arg.Bytes(), Node: arg})
			p.write(arg, arg, arg, whole)
		}
		call.Args = append(call.Args, Operand{whole, slices.Clone(arg.Dims)})
	}
}

// home returns the buffer that n is read from, and the element at which it starts there.
func (p *planner) home(n *ir.Node) (buffer, offset int) {
	if n.Op == ir.Result {
		return p.bufferOf(n.Arg(0)), n.ResultOffset() / 16 * (16 * 8 / n.DType.Bits())
	}
	return p.bufferOf(n), 0
}
