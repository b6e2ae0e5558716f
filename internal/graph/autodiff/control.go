package autodiff

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// branches returns a Cond whose branches are derived from those of another.
func branches(cond *ir.Node, pred *ir.Node, derive func(body *ir.Func) []*ir.Node) []*ir.Node {
	return ir.NewCond(pred,
		func() []*ir.Node { return derive(cond.Bodies[0]) },
		func() []*ir.Node { return derive(cond.Bodies[1]) })
}

// pullCond runs the chosen branch again, so that the other leaves no trace in the gradient.
func pullCond(s *step, cotangents []*ir.Node) []*ir.Node {
	operands, active := s.args[1:], s.active[1:]
	return among(s.active, branches(s.Node, s.args[0], func(body *ir.Func) []*ir.Node {
		return only(active, pullOnto(s.sums[1:], inlined(body), operands, active, cotangents))
	}))
}

func pushCond(s *step, tangents []*ir.Node) []*ir.Node {
	wanted := present(carried(s.Bodies[0].Outputs))
	return among(wanted, branches(s.Node, s.args[0], func(body *ir.Func) []*ir.Node {
		_, pushed := pushThrough(inlined(body), s.args[1:], tangents[1:], wanted)
		return pushed
	}))
}

// batchCond runs both branches if the entries may disagree.
func batchCond(b *batching) []*ir.Node {
	pred, operands, batched := b.args[0], b.args[1:], b.batched[1:]
	if !b.batched[0] {
		wanted := reached(b.Bodies[0], batched, always)
		for i, other := range reached(b.Bodies[1], batched, always) {
			wanted[i] = wanted[i] || other
		}
		return branches(b.Node, pred, func(body *ir.Func) []*ir.Node {
			return b.widened(body, batched, wanted)(operands)
		})
	}
	branch := func(body *ir.Func, takes *ir.Node) []*ir.Node {
		all := every(len(body.Outputs))
		return ir.NewCond(ir.NewReduce(ir.Max, takes, 0),
			func() []*ir.Node { return b.widened(body, batched, all)(borrowing(takes, operands, batched)) },
			func() (unused []*ir.Node) {
				for _, output := range body.Outputs {
					unused = append(unused, zeros(output, prepend(b.size, output.Dims)))
				}
				return unused
			})
	}
	return choose(pred, branch(b.Bodies[0], pred), branch(b.Bodies[1], ir.Apply(ir.Not, pred)))
}

// borrowing gives the entries that take no part the operands of one that does, so
// that they meet no bad index and put no NaN into a gradient. Some entry must take part.
func borrowing(takes *ir.Node, operands []*ir.Node, batched []bool) []*ir.Node {
	entries := ir.NewIota(dtype.I64, takes.Dims, 0)
	lender := ir.Restore(ir.NewReduce(ir.Max, where(takes, entries), 0), takes.Dims, 0)
	sources, borrowed := ir.NewSelect(takes, entries, lender), lists.Clone(operands)
	for i, x := range operands {
		if batched[i] {
			borrowed[i] = ir.AtPositions(x, 0, ir.NewBroadcast(sources, x.Dims, []int{0}))
		}
	}
	return borrowed
}

// choose picks each entry along the first axis from ifTrue or ifFalse.
func choose(pred *ir.Node, ifTrue, ifFalse []*ir.Node) []*ir.Node {
	chosen := make([]*ir.Node, len(ifTrue))
	for i, x := range ifTrue {
		chosen[i] = ir.NewSelect(ir.NewBroadcast(pred, x.Dims, []int{0}), x, ifFalse[i])
	}
	return chosen
}

func pullWhile(s *step, _ []*ir.Node) []*ir.Node {
	refuse(s.Node, "has no gradient in reverse mode, since its number of steps is not known; use Scan, or JVP")
	return nil
}

func pushWhile(s *step, tangents []*ir.Node) []*ir.Node {
	count := s.FirstCapture()
	_, moving := spreadRound(s.Bodies[1], count, s.active, differentiable)
	initial, captures := s.args[:count], s.args[count:]
	last := ir.NewWhile(lists.Concat(initial, only(moving, orZeros(tangents, initial))),
		func(state []*ir.Node) *ir.Node {
			return s.Bodies[0].Inline(lists.Concat(state[:count], captures)...)[0]
		},
		func(state []*ir.Node) []*ir.Node {
			given := lists.Concat(among(moving, state[count:]), tangents[count:])
			next, pushed := pushThrough(inlined(s.Bodies[1]), lists.Concat(state[:count], captures), given, moving)
			return lists.Concat(next, pushed)
		})
	return among(moving, last[count:])
}

// batchWhile goes on for as long as any entry does, and holds the others still.
func batchWhile(b *batching) []*ir.Node {
	count := b.FirstCapture()
	batched, varying := spreadRound(b.Bodies[1], count, b.batched, always)
	uneven := reached(b.Bodies[0], batched, always)
	if uneven[0] {
		copy(batched, every(count))
		varying = every(count)
	}
	captures := b.args[count:]
	test, step := b.widened(b.Bodies[0], batched, uneven), b.widened(b.Bodies[1], batched, varying)
	goesOn := func(state []*ir.Node) *ir.Node { return test(lists.Concat(state, captures))[0] }
	if !uneven[0] {
		return ir.NewWhile(b.marked(batched)[:count], goesOn, func(state []*ir.Node) []*ir.Node {
			return step(lists.Concat(state, captures))
		})
	}
	return ir.NewWhile(b.marked(batched)[:count],
		func(state []*ir.Node) *ir.Node { return ir.NewReduce(ir.Max, goesOn(state), 0) },
		func(state []*ir.Node) []*ir.Node {
			running := b.widened(b.Bodies[0].WithoutEffects(), batched, uneven)(lists.Concat(state, captures))[0]
			return choose(running, step(borrowing(running, lists.Concat(state, captures), batched)), state)
		})
}
