package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// pullCheckpoint runs the function again, once its cotangents are known.
func pullCheckpoint(s *step, cotangents []*ir.Node) []*ir.Node {
	ready := ir.NewBarrier(ir.NewConst(dtype.Bool, nil, dtype.Int(0)), only(present(cotangents), cotangents)...)
	args := lists.Clone(s.args)
	for i, arg := range args {
		if arg.Op != ir.Scalar {
			args[i] = ir.NewBarrier(arg, ready)
		}
	}
	return pullThrough(inlined(s.Bodies[0]), args, s.active, cotangents)
}

// pushCheckpoint has nothing to save, since forward mode keeps no values.
func pushCheckpoint(s *step, tangents []*ir.Node) []*ir.Node {
	return trace(inlined(s.Bodies[0]), s.args, s.active).Push(tangents)
}

func batchCheckpoint(b *batching) []*ir.Node {
	body := b.Bodies[0]
	widened := b.widened(body, b.batched, make([]bool, len(body.Outputs)))
	return ir.NewCall(ir.Checkpoint, []*ir.Func{closed(widened, b.args)}, b.args...)
}

func pullCustom(s *step, cotangents []*ir.Node) []*ir.Node {
	forward, backward := s.Bodies[0], s.Bodies[1]
	captured := lists.Concat(make([]bool, len(backward.Outputs)), s.active[len(backward.Outputs):])
	if slices.Contains(reached(forward, captured, differentiable), true) {
		refuse(s.Node, "has no gradient for a tensor that its function captures; pass that as an argument")
	}
	results := ir.NewResults(s.Def, s.args...)
	pulled := backward.Inline(lists.Concat(s.args, results, orZeros(cotangents, results))...)
	return append(pulled, make([]*ir.Node, len(s.args)-len(pulled))...)
}

func pullCallback(s *step, cotangents []*ir.Node) []*ir.Node {
	if pull := s.Callback().Routine.Pull; pull != nil {
		return pull(s.args, ir.NewResults(s.Def, s.args...), cotangents)
	}
	refuse(s.Node, "has no gradient; give it one with CustomGradient, or use StopGradient")
	return nil
}

// batchCustom sums the cotangents of an argument that the batch shares.
func batchCustom(b *batching) []*ir.Node {
	count := len(b.Bodies[0].Outputs)
	forward := closed(b.widened(b.Bodies[0], b.batched, every(count)), b.args)
	backward := closed(func(args []*ir.Node) []*ir.Node {
		pulled := b.widened(b.Bodies[1], lists.Concat(b.batched, every(2*count)), every(len(b.args)))(args)
		for i, g := range pulled {
			switch {
			case b.batched[i]:
			case Carries(g):
				pulled[i] = ir.NewCast(ir.NewReduce(ir.Add, ir.Widen(g), 0), g.DType)
			default:
				pulled[i] = ir.Like(args[i], 0)
			}
		}
		return pulled
	}, lists.Concat(b.args, forward.Outputs, forward.Outputs))
	return ir.NewCall(ir.CustomGradient, []*ir.Func{forward, backward}, b.args...)
}

// NewCheckpoint returns results, which were built since start from params, as a Checkpoint of args.
func NewCheckpoint(start ir.Moment, params, args, results []*ir.Node) []*ir.Node {
	body, captures := ir.Close(params, results, builtSince(start))
	return ir.NewCall(ir.Checkpoint, []*ir.Func{body}, lists.Concat(args, captures)...)
}

// NewCustom is NewCheckpoint for a CustomGradient, whose backward function gives nil for zero.
func NewCustom(
	start ir.Moment, params, args, results []*ir.Node, backward func(results, cotangents []*ir.Node) []*ir.Node,
) []*ir.Node {
	given := ir.ParamsLike(lists.Concat(results, results)...)
	pulled := orZeros(backward(lists.Clone(given[:len(results)]), given[len(results):]), params)
	both, captures := ir.Close(lists.Concat(params, given), lists.Concat(results, pulled), builtSince(start))
	ofArgs := both.Params[:len(params)]
	ofGiven := both.Params[len(params):][:len(given)]
	ofCaptures := both.Params[len(params)+len(given):]
	return ir.NewCall(ir.CustomGradient, []*ir.Func{
		ir.NewFunc(lists.Concat(ofArgs, ofCaptures), both.Outputs[:len(results)]),
		ir.NewFunc(lists.Concat(ofArgs, ofCaptures, ofGiven), both.Outputs[len(results):]),
	}, lists.Concat(args, captures)...)
}

// builtSince leaves numbers outside, so that lazy calls that differ only in those still share a plan.
func builtSince(start ir.Moment) func(*ir.Node) bool {
	return func(n *ir.Node) bool { return n.Since(start) && n.Op != ir.Scalar }
}
