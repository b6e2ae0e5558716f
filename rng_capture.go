package tenon

import (
	"slices"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// draws counts the draws from every RNG, so that a trace during which there was none needs no search.
var draws atomic.Uint64

// traceRepeated calls trace, which builds from params a graph that will run many times, and returns its results.
//
// A function that advances a captured RNG looks as if it drew new numbers each time, but its graph would repeat
// one draw. Only a second tracing tells it from a function that draws from a fixed RNG on purpose.
func traceRepeated(params []*ir.Node, trace func() []*ir.Node) []*ir.Node {
	start, drawsBefore := ir.Now(), draws.Load()
	results := trace()
	if draws.Load() == drawsBefore {
		return results
	}
	captured := capturedGenerators(start, params, results)
	if len(captured) == 0 {
		return results
	}
	start = ir.Now()
	results = trace()
	for state := range capturedGenerators(start, params, results) {
		if !captured[state] {
			fault.Raise(ErrValue, "the function advances an RNG that it captured, "+
				"so every run would repeat the same numbers; "+
				"pass the RNG in with the other tensors, and return the next one")
		}
	}
	return results
}

// capturedGenerators returns the states, from before start, of the RNGs that results were drawn from.
func capturedGenerators(start ir.Moment, params, results []*ir.Node) map[*ir.Node]bool {
	states := map[*ir.Node]bool{}
	ir.Walk(results, func(n *ir.Node, _ []*ir.Node) bool {
		if !n.Since(start) && n.Drawn() && !slices.Contains(params, n) {
			states[n] = true
		}
		return n.Since(start)
	}, func(*ir.Node, []*ir.Node) {})
	return states
}
