package ops

import (
	"errors"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// tryInt reads a value's one element, unless the caller of Apply is tracing it.
func (f *frame) tryInt(v *value) (n int64, known bool) {
	err := attempt(func() { n = only(0, f.int64s(v)) })
	if f.mode == recording && errors.Is(err, tenon.ErrTraced) {
		return 0, false
	}
	check(err)
	return n, true
}

func tensorsOf(values []*value) []tensor { return mapped(values, (*value).asTensor) }

func valuesOf(ts []tensor) []*value { return mapped(ts, valueOf) }

func ifElse(a *attributes) function {
	then, otherwise := a.graph("then_branch"), a.graph("else_branch")
	return func(c *call) tensor {
		switch holds, known := c.tryInt(c.value(0)); {
		case !known:
			branch := func(g *graph) func() []tensor { return func() []tensor { return tensorsOf(c.evaluate(g)) } }
			return c.setValues(valuesOf(tenon.Cond(c.in(0).Reshape(), branch(then), branch(otherwise))))
		case holds != 0:
			return c.setValues(c.evaluate(then))
		}
		return c.setValues(c.evaluate(otherwise))
	}
}

// mostUnrolled bounds a Loop in Apply, which has no context to end it.
const mostUnrolled = 1 << 16

func loop(a *attributes) function {
	tripSizes := declaredTripSizes(a.unread["body"])
	body, carried := a.graph("body"), max(len(a.node.inputs)-2, 0)
	if len(body.outputs) < 1+carried {
		fail("the body has %d outputs for %d carried values", len(body.outputs), carried)
	}
	return func(c *call) tensor {
		if c.mode == tracing {
			check(errEndOfStage)
		}
		// The state is the condition and then the carried values.
		limit, state := &value{tensor: tenon.Scalar[int64](math.MaxInt64)}, []*value{valueOf(tenon.Scalar(true))}
		if c.has(0) {
			limit = c.value(0)
		}
		if c.has(1) {
			state[0] = c.value(1)
		}
		state = append(state, c.values(min(2, len(c.inputs)))...)
		collected := make([]joiner, len(body.outputs)-len(state))
		for i := range collected {
			collected[i].evaluation = c.evaluation
		}
		trips, counted := c.tryInt(limit)
		for trip := int64(0); !counted || trip < trips; trip++ {
			goesOn, known := c.tryInt(state[0])
			if !known || !counted {
				counter := tenon.Scalar(trip).Reshape(tripSizes...)
				return c.setValues(c.tracedLoop(body, counter, limit.asTensor(), state))
			}
			if goesOn == 0 {
				break
			}
			if c.mode != running && trip >= mostUnrolled {
				fail("it goes round more than the limit of %d times; use Run", mostUnrolled)
			}
			counter := valueOf(tenon.Scalar(trip))
			if tripSizes != nil {
				counter = valueOf(tenon.FromSlice([]int64{trip}))
			}
			results := c.evaluate(body, append([]*value{counter}, state...)...)
			state = results[:len(state)]
			for i, result := range results[len(state):] {
				collected[i].add(result.asTensor().Unsqueeze(0))
			}
		}
		for i := range collected {
			c.set(carried+i, stackedOrEmpty(collected[i].joined(), body.declared[len(state)+i]))
		}
		return c.setValues(state[1:])
	}
}

// declaredTripSizes are those of a body's first input, which some converters make a vector of one element.
func declaredTripSizes(body *wire.Attribute) []int {
	if body != nil && body.Graph != nil && len(body.Graph.Inputs) > 0 && len(body.Graph.Inputs[0].Dims) == 1 {
		return []int{1}
	}
	return nil
}

// stackedOrEmpty falls back on what the body declares of its output, if the loop never ran.
func stackedOrEmpty(stacked tensor, declared tenon.Shape) tensor {
	if !present(stacked) {
		return tenon.Full(declared.Insert(0, tenon.Unnamed.Of(0)), 0)
	}
	return stacked
}

// traceBody only records operations, even when the model is running.
func (c *call) traceBody(body *graph, arguments []tensor) []tensor {
	e := &evaluation{mode: recording, ctx: c.ctx, repeats: true, recorded: c.recorded}
	defer func() { c.recorded = e.recorded }()
	recorder := &frame{e, c.graph, c.slots}
	return tensorsOf(recorder.evaluate(body, valuesOf(arguments)...))
}

// tracedLoop is the rest of a Loop whose end depends on the input of the caller's trace.
func (c *call) tracedLoop(body *graph, trip, limit tensor, state []*value) []*value {
	if len(body.outputs) > len(state) {
		fail("the length of its outputs depends on the data; use Run: %w", tenon.ErrTraced)
	}
	initial := append([]tensor{trip, state[0].asTensor().Reshape()}, tensorsOf(state[1:])...)
	goesOn := func(s []tensor) tensor { return s[0].Reshape().Less(limit.Reshape()).And(s[1]) }
	step := func(s []tensor) []tensor {
		next := c.traceBody(body, s)
		return append([]tensor{s[0].AddScalar(1), next[0].Reshape()}, next[1:]...)
	}
	return valuesOf(tenon.While(goesOn, step, initial)[2:])
}
