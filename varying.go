package tenon

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/bounded"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// A function's first call gets an exact trace. Once the size of an axis has changed, the function is traced with a
// variable for it. That trace gets a program for each range of its variables, laid out at the range's upper bound.

// variants numbers the traces that serve many sizes.
var variants atomic.Uint64

// mayVary reports whether a call could pad an argument. One that is donated is better updated where it lies.
func mayVary(t Tensor) bool {
	return !t.node.IsDonation() && t.node.DType.Bits() >= 8 && storedNode(t.node) == t.node
}

// familyKey returns in's key without the sizes that may vary, and those sizes.
func (in *arguments) familyKey() (key []byte, sizes []int) {
	key = lists.Clone(in.key[:in.treeKeyLength])
	for _, t := range in.leaves {
		if !mayVary(t) {
			_, key = appendBlocksKey(t.appendArgumentKey(append(key, 0)), t.node)
			continue
		}
		s := *t.shape
		for position := range s.Rank() {
			sizes = append(sizes, s.axes[position].size)
			s.axes[position].size = 0
		}
		key = s.appendKey(append(key, 1))
	}
	return engine.AppendSettings(key), sizes
}

// sharedTrace returns the trace of a call from one that serves many sizes, or nil if it needs an exact one.
func (f *function) sharedTrace(ctx context.Context, in *arguments) (*trace, error) {
	if place, _ := engine.CommonPlace(f.options.Device, in.nodes...); place.Remote() || !engine.ServesManySizes() {
		return nil, nil
	}
	key, sizes := in.familyKey()
	calls, ok := f.families.Get(key)
	if !ok {
		calls = &family{pinned: withoutValues(in.tree, in.leaves)}
		f.families.Add(key, calls, 1)
	}
	v, values, isNew := calls.note(sizes)
	if v == nil {
		return nil, nil
	}
	if values == nil {
		return f.afterVariant(ctx, in, v)
	}
	var shared *trace
	if isNew {
		defer calls.finish(v)
		var done func()
		ctx, done = engine.Compiling(ctx)
		defer done()
		var err error
		fault.Shared(func() { shared, err = f.traceVariant(ctx, in, v, values) })
		if shared == nil || shared.function == nil {
			return shared, err
		}
	} else if shared, ok = f.traces.Get(v.key); !ok {
		calls.forget(v)
		return f.sharedTrace(ctx, in)
	} else if tracingHere() && f.capturesVariable(in) {
		return nil, errInsideTrace
	}
	return f.atSizes(ctx, shared, v, values)
}

// afterVariant is sharedTrace once another call has traced v.
func (f *function) afterVariant(ctx context.Context, in *arguments, v *variant) (*trace, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-v.traced:
	}
	if v.key == nil {
		return nil, nil
	}
	return f.sharedTrace(ctx, in)
}

// traceVariant traces f with variables for some sizes. If the guards fix them all, it returns an exact trace.
func (f *function) traceVariant(
	ctx context.Context, in *arguments, v *variant, values []int,
) (*trace, error) {
	table, leaves := in.withVariables(v, values)
	defer table.Close()
	traced, params, outputs, err := f.record(&arguments{tree: in.tree, leaves: leaves, nodes: in.nodes}, true)
	if err != nil {
		return nil, err
	}
	function := bounded.New(table, params, outputs)
	if function == nil {
		return nil, nil
	}
	for _, guard := range function.Guards {
		traced.guards = append(traced.guards, Guard{guard.String(), guard.Line.String()})
	}
	if table.IsFixed() {
		g := function.Within(nil)
		if traced.program, err = engine.Compile(ctx, g.Params, g.Outputs, &f.constants, f.options); err != nil {
			return nil, err
		}
		f.keep(in.key, traced, traced.program.Footprint())
		return traced, nil
	}
	traced.function = function
	v.guards = function.Guards
	v.key = binary.AppendUvarint([]byte("variant"), variants.Add(1))
	f.keep(v.key, traced, function.Footprint())
	return traced, nil
}

// withVariables returns stand-ins for the leaves that have a variant's variables among their sizes.
func (in *arguments) withVariables(v *variant, values []int) (*symbolic.Table, []Tensor) {
	_, paths := leavesAt(in.tree)
	names, leaves := make([]string, len(values)), lists.Clone(in.leaves)
	eachVariable := func(visit func(leaf, position, variable int)) {
		axes := v.variable
		for leaf, t := range in.leaves {
			for position := 0; position < t.Rank() && mayVary(t); position++ {
				if axes[0] >= 0 {
					visit(leaf, position, axes[0])
				}
				axes = axes[1:]
			}
		}
	}
	eachVariable(func(leaf, position, variable int) {
		name := fmt.Sprintf("%s[%d]", cmp.Or(paths[leaf], "in"), position)
		if d := in.leaves[leaf].shape.axes[position]; d.named() && !slices.Contains(names, d.name.String()) {
			name = d.name.String()
		}
		names[variable] = cmp.Or(names[variable], name)
	})
	table, variables := symbolic.NewTable(names, values)
	eachVariable(func(leaf, position, variable int) {
		s := leaves[leaf].shape.resized(position, variables[variable])
		leaves[leaf] = newTensor(ir.NewSizedParam(s.dtype.checked(), s.symbolicSizes(), leaf), s)
	})
	return table, leaves
}

// longestDoubled is the size up to which each range is twice the last. Past it the padding's memory
// matters more than the time to compile, so there are four ranges to each power of two.
const longestDoubled = 1024

// rangeAround returns the sizes that share a program with one.
func rangeAround(size int) (least, most int) {
	width := 1 << (bits.Len(uint(size-1)) - 1)
	if size > longestDoubled {
		width /= 4
	}
	before := (size - 1) / width * width
	return before + 1, before + width
}

// atSizes returns the trace of one call, with the program for its bounds. It returns nil if an exact one is better.
func (f *function) atSizes(
	ctx context.Context, shared *trace, v *variant, values []int,
) (*trace, error) {
	wanted := make([]int, len(values))
	for i, value := range values {
		_, wanted[i] = rangeAround(value)
	}
	key := ir.AppendInts(lists.Clone(v.key), wanted)
	within, ok := f.traces.Get(key)
	if !ok {
		var err error
		if fault.Shared(func() { within, err = f.compileWithin(ctx, key, shared, values, wanted) }); err != nil {
			return nil, err
		}
	}
	if within.bounded == nil {
		return nil, nil
	}
	sized := *within
	if sized.program = within.bounded.At(values); sized.program == nil {
		return nil, nil
	}
	return &sized, nil
}

// compileWithin gives a trace that serves many sizes a program for bounds as near to wanted as its guards allow.
func (f *function) compileWithin(
	ctx context.Context, key []byte, shared *trace, values, wanted []int,
) (*trace, error) {
	unlock, err := f.tracing.Lock(ctx, string(key))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if within, ok := f.traces.Get(key); ok {
		return within, nil
	}
	ctx, done := engine.Compiling(ctx)
	defer done()
	within := *shared
	within.function = nil
	bounds := shared.function.Table.Bounds(values, wanted)
	for i, bound := range bounds {
		least, _ := rangeAround(values[i])
		served := fmt.Sprintf("%d <= %s <= %d", least, shared.function.Table.Name(i), bound)
		within.guards = lists.Insert(lists.Clone(within.guards), i, Guard{Condition: served})
	}
	// What is too large at the bounds may still fit at the real sizes, and an exact trace will tell.
	_ = attempt("Call", func() {
		within.bounded, _ = engine.CompileBounded(ctx, shared.function.Within(bounds), &f.constants, f.options)
	})
	weight := 0
	if within.bounded != nil {
		weight = within.bounded.Footprint()
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	f.keep(key, &within, weight)
	return &within, nil
}
