package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// What the rules of the operations with bodies share.

// function builds results from arguments.
type function func(args []*ir.Node) []*ir.Node

//go:noinline
func inlined(body *ir.Func) function {
	return func(args []*ir.Node) []*ir.Node { return body.Inline(args...) }
}

// reached returns which of a body's outputs depend on the marked Params, through nodes that pass lets through.
func reached(body *ir.Func, marked []bool, passes func(*ir.Node) bool) []bool {
	marks := append(lists.Clone(marked), make([]bool, len(body.Nodes)-len(marked))...)
	for _, n := range body.Nodes[len(marked):] {
		marks[n.ID] = passes(n) && slices.ContainsFunc(n.Args(), func(arg *ir.Node) bool { return marks[arg.ID] })
	}
	outputs := make([]bool, len(body.Outputs))
	for i, output := range body.Outputs {
		outputs[i] = marks[output.ID]
	}
	return outputs
}

// spreadRound marks, as well, each of a loop's first so many Params that a marked one reaches in
// any number of iterations. It also returns which outputs they then reach.
func spreadRound(body *ir.Func, carried int, marked []bool, passes func(*ir.Node) bool) (params, outputs []bool) {
	params = lists.Clone(marked)
	for grew := true; grew; {
		grew, outputs = false, reached(body, params, passes)
		for i := range carried {
			grew, params[i] = grew || outputs[i] && !params[i], params[i] || outputs[i]
		}
	}
	copy(outputs, params[:carried])
	return params, outputs
}

func always(*ir.Node) bool { return true }

// only returns the marked nodes.
//
//go:noinline
func only(marks []bool, nodes []*ir.Node) (kept []*ir.Node) {
	for i, n := range nodes {
		if marks[i] {
			kept = append(kept, n)
		}
	}
	return kept
}

// among undoes only, with nil in the places that are not marked.
//
//go:noinline
func among(marks []bool, kept []*ir.Node) []*ir.Node {
	nodes := make([]*ir.Node, len(marks))
	for i, marked := range marks {
		if marked {
			nodes[i], kept = kept[0], kept[1:]
		}
	}
	return nodes
}

// pushThrough returns f's results, and the tangents of the wanted ones.
func pushThrough(f function, args, tangents []*ir.Node, wanted []bool) (results, pushed []*ir.Node) {
	tape := trace(f, args, present(tangents))
	return tape.results, only(wanted, orZeros(tape.Push(tangents), tape.results))
}

// batchThrough applies f to args, of which the marked ones have a new first axis. So do the results that need one.
func batchThrough(f function, args []*ir.Node, batched []bool) (results, originals []*ir.Node) {
	start, given := ir.Now(), lists.Clone(args)
	for i, arg := range args {
		if batched[i] {
			given[i] = ir.NewParam(arg.DType, arg.Dims[1:], i)
		}
	}
	originals = f(given)
	return batchGraph(start, only(batched, given), only(batched, args), originals), originals
}

// widened returns body as a function of arguments of which the marked ones have the new axis.
// The wanted results have it too.
//
//go:noinline
func (b *batching) widened(body *ir.Func, batched, wanted []bool) function {
	return func(args []*ir.Node) []*ir.Node {
		results, originals := batchThrough(inlined(body), args, batched)
		for i, original := range originals {
			if wanted[i] {
				results[i] = stretch(results[i], original, b.size)
			}
		}
		return results
	}
}

// closed returns f as a body for arguments like the given ones.
func closed(f function, like []*ir.Node) *ir.Func {
	params := ir.ParamsLike(like...)
	return ir.NewFunc(params, f(params))
}

//go:noinline
func every(count int) []bool { return slices.Repeat([]bool{true}, count) }
