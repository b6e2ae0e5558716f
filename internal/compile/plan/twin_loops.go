package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Twin loops, such as the two directions of a recurrent layer, do equal work and do not depend on each other.
// With half of the threads each, they need not meet at every step, and each core keeps the weights of only one.

// isRecurrentLayer reports whether a step is a counted loop around products, and no more than arithmetic.
func (s *Step) isRecurrentLayer() bool {
	if s.Call == nil || s.Node.Op != ir.Scan && s.Node.Op != ir.While || s.Node.HasEffects() {
		return false
	}
	if s.Node.Op == ir.While {
		if test := s.Node.Bodies[0].Outputs[0]; test.Op != ir.Less || test.Arg(0).DType != dtype.I64 {
			return false
		}
	}
	body := s.Node.LoopBody()
	return body.HasOp(ir.Dot) &&
		!slices.ContainsFunc(body.Nodes, func(n *ir.Node) bool { return n.Op.IsControl() || n.Op == ir.Callback })
}

func areTwinLoops(a, b *Step) bool {
	if !a.isRecurrentLayer() || !b.isRecurrentLayer() || a.Node.Op != b.Node.Op {
		return false
	}
	if a.Node.Op == ir.Scan && a.Node.Scanning().Length != b.Node.Scanning().Length {
		return false
	}
	products := func(s *Step) []*ir.Node {
		return slices.DeleteFunc(lists.Clone(s.Node.LoopBody().Nodes), func(n *ir.Node) bool { return n.Op != ir.Dot })
	}
	return slices.EqualFunc(products(a), products(b), func(x, y *ir.Node) bool {
		return x.Count() == y.Count() && x.Arg(0).Count() == y.Arg(0).Count()
	})
}

// gatherTwinLoops puts a loop off, with all that follows from it, until just before its twin.
func (p *Plan) gatherTwinLoops() {
	var loops []int
	for i := range p.Steps {
		if p.Steps[i].isRecurrentLayer() {
			loops = append(loops, i)
		}
	}
	if len(loops) < 2 {
		return
	}
	followers, waitsFor := newSchedule(p).followers, slices.Repeat([]int{-1}, len(p.Steps))
	for i := 0; i+1 < len(loops); i++ {
		first, second := loops[i], loops[i+1]
		var before, after []int
		waitsFor[first] = first
		for step := first; step < second; step++ {
			if waitsFor[step] != first {
				before = append(before, step)
				continue
			}
			after = append(after, step)
			for _, follower := range followers[step] {
				waitsFor[follower] = first
			}
		}
		if waitsFor[second] != first && areTwinLoops(&p.Steps[first], &p.Steps[second]) {
			copy(p.Steps[first:], ir.Pick(p.Steps, lists.Concat(before, []int{first, second}, after[1:])))
			i++
		}
	}
}

// markTwinLoops finds those that are still neighbours, and still apart in memory, once the buffers are settled.
func (p *Plan) markTwinLoops() {
	disturbs := func(writer, other *Step) bool {
		used := buffersOf(other.accesses())
		return slices.ContainsFunc(writer.written(), func(b int) bool { return slices.Contains(used, b) })
	}
	for i := 1; i < len(p.Steps); i++ {
		a, b := &p.Steps[i-1], &p.Steps[i]
		b.Twin = !a.Twin && i != p.FirstOverwrite && areTwinLoops(a, b) && !disturbs(a, b) && !disturbs(b, a)
	}
}
