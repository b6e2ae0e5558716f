package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// binding is the memory of one run.
type binding struct {
	// held keeps the inputs alive: generated code has only their addresses, and
	// memory outside the heap goes with the last buffer over it.
	held    []*memory.Buffer
	args    []*ir.Node // that held came from
	inputs  [][]byte   // the Params before the constants
	results []*memory.Buffer
	buffers [][]byte   // by the plan's numbering
	extents []int      // see run.Frame
	cold    []int      // likewise
	arena   []byte     // a small one stays here, out of the pool that all threads lock
	frame   *run.Frame // a spare one
	runs    *runCounter

	snapshot ir.Snapshot // of a lazy evaluation
}

const mostArenaKept = 32 << 10

// bindings spares a small program most of its allocations.
var bindings = sync.Pool{New: func() any { return &binding{runs: nextRunCounter()} }}

func (b *binding) recycle() {
	memory.ReleaseAll(b.held)
	b.args = nil
	b.held = zeroed(b.held, 0)
	b.inputs = zeroed(b.inputs, 0)
	b.results = zeroed(b.results, 0)
	b.buffers = zeroed(b.buffers, 0)
	bindings.Put(b)
}

// hold evaluates the arguments of a call.
func (b *binding) hold(ctx context.Context, args []*ir.Node, o Options) error {
	b.args, b.held = args, zeroed(b.held, len(args))
	return acquireBytes(ctx, args, b.held, (*memory.Buffer).Load, o)
}

// zeroed returns length zero values in the storage of s, which has only those past its end.
func zeroed[T any](s []T, length int) []T {
	clear(s)
	return slices.Grow(s[:0], length)[:length]
}

func (p *cpuProgram) Call(ctx context.Context, args, results []*ir.Node, o Options) ([]*ir.Node, error) {
	b := bindings.Get().(*binding)
	defer b.recycle()
	if err := b.hold(ctx, args, o); err != nil {
		return results, err
	}
	for _, buffer := range b.held {
		b.inputs = append(b.inputs, buffer.Bytes)
	}
	if err := p.run(ctx, b, o); err != nil {
		return results, err
	}
	endDonations(args)
	for i, n := range p.outputs {
		results = append(results, ir.NewPlacedData(n.DType, n.Dims, b.results[i]))
	}
	return results, nil
}

// run computes b.results, each with a hold for the caller, from b.inputs.
func (p *cpuProgram) run(ctx context.Context, b *binding, o Options) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.runs.count(p)
	arena, err := b.arena, error(nil)
	switch size := p.plan.ArenaBytes; {
	case size <= len(arena) || memory.Guarded():
	case size <= mostArenaKept:
		arena, err = memory.Allocate(size)
		b.arena = arena
	default:
		arena, err = memory.Arena(size)
		defer memory.RecycleArena(arena)
	}
	if err != nil {
		return fault.Blame(err, p.largest)
	}
	if err = p.bind(b, arena); err == nil {
		err = p.execute(ctx, b, o, 0, p.plan.FirstOverwrite)
	}
	if err == nil && len(p.plan.Reused) > 0 {
		err = p.overwrite(ctx, b, o)
	}
	runtime.KeepAlive(p) // and with it the constants and the code
	if err != nil {
		memory.ReleaseAll(b.results)
	}
	return err
}

// bind finds the memory of each of the plan's buffers, allocating results.
func (p *cpuProgram) bind(to *binding, arena []byte) (err error) {
	to.results, to.buffers = zeroed(to.results, len(p.outputs)), zeroed(to.buffers, len(p.plan.Buffers))
	to.cold = to.cold[:0]
	for i := range to.buffers {
		switch b := &p.plan.Buffers[i]; {
		case b.Role == plan.Input && b.Index < len(to.inputs):
			to.buffers[i] = to.inputs[b.Index]
		case b.Role == plan.Input:
			to.buffers[i] = p.constantBytes[b.Index-len(to.inputs)]
		case b.Role == plan.Literal:
			to.buffers[i] = b.Data
		case b.Role == plan.Output:
			if to.results[b.Index], err = memory.New(b.Bytes); err == nil {
				to.buffers[i] = to.results[b.Index].Bytes
				if to.results[b.Index].Cold() {
					to.cold = append(to.cold, i)
				}
			}
		case memory.Guarded():
			to.buffers[i], err = memory.Allocate(b.Bytes)
		default:
			to.buffers[i] = arena[b.Offset:][:b.Bytes]
		}
		if err != nil {
			return fault.Blame(err, p.plan.Buffers[i].Node.Source)
		}
	}
	return nil
}

func (p *cpuProgram) execute(ctx context.Context, b *binding, o Options, from, to int) error {
	frame := b.frame.Renew(ctx, b.buffers, o.Threads)
	frame.Extents, frame.Cold = b.extents, b.cold
	defer func() { b.frame = frame.Spare() }()
	labels := p.labelsUnder(frame.Labels())
	for i := from; i < to; i++ {
		if labels != nil {
			frame.Label(labels[i])
		}
		if err := frame.Run(p.steps[i]); err != nil {
			return fault.Blame(err, p.plan.Steps[i].Fused[0].Source)
		}
	}
	return nil
}
