package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Cond returns the tree (see [Leaves]) that ifTrue or ifFalse gives, chosen by a Bool of rank 0.
// Both are traced now, may capture any tensor, and must give the same shapes. Only the
// chosen one runs, so an index that is out of range in the other is no error.
func Cond[T any](pred Tensor, ifTrue, ifFalse func() T) (result T) {
	var want *traceTree
	traceControl("Cond", func(source *fault.Source) {
		requireFunction(ifTrue != nil && ifFalse != nil)
		var second []*ir.Node
		nodes := ir.NewCond(predicate(pred), func() []*ir.Node {
			var other T
			ofFirst := whileTracing(func() { result = ifTrue() })
			want = takeApart(&result)
			ofSecond := whileTracing(func() { other = ifFalse() })
			second = want.match(&other, "the first branch", "the second")
			if len(ofFirst)+len(ofSecond) == 0 {
				return want.nodes()
			}
			second = append(second, ofSecond.token(source))
			return append(want.nodes(), ofFirst.token(source))
		}, func() []*ir.Node { return second })
		result = withLeaves(result, want.with(withoutToken(nodes, len(want.leaves), source), source))
	}, func(err *Error) { result = spoilt(result, err) })
	return result
}

// While starts from the tree initial, replaces it by step's result for as long as test gives
// true, and returns the last one. test gives a Bool of rank 0, and step keeps every shape.
// Each is traced now, not at every step, and may capture any tensor. A loop that never ends stops
// with the context of [Eval] or [Func.Call].
func While[S any](test func(S) Tensor, step func(S) S, initial S) (last S) {
	traceControl("While", func(source *fault.Source) {
		requireFunction(test != nil && step != nil)
		state := takeApart(&initial)
		var ofTest effects
		nodes := ir.NewWhile(state.nodes(), func(params []*ir.Node) *ir.Node {
			return traceRepeated(params, func() []*ir.Node {
				var goesOn Tensor
				ofTest = whileTracing(func() { goesOn = test(withLeaves(initial, state.with(params, source))) })
				return []*ir.Node{ofTest.before(predicate(goesOn), source)}
			})[0]
		}, func(params []*ir.Node) []*ir.Node {
			return traceRepeated(params, func() []*ir.Node {
				var next S
				ofStep := whileTracing(func() { next = step(withLeaves(initial, state.with(params, source))) })
				nodes := state.match(&next, "the initial state", "the next")
				if len(ofTest)+len(ofStep) == 0 {
					return nodes
				}
				return append(nodes, ofStep.token(source))
			})
		})
		last = withLeaves(initial, state.with(withoutToken(nodes, len(state.leaves), source), source))
	}, func(err *Error) { last = spoilt(initial, err) })
	return last
}

// Scan calls step for each index along the axis over, which every tensor in xs must have. step
// takes the carry and the slices of xs at that index, and gives the next carry, with the same
// shapes, and an output. Scan returns the last carry, and the outputs stacked along a new
// first axis that has the scanned axis's name. C, X and Y are trees; struct{} is an empty one.
//
// step is traced now, not at every index, and may capture any tensor. To run from the end, put
// [Tensor.Reverse] before and after. For a number of steps with no input, scan an [Arange].
func Scan[C, X, Y any](step func(carry C, x X) (C, Y), initial C, xs X, over Axis) (last C, ys Y) {
	traceControl("Scan", func(source *fault.Source) {
		requireFunction(step != nil)
		carry, inputs := takeApart(&initial), takeApart(&xs)
		along, sliced := inputs.sliceAlong(over)
		var outputs *traceTree
		body := func(params, x []*ir.Node) (_, _ []*ir.Node) {
			results := traceRepeated(lists.Concat(params, x), func() []*ir.Node {
				ofStep := whileTracing(func() {
					last, ys = step(withLeaves(initial, carry.with(params, source)), withLeaves(xs, inputs.with(x, source)))
				})
				next := carry.match(&last, "the initial carry", "the next")
				outputs = takeApart(&ys)
				return ofStep.after(append(next, outputs.nodes()...), source)
			})
			return results[:len(params)], results[len(params):]
		}
		lastNodes, stacked := ir.NewScan(along.size, false, carry.nodes(), sliced, body)
		stacked = withoutToken(stacked, len(outputs.leaves), source)
		for i, y := range outputs.leaves {
			outputs.leaves[i] = newTensor(stacked[i], y.shape.spliced(0, 0, along))
		}
		last, ys = withLeaves(initial, carry.with(lastNodes, source)), withLeaves(ys, outputs.with(stacked, source))
	}, func(err *Error) { last, ys = spoilt(initial, err), spoilt(ys, err) })
	return last, ys
}

// sliceAlong takes an axis out of each leaf's shape, and returns the leaves' nodes with that axis first.
func (t *traceTree) sliceAlong(over Axis) (along Dim, sliced []*ir.Node) {
	if len(t.leaves) == 0 {
		fault.Raise(ErrValue, "there is no tensor to scan; for a number of steps, scan an Arange")
	}
	first := *t.leaves[0].shape
	along = first.axes[first.axis(over)]
	for i, x := range t.leaves {
		position := x.shape.axis(over)
		own := x.shape.axes[position]
		if own.size != along.size || own.named() && along.named() && own.name != along.name {
			fault.Raise(ErrShape, "axis %v is %v in %v but %v in %v", over, along, first, own, *x.shape)
		}
		if own.named() {
			along, first = own, *x.shape
		}
		sliced = append(sliced, ir.Permute(x.node, append([]int{position}, ir.OtherAxes(x.Rank(), position)...)))
		t.leaves[i] = newTensor(x.node, x.shape.without(position))
	}
	return along, sliced
}

// traceControl is the frame of an operation that traces the caller's functions.
func traceControl(op string, build func(source *fault.Source), fail func(err *Error)) {
	source := here(op)
	if err := attempt(op, func() { whileTracing(func() { build(source) }).happen(op) }); err != nil {
		fail(err)
	}
}

func predicate(t Tensor) *ir.Node {
	usable(t)
	if t.DType() != Bool {
		fault.Raise(ErrDType, "the condition must be a Bool, not %v", *t.shape)
	}
	if t.Rank() != 0 {
		fault.Raise(ErrShape, "the condition must have rank 0, not %v; use All, Any or Where", *t.shape)
	}
	return t.node
}
