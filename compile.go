package tenon

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/base/tree"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Func is a compiled function. Make one with [Compile].
type Func[In, Out any] struct {
	_ tree.Opaque // a model may hold its own compiled functions

	f         func(In) Out
	options   engine.Options
	err       error
	constants engine.Constants
	traces    *lru.Cache[*trace[In, Out]]
	families  *lru.Cache[*family]
	tracing   lru.Locks
	calls     sync.Pool // of *call[In, Out]
}

// Compile traces f and runs the trace as generated code, keeping as many traces as
// [CacheLimit] allows. In and Out are trees (see [Leaves]). Values in In that are not tensors are
// static: a new one means a new trace, so pass a number that changes as a tensor.
//
// Once the size of an axis has differed between calls, one trace serves all its sizes from 2 on, and each call does
// the work of its own. Reading such a size with [Tensor.Size] or [Tensor.Shape] fixes it, so that each value is traced
// again; [Tensor.SymbolicSize] does not. [Func.Explain] lists what a trace has fixed, and where.
//
// Tensors that f captures are constants, packed once and shared by all shapes. f must
// be pure, since it may be traced again at any time. Reading the values of a tensor
// that depends on f's input is an [ErrTraced].
func Compile[In, Out any](f func(In) Out, opts ...Option) *Func[In, Out] {
	compiled := &Func[In, Out]{f: f, options: engine.Options{CacheLimit: defaultCacheLimit}}
	if f == nil {
		compiled.err = newError("Compile", errNilFunction)
	}
	for _, option := range opts {
		if option.apply != nil && compiled.err == nil {
			compiled.err = publicError("Compile", option.apply(&compiled.options))
		}
	}
	compiled.traces = lru.New[*trace[In, Out]](compiled.options.CacheLimit)
	compiled.families = lru.New[*family](mostFamilies)
	return compiled
}

// Call runs the function. It is safe from many goroutines, stops when ctx does, and
// returns evaluated tensors that never change. While another function is being
// traced or differentiated, Call becomes part of that trace: it keeps its [Precision],
// and the outer function's other options apply.
func (f *Func[In, Out]) Call(ctx context.Context, in In) (out Out, err error) {
	if f == nil {
		return out, newError("Call", errNotCompiled)
	}
	c, _ := f.calls.Get().(*call[In, Out])
	if c == nil {
		c = new(call[In, Out])
	}
	c.tree = in
	err = f.run(ctx, c)
	out = c.out
	c.reset()
	f.calls.Put(c)
	if err == nil {
		return out, nil
	}
	if errors.Is(err, errInsideTrace) && tracesOpen.Load() > 0 {
		out, err = f.inline(in)
	}
	return out, publicError("Call", err)
}

var (
	errNotCompiled = fault.New(ErrValue, "the Func was not made by Compile")
	errInsideTrace = fault.New(ErrTraced,
		"a tensor that this needs belongs to the trace of another function, so it has no values")
)

// arguments is a function's input, taken apart.
type arguments[In any] struct {
	tree   In
	leaves []Tensor
	nodes  []*ir.Node
	key    []byte
	check  *finiteChecker // if CheckFinite is on

	treeKeyLength int // the part of key before that of the leaves
}

// call is the working memory of one Call. Reusing it matters to a function that takes a microsecond.
type call[In, Out any] struct {
	arguments[In]
	out     Out
	results []*ir.Node
}

// reset keeps the storage, and lets go of the tensors.
func (c *call[In, Out]) reset() {
	c.tree, c.out = *new(In), *new(Out)
	c.leaves, c.nodes, c.key, c.results = emptied(c.leaves), emptied(c.nodes), c.key[:0], emptied(c.results)
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

func (f *Func[In, Out]) run(ctx context.Context, c *call[In, Out]) error {
	traced, err := f.traceFor(ctx, &c.arguments)
	if err != nil {
		return err
	}
	c.results, err = traced.program.Call(ctx, c.nodes, c.results, f.options)
	if err != nil && traced.bounded != nil && mayRetry(ctx, err, c.nodes) {
		// An exact trace names the real sizes in its error, and may need less memory.
		again := ctx
		if !errors.Is(err, ErrMemory) {
			again = muted(ctx)
		}
		if traced, err = f.traceOnce(ctx, &c.arguments); err == nil {
			c.results, err = traced.program.Call(again, c.nodes, emptied(c.results), f.options)
		}
	}
	if err == nil && traced.prints != nil {
		err = printReturned(ctx, traced.prints, c.results[len(traced.shapes):])
	}
	if err != nil {
		return err
	}
	c.leaves = emptied(c.leaves)
	for i, node := range c.results[:len(traced.shapes)] {
		node.Source = traced.sources[i]
		node = ir.Replay(node, traced.views[i], node.Source)
		c.leaves = append(c.leaves, Tensor{node, traced.shapes[i].withDims(node.Dims)})
	}
	c.out = traced.out
	tensorTrees.Replace(&c.out, c.leaves)
	return nil
}

func mayRetry(ctx context.Context, err error, args []*ir.Node) bool {
	f, isFault := errors.AsType[*fault.Fault](err)
	return (!isFault || !f.Final) && ctx.Err() == nil && !slices.ContainsFunc(args, hasEnded)
}

func hasEnded(n *ir.Node) bool { return n.Cell().Ended() != nil }

// takeApart fills in the leaves, the nodes and the key of in.tree.
func (f *Func[In, Out]) takeApart(ctx context.Context, in *arguments[In]) (err error) {
	switch {
	case f == nil || f.traces == nil:
		return errNotCompiled
	case f.err != nil:
		return f.err
	case ctx == nil:
		return errNilContext
	}
	if in.leaves, in.key, err = tensorTrees.FlattenKey(&in.tree, in.leaves, in.key); err != nil {
		return err
	}
	in.treeKeyLength = len(in.key)
	if in.nodes, err = appendNodes(in.nodes, in.leaves); err != nil {
		return err
	}
	if slices.ContainsFunc(in.nodes, (*ir.Node).Traced) || slices.ContainsFunc(in.nodes, (*ir.Node).Watched) {
		return errInsideTrace
	}
	for i, t := range in.leaves {
		in.nodes[i], in.key = appendBlocksKey(t.appendArgumentKey(in.key), t.node)
	}
	return nil
}

// traceFor takes in.tree apart, and finds or makes its trace.
func (f *Func[In, Out]) traceFor(ctx context.Context, in *arguments[In]) (*trace[In, Out], error) {
	if err := f.takeApart(ctx, in); err != nil {
		return nil, err
	}
	in.key = engine.AppendSettings(in.key)
	if in.check = finiteCheck.Load(); in.check != nil {
		in.key = append(in.key, " checked"...)
	}
	traced, ok := f.traces.Get(in.key)
	if !ok && in.check != nil {
		return f.traceOnce(ctx, in) // padding may hold anything
	}
	if !ok {
		if shared, err := f.sharedTrace(ctx, in); shared != nil || err != nil {
			return shared, err
		}
		return f.traceOnce(ctx, in)
	}
	if tracingHere() && f.capturesVariable(in) {
		return nil, errInsideTrace
	}
	return traced, nil
}
