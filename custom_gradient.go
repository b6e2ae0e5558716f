package tenon

import (
	"cmp"

	"github.com/tenon-ml/tenon/internal/graph/autodiff"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Checkpoint returns a function with f's values and gradients, which trades time for memory: the
// backward pass keeps only its arguments and what it captures, and runs f again for the rest.
// f is traced at each call, so it cannot read the values of its argument.
func Checkpoint[In, Out any](f func(In) Out) func(In) Out {
	return wrapped("Checkpoint", f, func(c *tracedCall[In, Out]) []*ir.Node {
		return autodiff.NewCheckpoint(c.start, c.params, c.args, c.outputs)
	})
}

// CustomGradient returns a function with f's values, whose gradient is what backward gives for f's
// argument, its result and that result's cotangent. An absent tensor there stands for zeros.
// Both functions are traced at each call, so they cannot read the values of their arguments.
//
// Forward mode uses the transpose of backward at a cotangent of zero, and higher derivatives
// differentiate backward. A gradient for a tensor that f captures is an error.
func CustomGradient[In, Out any](f func(In) Out, backward func(in In, out, cotangent Out) In) func(In) Out {
	return wrapped("CustomGradient", f, func(c *tracedCall[In, Out]) []*ir.Node {
		requireFunction(backward != nil)
		pull := func(results, cotangents []*ir.Node) []*ir.Node {
			var pulled In
			ofBackward := whileTracing(func() { pulled = backward(c.in, c.outWith(results), c.outWith(cotangents)) })
			nodes := derivativesIn("gradient", &pulled, &c.in)
			for i := 0; i < len(nodes) && len(ofBackward) > 0; i++ {
				nodes[i] = ofBackward.before(cmp.Or(nodes[i], ir.Like(c.params[i], 0)), here(c.op))
			}
			return nodes
		}
		return autodiff.NewCustom(c.start, c.params, c.args, c.outputs, pull)
	})
}

// tracedCall is a function that has been called on placeholders.
type tracedCall[In, Out any] struct {
	op           string
	start        ir.Moment
	in           In
	out          Out
	results      []Tensor
	outputs      []*ir.Node // those of results, and perhaps a token
	params, args []*ir.Node // the placeholders, and what they stand for
}

func (c *tracedCall[In, Out]) outWith(nodes []*ir.Node) Out {
	leaves, source := make([]Tensor, len(c.results)), here(c.op)
	for i, t := range c.results {
		leaves[i] = t.with(nodes[i]).stamped(source)
	}
	return withLeaves(c.out, leaves)
}

// wrapped returns a function that traces f, and gives the results that wrap builds.
func wrapped[In, Out any](op string, f func(In) Out, wrap func(*tracedCall[In, Out]) []*ir.Node) func(In) Out {
	return func(in In) Out {
		c := tracedCall[In, Out]{op: op, start: ir.Now()}
		err := attempt(op, func() {
			requireFunction(f != nil)
			leaves := usableLeaves(&in)
			params, placeholders := placeholdersFor(op, leaves)
			c.in, c.params, c.args = withLeaves(in, placeholders), params, nodesOf(leaves)
			ofCall, source := whileTracing(func() { c.out = f(c.in) }), here(op)
			c.results = usableLeaves(&c.out)
			c.outputs = ofCall.after(nodesOf(c.results), source)
			c.out = c.outWith(withoutToken(wrap(&c), len(c.results), source))
		})
		if err != nil {
			return spoilt(c.out, err)
		}
		return c.out
	}
}
