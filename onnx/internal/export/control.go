package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// loop emits a Loop of at most so many turns, or one that goes on while a test of its state holds.
// It returns the last state, and then the stacks of what step gives besides the next.
func (b *builder) loop(
	turns *tensor, test func(state []*tensor) *tensor, initial []*tensor,
	step func(turn *tensor, state []*tensor) (next, stacked []*tensor),
) []*tensor {
	goesOn := b.number(dtype.Bool, 1)
	if test != nil {
		goesOn = test(initial)
	}
	body := b.subgraph(slices.Concat(list(&tensor{dt: dtype.I64}, goesOn), initial), func(inputs []*tensor) []*tensor {
		next, stacked := step(inputs[0], inputs[2:])
		again := inputs[1]
		if test != nil {
			again = test(next)
		}
		return slices.Concat(list(again), next, stacked)
	})
	return b.add("Loop", body.outputs[1:], slices.Concat(list(turns, goesOn), initial), attribute{"body", body}).outputs
}

// flatten returns the tensors that carry values into or out of a body: two for a complex one.
func (b *builder) flatten(values []*value) (tensors []*tensor) {
	for _, v := range values {
		tensors = append(tensors, b.dense(v))
		if v.imag != nil {
			tensors = append(tensors, b.dense(v.imag))
		}
	}
	return tensors
}

// unflatten undoes flatten, for as many values as there are types.
func unflatten(tensors []*tensor, types []ir.Type) (values []*value) {
	for _, t := range types {
		v := whole(tensors[0]).as(t.DType.Part())
		tensors = tensors[1:]
		if t.DType.Is(dtype.Complex) {
			v.imag = whole(tensors[0])
			tensors = tensors[1:]
		}
		values = append(values, v)
	}
	return values
}

// branch emits an If.
func (b *builder) branch(pred *tensor, ifTrue, ifFalse func() []*tensor) []*tensor {
	first := b.subgraph(nil, func([]*tensor) []*tensor { return ifTrue() })
	second := b.subgraph(nil, func([]*tensor) []*tensor { return ifFalse() })
	attributes := []attribute{{"then_branch", first}, {"else_branch", second}}
	return b.add("If", first.outputs, list(pred), attributes...).outputs
}

func (b *builder) cond(n *ir.Node, args []*value) []*value {
	body := func(number int) func() []*tensor {
		return func() []*tensor { return b.flatten(b.call(n.Bodies[number], args[1:])) }
	}
	return unflatten(b.branch(b.dense(args[0]), body(0), body(1)), n.Results)
}

func (b *builder) while(n *ir.Node, args []*value) []*value {
	initial, captures := args[:n.FirstCapture()], args[n.FirstCapture():]
	call := func(body *ir.Func, state []*tensor) []*tensor {
		return b.flatten(b.call(body, slices.Concat(unflatten(state, n.Results), captures)))
	}
	test := func(state []*tensor) *tensor { return call(n.Bodies[0], state)[0] }
	last := b.loop(nil, test, b.flatten(initial), func(_ *tensor, state []*tensor) (_, _ []*tensor) {
		return call(n.Bodies[1], state), nil
	})
	return unflatten(last, n.Results)
}

// scan is a Loop, which more runtimes have than Scan, and which may have no turns.
func (b *builder) scan(n *ir.Node, args []*value) []*value {
	scan, length := n.Scanning(), size{Value: n.Scanning().Length}
	if scan.Sliced > 0 {
		length = args[scan.Carried].sizes[0]
	}
	initial, xs := b.flatten(args[:scan.Carried]), b.flatten(args[scan.Carried:n.FirstCapture()])
	types := ir.TypesOf(n.Bodies[0].Params[:n.FirstCapture()]...)
	results := b.loop(b.count(length), nil, initial, func(turn *tensor, state []*tensor) (_, _ []*tensor) {
		if scan.Reverse {
			turn = b.apply("Sub", b.count(length.Plus(-1)), turn)
		}
		state = slices.Clone(state)
		for _, x := range xs {
			state = append(state, b.take(x, 0, turn))
		}
		outputs := b.flatten(b.call(n.Bodies[0], slices.Concat(unflatten(state, types), args[n.FirstCapture():])))
		return outputs[:len(initial)], outputs[len(initial):]
	})
	results = slices.Clone(results)
	for i := len(initial); i < len(results); i++ {
		stack := results[i]
		stack.sizes = slices.Concat([]size{length}, stack.sizes)
		if varies(length) || length.Value == 0 { // without a turn, a runtime cannot know the other sizes
			results[i] = b.reshapeTo(stack, stack.sizes, b.shape(stack.sizes...))
		}
		if scan.Reverse && !isZero(length) {
			results[i] = b.dense(b.reversed(whole(results[i]), 0))
		}
	}
	return unflatten(results, n.Results)
}
