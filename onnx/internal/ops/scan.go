package ops

import (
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
		state, ys := tenon.Scan(func(state, x []tensor) ([]tensor, []tensor) {
			results := c.traceBody(body, slices.Concat(state, x))
			return results[:carried], results[carried:]
		}, inputs[:carried], xs, 0)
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
		c.refuse(0, "sequence_lens")
		entry := func(_ struct{}, inputs []tensor) (struct{}, []tensor) { return struct{}{}, run(c, inputs) }
		_, outputs := tenon.Scan(entry, struct{}{}, tensorsOf(c.values(1)), 0)
		return c.setValues(valuesOf(outputs))
	}
}
