package stablehlo

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// tuple writes an operation that has bodies. The status goes through them only if they may fail.
func (w *writer) tuple(n *ir.Node, args []value) []value {
	if effect := n.Effect(); effect != nil {
		return w.effect(n, effect, args[0])
	}
	if w.status != nil && !bodiesMayFail(n) {
		defer w.unchecked()()
	}
	return tuples[n.Op](w, n, args)
}

// effect checks an assertion, and leaves a print out.
func (w *writer) effect(n *ir.Node, effect *ir.Effect, arg value) []value {
	if effect.Asserts {
		w.check(n, arg, func(holds *ir.Node) *ir.Node { return ir.Apply(ir.Not, holds) })
	} else {
		effect.Omit()
	}
	return []value{w.whole(typeOf(n.Results[0]), 0)}
}

// takeStatus makes the last of values the status, if there is one, and returns the others.
func (w *writer) takeStatus(values []value) []value {
	count := len(values) - len(w.status)
	if w.status != nil {
		w.status = values[count:]
	}
	return values[:count:count]
}

func (w *writer) cond(n *ir.Node, args []value) []value {
	var types []tensor
	for _, result := range n.Results {
		types = append(types, typeOf(result))
	}
	before := w.status
	branch := func(body *ir.Func) region {
		return region{body: func([]value) []value {
			w.status = before
			results := w.graph(&body.Graph, args[1:])
			return append(results, w.status...)
		}}
	}
	types = append(types, typesOf(before)...)
	return w.takeStatus(w.emit("if", types, "", args[:1], branch(n.Bodies[0]), branch(n.Bodies[1])))
}

// loop ends at the first failure, after which its test might hold for ever. The test itself must not fail.
func (w *writer) loop(initial []value, test, step func(state []value) []value) []value {
	initial = lists.Concat(initial, w.status)
	types := typesOf(initial)
	goesOn := func(state []value) []value {
		holds := test(w.takeStatus(state))
		if w.status == nil {
			return holds
		}
		return []value{w.apply("and", holds[0], w.succeeded(w.status))}
	}
	next := func(state []value) []value {
		results := step(w.takeStatus(state))
		return append(results, w.status...)
	}
	return w.takeStatus(w.emit("while", types, "", initial, region{types, goesOn}, region{types, next}))
}

func (w *writer) while(n *ir.Node, args []value) []value {
	initial, captures := args[:n.FirstCapture()], args[n.FirstCapture():]
	call := func(body *ir.Func) func([]value) []value {
		return func(state []value) []value { return w.graph(&body.Graph, lists.Concat(state, captures)) }
	}
	test, step := call(n.Bodies[0]), call(n.Bodies[1])
	if w.status == nil || !MayFail(&n.Bodies[0].Graph) {
		return w.loop(initial, test, step)
	}
	// A test cannot give a status, so it runs after each step, and its answer joins the state.
	answer := len(initial)
	tested := func(state []value) []value { return lists.Concat(state, test(state)) }
	return w.loop(tested(initial),
		func(state []value) []value { return state[answer:] },
		func(state []value) []value { return tested(step(state[:answer])) })[:answer]
}

// scan is a loop whose state is the carry, the stacked outputs and a counter.
func (w *writer) scan(n *ir.Node, args []value) []value {
	s, body := n.Scanning(), n.Bodies[0]
	results, xs, captures := lists.Clone(args[:s.Carried]), args[s.Carried:n.FirstCapture()], args[n.FirstCapture():]
	for _, stacked := range n.Results[s.Carried:] {
		results = append(results, w.whole(typeOf(stacked), 0))
	}
	if s.Length == 0 {
		return results
	}
	counter := len(results)
	test := func(state []value) []value { return []value{w.compare("LT", state[counter], w.index(s.Length))} }
	step := func(state []value) []value {
		at := state[counter]
		params := lists.Clone(state[:s.Carried])
		if s.Reverse {
			at = w.apply("subtract", w.index(s.Length-1), at)
		}
		for _, x := range xs {
			row := w.dynamicSlice(x, ir.Resized(x.dims, 0, 1), w.corner(len(x.dims), 0, at))
			params = append(params, w.reshape(row, x.dims[1:]))
		}
		next := w.graph(&body.Graph, append(params, captures...))
		for i := s.Carried; i < counter; i++ {
			stacked := state[i]
			row := w.reshape(next[i], ir.Resized(stacked.dims, 0, 1))
			next[i] = w.dynamicUpdate(stacked, row, w.corner(len(stacked.dims), 0, at))
		}
		return append(next, w.apply("add", state[counter], w.index(1)))
	}
	return w.loop(append(results, w.index(0)), test, step)[:counter]
}
