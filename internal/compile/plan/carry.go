package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A branch or a loop that only updates an operand is planned as a scatter is: a step copies the operand into the
// result's buffer, and the bodies work on it there. reuseMemory drops the copy if nothing needs the old values.

// resultsInPlace returns, for each argument of a branch or a loop, the result whose buffer it lies in, or -1.
func resultsInPlace(n *ir.Node) []int {
	results := slices.Repeat([]int{-1}, len(n.Args()))
	first := len(n.Args()) - len(n.Operands())
	for result := range n.Results {
		operand := n.UpdatedOperand(result)
		if operand < 0 || results[first+operand] >= 0 || n.Results[result].Bytes() == 0 {
			continue
		}
		// A copy that cannot be dropped is wasted on a branch that writes all of its result.
		source := viewed(n.Operands()[operand])
		if n.Op == ir.Cond && source.Op == ir.Param && !source.Writable() &&
			n.Bodies[0].UpdatedParam(result) != n.Bodies[1].UpdatedParam(result) {
			continue
		}
		results[first+operand] = result
	}
	return results
}

// copiedOperand adds the step that writes arg, an argument of control, into a buffer, and returns it there.
func (p *planner) copiedOperand(control, arg *ir.Node, buffer int) Operand {
	copied, out := ir.NewCopy(arg), rowMajor(buffer, arg)
	copied.Source = control.Source
	p.reuse()
	p.write(copied, arg, nil, out)
	return Operand{Access: out, Dims: lists.Clone(arg.Dims)}
}

// ResultOver returns the result of a branch or a loop that starts as one of its arguments, in the same buffer, or -1.
func (c *Call) ResultOver(arg int) int {
	return slices.IndexFunc(c.Results, func(result Operand) bool { return result.Buffer == c.Args[arg].Buffer })
}

// storeOldReads stores what a body reads from a buffer before an update, if it is used after an update.
// Fused into that use, it would keep the old values alive, and the update would have to copy them all.
func (p *planner) storeOldReads(g *ir.Graph) {
	if !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Heir() >= 0 }) {
		return
	}
	isUpdate := make([]bool, len(g.Nodes))
	target := make([]int, len(g.Nodes)) // the size of the updated value that a node is, or reads if it is fused
	for _, n := range g.Nodes {
		if old := n.Updated(); old != nil && n.Op != ir.Reshape {
			isUpdate[n.ID] = true
			target[viewed(old).ID] = viewed(old).Count()
		}
	}
	updates := make([]int, len(g.Nodes)) // the most on any path to a node
	for _, n := range g.Nodes {
		for _, arg := range n.Args() {
			updates[n.ID] = max(updates[n.ID], updates[arg.ID])
		}
		for _, arg := range n.Args() {
			for arg.Op == ir.Broadcast && arg.Count() > arg.Arg(0).Count() {
				arg = arg.Arg(0)
			}
			if updates[arg.ID] < updates[n.ID] && arg.Count() < target[arg.ID] {
				p.stored[arg.ID] = true
			} else if p.fusable(n) && n.Op != ir.Scatter {
				target[n.ID] = max(target[n.ID], target[arg.ID])
			}
		}
		if isUpdate[n.ID] {
			updates[n.ID]++
		}
	}
}
