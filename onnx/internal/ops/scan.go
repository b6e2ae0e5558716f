package ops

import (
	"errors"
	"slices"

	"github.com/tenon-ml/tenon"
)

// moved takes an axis to another position, and keeps the order of the rest.
func moved(x tensor, from, to int) tensor {
	from, to = int(axisOf(x, from)), int(axisOf(x, to))
	return x.Permute(slices.Insert(slices.Delete(span(0, x.Rank()), from, from+1), to, axis(from))...)
}

func reversedIf(reversed bool, x tensor) tensor {
	if reversed {
		return x.Reverse(0)
	}
	return x
}

func scan(a *attributes) function {
	body, scanned := a.graph("body"), a.count("num_scan_inputs", 0)
	carried := len(body.inputs) - scanned
	if carried < 0 || len(body.outputs) < carried {
		fail("the body cannot scan %d of its %d inputs", scanned, len(body.inputs))
	}
	list := func(name string, n int) []int { return perAxis(name, a.ints(name), n, 0) }
	directions := "scan_input_directions"
	if a.opset < 9 {
		directions = "directions"
	}
	inAxes, inReversed := list("scan_input_axes", scanned), list(directions, scanned)
	stacked := len(body.outputs) - carried
	outAxes, outReversed := list("scan_output_axes", stacked), list("scan_output_directions", stacked)

	run := func(c *call, inputs []tensor) []tensor {
		if len(inputs) != len(body.inputs) {
			fail("the body takes %d inputs, not %d", len(body.inputs), len(inputs))
		}
		xs := slices.Clone(inputs[carried:])
		for i, x := range xs {
			xs[i] = reversedIf(inReversed[i] != 0, moved(x, inAxes[i], 0))
		}
		state, ys := c.scanned(body, inputs[:carried], xs)
		for i, y := range ys {
			ys[i] = moved(reversedIf(outReversed[i] != 0, y), 0, outAxes[i])
		}
		return slices.Concat(state, ys)
	}
	if a.opset >= 9 {
		return func(c *call) tensor { return c.setValues(valuesOf(run(c, c.all()))) }
	}
	// At opset 8 every input has a batch axis.
	return func(c *call) tensor {
		if c.has(0) {
			return c.setValues(valuesOf(c.scanToLengths(carried, run)))
		}
		entry := func(_ struct{}, inputs []tensor) (struct{}, []tensor) { return struct{}{}, run(c, inputs) }
		_, outputs := tenon.Scan(entry, struct{}{}, tensorsOf(c.values(1)), 0)
		return c.setValues(valuesOf(outputs))
	}
}

// scanned traces the body once. If that needs to see a value, Run takes one step at a time instead.
func (c *call) scanned(body *graph, initial, xs []tensor) (state, ys []tensor) {
	carried := len(initial)
	err := attempt(func() {
		state, ys = tenon.Scan(func(state, x []tensor) ([]tensor, []tensor) {
			results := c.traceBody(body, slices.Concat(state, x))
			return results[:carried], results[carried:]
		}, initial, xs, 0)
	})
	if c.mode != running || !errors.Is(err, tenon.ErrTraced) {
		check(err)
		return state, ys
	}
	state = initial
	collected := slices.Repeat([]joiner{{evaluation: c.evaluation}}, len(body.outputs)-carried)
	for step := range xs[0].Size(0) {
		x := mapped(xs, func(t tensor) tensor { return c.evaluated(t.Take(0, tenon.Scalar(step))) })
		results := tensorsOf(c.evaluate(body, valuesOf(slices.Concat(state, x))...))
		state = results[:carried]
		for i, result := range results[carried:] {
			collected[i].add(result.Unsqueeze(0))
		}
	}
	for i := range collected {
		ys = append(ys, stackedOrEmpty(collected[i].joined(), body.declared[carried+i]))
	}
	return state, ys
}

// scanToLengths runs each batch entry for its own length, and fills the rest of its outputs with zeros.
func (c *call) scanToLengths(carried int, run func(c *call, inputs []tensor) []tensor) []tensor {
	lengths, inputs := c.ints(0), tensorsOf(c.values(1))
	if len(lengths) == 0 || len(lengths) != last(inputs).Size(0) {
		fail("there are %d lengths for a batch of %d", len(lengths), last(inputs).Size(0))
	}
	c.runIfMany(len(lengths))
	var collected []joiner
	for entry, length := range lengths {
		own := mapped(inputs, func(t tensor) tensor { return t.Index(0, entry) })
		for i := carried; i < len(own); i++ {
			own[i] = own[i].Slice(0, 0, length)
		}
		for i, t := range run(c, own) {
			if entry == 0 {
				collected = append(collected, joiner{evaluation: c.evaluation})
			}
			if i >= carried {
				t = fitted(t, 0, last(inputs).SymbolicSize(1))
			}
			collected[i].add(t.Unsqueeze(0))
		}
	}
	return mapped(collected, func(j joiner) tensor { return j.joined() })
}
