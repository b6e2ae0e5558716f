package tenon

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/bounded"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

const (
	defaultCacheLimit = 128 << 20 // about 250 shapes of a six-layer transformer
	leastTraceBytes   = 256 << 10 // a trace also keeps its kernels, and whatever its static values point to
	fewestTracesKept  = 8         // however large, or a model that alternates between a few would never stop compiling
)

// trace is f for one set of input shapes and static values.
type trace struct {
	program engine.Program
	in      treeRef // keeps alive the pointers whose addresses are in the key
	out     treeRef // with tensors that have only shapes
	shapes  []*Shape
	sources []*fault.Source
	views   [][]ir.Def    // how each quantised result is made of the blocks that the program gives
	prints  []*ir.Routine // of the values that a device gives after the results

	// These are for a trace with variables among its sizes. The cache holds it once with its function,
	// and once for each bounded program. A call's own copy has that program at its sizes.
	guards   []Guard
	function *bounded.Function
	bounded  *engine.Bounded
}

// traceOnce makes callers that arrive together with one key wait for the first.
// Others go ahead, one of which may be f itself.
func (f *function) traceOnce(ctx context.Context, in *arguments) (*trace, error) {
	unlock, err := f.tracing.Lock(ctx, string(in.key))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if traced, ok := f.traces.Get(in.key); ok {
		return traced, nil
	}
	var traced *trace
	if fault.Shared(func() { traced, err = f.newTrace(ctx, in) }); err != nil {
		return nil, err
	}
	f.keep(in.key, traced, traced.program.Footprint())
	return traced, nil
}

func (f *function) keep(key []byte, traced *trace, footprint int) {
	f.traces.Add(key, traced, min(max(footprint, leastTraceBytes), f.options.CacheLimit/fewestTracesKept))
}

func (f *function) newTrace(ctx context.Context, in *arguments) (*trace, error) {
	ctx, done := engine.Compiling(ctx)
	defer done()
	traced, params, outputs, err := f.record(in, true)
	if err != nil {
		return nil, err
	}
	if in.check != nil {
		outputs = append(outputs, in.check.swallowed(outputs)...)
	}
	traced.program, err = engine.Compile(ctx, params, outputs, &f.constants, f.options)
	if errors.Is(err, engine.ErrForeignParam) {
		return nil, errInsideTrace
	}
	if in.check != nil {
		traced.program = in.check.require(traced.program, outputs, argumentNames(in.tree))
	}
	return traced, err
}

// record runs f on placeholders, and returns a trace that lacks only its program.
// If it is to run, the output for a quantised result is its blocks, and a last one may be the token
// of its prints and assertions. An export has neither.
func (f *function) record(in *arguments, toRun bool) (traced *trace, params, outputs []*ir.Node, err error) {
	place, err := engine.CommonPlace(f.options.Device, in.nodes...)
	if err != nil {
		return nil, nil, nil, err
	}
	params, placeholders := placeholdersFor("Call", in.leaves)
	if place.Remote() {
		for _, t := range placeholders {
			t.node.Put(place, t.shape.splitOn(place))
		}
	}
	passBlocks(params, placeholders, in.leaves)
	if in.check == nil {
		allowOverwriting(params, in.nodes)
	}
	traced = &trace{in: copyWithLeaves(in.tree, placeholders)}
	out := f.f.newResult()
	var results []Tensor
	failure := attempt("Call", func() {
		outputs = traceRepeated(params, func() []*ir.Node {
			ofCall := whileTracing(func() { f.f.apply(copyWithLeaves(in.tree, placeholders), out) })
			results = usableLeaves(out)
			var printed []*ir.Node
			if place.Remote() {
				ofCall, traced.prints, printed = ofCall.hostPrints()
			}
			return ofCall.after(append(nodesOf(results), printed...), here("Call"))
		})
	})
	switch {
	case failure != nil:
		return nil, nil, nil, failure
	case !toRun:
		outputs = ir.WithoutEffects(outputs[:len(results)])
	case len(outputs) > len(results) && tracingHere():
		return nil, nil, nil, errInsideTrace // it would print now, and not when the outer function runs
	case len(outputs) > len(results)+len(traced.prints):
		outputs = afterToken(outputs)
	}
	traced.views = make([][]ir.Def, len(results))
	for i, t := range results {
		if data, steps := ir.QuantizedView(t.node); data != nil && toRun {
			ir.FixAll(t.node, data)
			for j := range steps {
				steps[j].Varying = nil
			}
			outputs[i], traced.views[i] = data, steps
		}
		results[i].node = nil
		traced.shapes = append(traced.shapes, t.shape.withDims(t.node.Dims))
		traced.sources = append(traced.sources, t.node.Source)
	}
	if slices.ContainsFunc(outputs, (*ir.Node).Watched) {
		return nil, nil, nil, errInsideTrace // as a constant, what f captured would lose its gradient
	}
	traced.out = copyWithLeaves(out, results)
	return traced, params, outputs, nil
}

// afterToken makes the first output wait for the last. A graph is in the order that its outputs need, so the
// effects then come as they were written.
func afterToken(outputs []*ir.Node) []*ir.Node {
	token := outputs[len(outputs)-1]
	if !token.Place().Remote() && !outputs[0].Place().Remote() {
		outputs[0] = effects{{node: token}}.before(outputs[0], token.Source)
	}
	return outputs
}

// placeholdersFor returns tensors that have the leaves' shapes and no values.
func placeholdersFor(op string, leaves []Tensor) (params []*ir.Node, placeholders []Tensor) {
	source := here(op)
	for i, t := range leaves {
		param := ir.ParamLike(t.node, i)
		param.Source = source
		if t.node.Place().Remote() {
			param.Put(t.node.Place(), t.node.Split())
		}
		params = append(params, param)
		placeholders = append(placeholders, Tensor{param, t.shape})
	}
	return params, placeholders
}

// runTraced calls f, and returns a panic of Size, or the first failed result, as an error.
func runTraced(f treeFunc, in, out treeRef) (results []Tensor, own effects, err error) {
	if err := attempt("Call", func() { own = whileTracing(func() { f.apply(in, out) }) }); err != nil {
		return nil, nil, err
	}
	if results, err = tensorTrees.Flatten(out); err == nil {
		_, err = appendNodes(nil, results)
	}
	return results, own, err
}

// withDims returns s with plain numbers for its sizes. It is s itself if that has them.
func (s *Shape) withDims(dims []int) *Shape {
	result := s
	for position, size := range dims {
		if s.sizeAt(position) == symbolic.Of(size) {
			continue
		}
		if result == s {
			result = new(*s)
		}
		result.setSize(position, symbolic.Of(size))
	}
	return result
}

func (s *Shape) appendKey(key []byte) []byte {
	key = append(key, byte(s.dtype), s.rank)
	for _, d := range s.dims() {
		name := uint64(d.name-Unnamed)*(MaxRank+1) + uint64(d.shardedOver)
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(d.size)), name)
	}
	return key
}
