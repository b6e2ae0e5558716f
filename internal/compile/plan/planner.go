package plan

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

type planner struct {
	plan    *Plan
	machine *machine.Description
	slabs

	// These go by node ID.
	paths        []int // uses, counted through repeatable nodes
	stored       []bool
	buffers      []int              // the buffer's number plus 1
	placed       map[int]*Access    // for a node that is written straight into its only user's buffer
	lodgings     map[int]*lodging   // for one that has other users too; nil unless the graph convolves
	results      map[int][]*ir.Node // of a tuple, by number; nil for one that nothing uses
	rowReduction []*ir.Node         // the reduction that a node follows from elementwise, if any
}

// New plans a graph that the rewriter has lowered. Its outputs are distinct, and none is a Param.
func New(ctx context.Context, g *ir.Graph, m *machine.Description) (*Plan, error) {
	count := len(g.Nodes)
	p := &planner{
		plan: &Plan{Buffers: make([]Buffer, 0, count/3+2)}, machine: m,
		placed: map[int]*Access{}, results: map[int][]*ir.Node{},
		paths: make([]int, count), stored: make([]bool, count), buffers: make([]int, count),
		rowReduction: make([]*ir.Node, count),
	}
	if g.HasOp(ir.Conv) {
		p.lodgings = map[int]*lodging{}
	}
	p.survey(g)
	p.storeOldReads(g)
	for _, n := range slices.Backward(g.Nodes) {
		if n.ID%nodesPerPoll == nodesPerPoll-1 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		switch out := p.placed[n.ID]; {
		case n.Op == ir.Result:
			p.noteResult(n)
		case n.IsTuple():
			p.tuple(n)
		case out != nil:
			p.compute(n, *out)
		case p.lodgings[n.ID] != nil:
			p.computeLodger(n, p.lodgings[n.ID])
		case p.stored[n.ID] && n.Op != ir.Param && n.Count() > 0:
			p.compute(n, rowMajor(p.bufferOf(n), n))
		}
	}
	slices.Reverse(p.plan.Steps)
	stages := []func(){
		p.plan.mergeSteps, p.plan.hoistSteps, p.plan.gatherTwinLoops, p.plan.reuseMemory, p.plan.fuseExpansions,
		p.plan.markTwinLoops, p.plan.lendIndices, p.plan.packArena,
	}
	if hasPadding(g) {
		stages = lists.Insert(stages, 1, p.plan.findNeeded)
	}
	if len(g.Outputs) <= 1 {
		stages = stages[1:] // there is seldom anything to merge
	}
	for _, stage := range stages {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		stage()
	}
	return p.plan, nil
}

// nodesPerPoll is about a millisecond of planning.
const nodesPerPoll = 1024

// repeatable reports whether n costs so little that each of its users may compute it.
func repeatable(n *ir.Node) bool { return n.Op.Class() == ir.View || n.Widens() }

func (p *planner) survey(g *ir.Graph) {
	for i, n := range g.Outputs {
		p.paths[n.ID]++
		p.stored[n.ID] = true
		p.addBuffer(Buffer{Role: Output, Index: i, Bytes: n.Bytes(), Node: n})
	}
	for _, n := range slices.Backward(g.Nodes) {
		if n.Op == ir.Param || n.Op == ir.CheckIndex {
			p.stored[n.ID] = true
		}
		for i, arg := range n.Args() {
			if i == 0 && repeatable(n) {
				p.paths[arg.ID] += p.paths[n.ID]
			} else {
				p.paths[arg.ID]++
			}
		}
	}
	for _, n := range g.Nodes {
		if n.Op == ir.Reduce && p.machine.Fuses(n) {
			p.rowReduction[n.ID] = n
		}
		for _, arg := range n.Args() {
			follows := n.Op.Class() == ir.Elementwise || n.Op == ir.Reshape
			if follows && p.rowReduction[arg.ID] != nil {
				p.rowReduction[n.ID] = p.rowReduction[arg.ID]
			}
		}
	}
}

func (p *planner) addBuffer(b Buffer) {
	p.plan.Buffers = append(p.plan.Buffers, b)
	p.buffers[b.Node.ID] = len(p.plan.Buffers)
}

// bufferOf returns the buffer that holds n, deciding to store n if nothing has yet.
func (p *planner) bufferOf(n *ir.Node) int {
	if p.buffers[n.ID] == 0 {
		switch n.Op {
		case ir.Param:
			p.addBuffer(Buffer{Role: Input, Index: n.ParamIndex(), Bytes: n.Bytes(), Node: n})
		case ir.Derived:
			p.addBuffer(Buffer{Role: Literal, Bytes: n.Bytes(), Node: n})
		case ir.Const:
			stored := n.Value.Stored(n.DType)
			p.addBuffer(Buffer{Role: Literal, Bytes: n.DType.Size(), Data: stored[:n.DType.Size()], Node: n})
		default:
			p.stored[n.ID] = true
			p.addBuffer(Buffer{Role: Temp, Bytes: n.Bytes(), Node: n})
		}
	}
	return p.buffers[n.ID] - 1
}

func (p *planner) fusable(n *ir.Node) bool {
	return (n.Op.Class() != ir.Other || n.Op == ir.Reduce || n.Op == ir.Dot || n.Op == ir.Conv) && p.machine.Fuses(n)
}

// compute adds, in reverse order, the steps that write n through out.
func (p *planner) compute(n *ir.Node, out Access) {
	p.reuse()
	switch {
	case n.Op == ir.Scatter:
		p.scatter(n, out)

	case n.Op == ir.Copy:
		p.write(n, n.Arg(0), nil, out)
	case n.Op == ir.Concat:
		axis := n.Axis()
		for _, part := range n.Args() {
			if !p.lodge(n, part, out) {
				p.write(n, part, nil, out)
			}
			out.Offset += part.Dims[axis] * out.Strides[axis]
		}
	case p.fusable(n) || n.Op.Class() == ir.View && n.Op != ir.Gather || n.Op == ir.Const:
		p.write(n, n, n, out)
	default:
		call := &Call{Def: n.Def, Out: out}
		weights, isFound := p.weightsInPlace(n)
		for i, arg := range n.Args() {
			if i == 1 && isFound {
				call.Args = append(call.Args, weights)
			} else {
				call.Args = append(call.Args, Operand{Access: p.operand(arg), Dims: arg.Dims})
			}
		}
		call.setLengths()
		p.plan.Steps = append(p.plan.Steps, Step{Node: n, Fused: []*ir.Node{n}, Call: call})
	}
}

// write adds the step that writes value, which is owner or a part of it, through out.
// It computes root, and loads every other stored node.
func (p *planner) write(owner, value, root *ir.Node, out Access) {
	paths := 1
	if root != nil {
		paths = p.paths[root.ID]
	}
	if p.place(value, root, paths, out) {
		return
	}
	step := Step{Node: owner}
	if p.machine.Fuses(owner) {
		g, result := p.newGroup(value, root)
		at := g.newUse(value, result.clone())
		g.need(result, paths)
		g.grow()
		if l := g.loop(result, &at.position, out); g.product != nil {
			step.Product = g.completeProduct(l)
			if step.Product == nil {
				p.bufferOf(g.product.node)
				p.write(owner, value, root, out)
				return
			}
		} else {
			l.arrange(p.machine.PlanningLanes)
			step.Loop = l
		}
		step.Fused = g.fused
	} else {
		copying := ir.Def{Op: ir.Reshape, DType: value.DType, Dims: value.Dims}
		step.Call = &Call{
			Def: copying, Args: []Operand{{Access: p.view(value, root, (*ir.Node).Widens), Dims: value.Dims}}, Out: out,
		}
	}
	if !slices.Contains(step.Fused, owner) {
		step.Fused = append(step.Fused, owner)
	}
	p.plan.Steps = append(p.plan.Steps, step)
}

// place spares a copy. If value only rearranges a result that nothing else uses and
// that cannot fuse, it has that result's own step write through out.
func (p *planner) place(value, root *ir.Node, paths int, out Access) bool {
	source := value
	for i := 0; i < longestViewChain && (source.Op == ir.Reshape || source.Op == ir.Broadcast); i++ {
		source = source.Arg(0)
	}
	if source.Op.Class() == ir.Leaf || source.Op.Class() == ir.View || source.Op == ir.Result || p.fusable(source) ||
		p.stored[source.ID] || p.paths[source.ID] != paths || source.Count() != value.Count() {
		return false
	}
	g, u := p.newGroup(value, root)
	at := g.newUse(value, u.clone())
	g.follow(u, false)
	if u.node != source || u.flat {
		return false
	}
	strides := make([]int, source.Rank())
	for loop, stride := range g.accessAt(&at.position, out.Strides).Strides {
		t := u.terms[loop]
		if stride%t.step != 0 || strides[t.axis] != 0 && strides[t.axis] != stride/t.step {
			return false
		}
		strides[t.axis] = stride / t.step
	}
	if source.Op != ir.Attention && source.Op != ir.Concat {
		for axis, stride := range ir.Strides(source.Dims) {
			if source.Dims[axis] > 1 && strides[axis] != stride {
				return false
			}
		}
	}
	out.Strides = strides
	p.placed[source.ID] = &out
	return true
}
