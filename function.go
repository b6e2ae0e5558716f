package tenon

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// compiled is a Func without its type parameters. Go compiles the methods of a generic type again in each package
// whose types lead to it, which for a Func and its caches would take seconds. An interface leads no further.
type compiled interface {
	call(ctx context.Context, c *call, in, out treeRef) error
	explain(ctx context.Context, in treeRef) (Explanation, error)
	writeStableHLO(ctx context.Context, w io.Writer, in treeRef) error
	device() Device
	precision() DType
}

// notCompiled stands for a nil or zero Func.
var notCompiled compiled = &function{err: errNotCompiled}

// function is the one implementation of compiled.
type function struct {
	f         treeFunc
	options   engine.Options
	err       error
	constants engine.Constants
	traces    *lru.Cache[*trace]
	families  *lru.Cache[*family]
	tracing   lru.Locks
}

func newFunction(body treeFunc, opts []Option) compiled {
	f := &function{f: body, options: engine.Options{CacheLimit: defaultCacheLimit}}
	if body.apply == nil {
		f.err = newError("Compile", errNilFunction)
	}
	for _, option := range opts {
		if option.apply != nil && f.err == nil {
			f.err = publicError("Compile", option.apply(&f.options))
		}
	}
	f.traces = lru.New[*trace](f.options.CacheLimit)
	f.families = lru.New[*family](mostFamilies)
	return f
}

var (
	errNotCompiled = fault.New(ErrValue, "the Func was not made by Compile")
	errInsideTrace = fault.New(ErrTraced,
		"a tensor that this needs belongs to the trace of another function, so it has no values")
)

// arguments is a function's input, taken apart.
type arguments struct {
	tree   treeRef
	leaves []Tensor
	nodes  []*ir.Node
	key    []byte
	check  *finiteChecker // if CheckFinite is on

	treeKeyLength int // the part of key before that of the leaves
}

// call is the working memory of one Call. Reusing it matters to a function that takes a microsecond.
type call struct {
	arguments
	results []*ir.Node
}

// reset keeps the storage, and lets go of the tensors.
func (c *call) reset() {
	c.leaves, c.nodes, c.key, c.results = emptied(c.leaves), emptied(c.nodes), c.key[:0], emptied(c.results)
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// call stores the result in out.
func (f *function) call(ctx context.Context, c *call, in, out treeRef) error {
	c.tree = in
	err := f.run(ctx, c, out)
	c.reset()
	if err == nil {
		return nil
	}
	if errors.Is(err, errInsideTrace) && tracesOpen.Load() > 0 {
		err = f.inline(in, out)
	}
	return publicError("Call", err)
}

func (f *function) run(ctx context.Context, c *call, out treeRef) error {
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
	assignTree(out, traced.out)
	tensorTrees.Replace(out, c.leaves)
	return nil
}

func mayRetry(ctx context.Context, err error, args []*ir.Node) bool {
	f, isFault := errors.AsType[*fault.Fault](err)
	return (!isFault || !f.Final) && ctx.Err() == nil && !slices.ContainsFunc(args, hasEnded)
}

func hasEnded(n *ir.Node) bool { return n.Cell().Ended() != nil }

// takeApart fills in the leaves, the nodes and the key of in.tree.
func (f *function) takeApart(ctx context.Context, in *arguments) (err error) {
	switch {
	case f.err != nil:
		return f.err
	case ctx == nil:
		return errNilContext
	}
	if in.leaves, in.key, err = tensorTrees.FlattenKey(in.tree, in.leaves, in.key); err != nil {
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
func (f *function) traceFor(ctx context.Context, in *arguments) (*trace, error) {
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
