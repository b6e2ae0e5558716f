// Package engine takes graphs through rewriting, planning and a back end, and caches the results.
package engine

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/cpu/portable"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Options limit one run. Zero values mean the machine's own limits.
type Options struct {
	Threads     int
	MemoryLimit int
	Device      device.ID // where the work must run; by default, where its values lie

	// Precision is the narrowest type that F32 products may round their operands to: F32, BF16 or I8.
	// If it is not set, only those with quantised weights round.
	Precision dtype.DType
}

// Program is a graph ready to run, from many goroutines at once.
type Program struct {
	remote *remoteProgram // if set, it stands for all but nodes

	backend   *Backend
	plan      *plan.Plan
	steps     []run.Step
	constants []*memory.Buffer // the last of the graph's Params
	derived   []*memory.Buffer
	outputs   []*ir.Node
	bytes     int           // that one run allocates
	bodyBytes int           // the part of those that a branch or a loop takes
	largest   *fault.Source // of the largest such buffer
	nodes     int

	addedBytes      int  // of the constants that it was the first to use
	endsWithUpdates bool // see plan.Plan.EndsWithUpdates

	constantBytes [][]byte // of constants: see readConstants

	hasRun atomic.Bool
	labels atomic.Pointer[stepLabels]
}

// build prepares g, whose Params from firstConstant on are the given constants.
func build(ctx context.Context, g *ir.Graph, firstConstant int, constants []*memory.Buffer, shared *Constants, o Options) (_ *Program, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fault.New(fault.ErrBackend, "internal error in the compiler: %v", r)
		}
	}()
	backend, err := Current()
	if err != nil {
		return nil, err
	}
	g = rewrite.InlineCalls(g)
	for _, n := range g.Nodes {
		n.Inherit(o.Precision)
	}
	nodes, d := len(g.Nodes), deriver{firstConstant: firstConstant, constants: constants, shared: shared}
	g = rewrite.Lower(g, rewrite.Target{
		HasKernel: backend.hasKernel, Fuses: backend.fuses,
		FirstConstant: firstConstant, Derive: d.derive,
		MultipliesBytes: backend.native != nil && backend.native.MultipliesBytes(),
	})
	p := &Program{backend: backend, plan: plan.New(g, backend.fuses), constants: constants, outputs: g.Outputs, nodes: nodes}
	p.endsWithUpdates = p.plan.EndsWithUpdates()
	if err := p.measure(o); err != nil {
		return nil, err
	}
	known := native.Constants{Buffers: make([]*memory.Buffer, len(p.plan.Buffers)), Packs: &shared.packs}
	for i, b := range p.plan.Buffers {
		if b.Role == plan.Input && b.Index >= firstConstant {
			known.Buffers[i] = constants[b.Index-firstConstant]
		}
	}
	if p.derived, err = d.supply(ctx, p.plan, &known, o); err != nil {
		return nil, err
	}
	shared.noteUse(p.derived)
	known.Frame = run.NewFrame(ctx, nil, o.Threads)
	defer known.Frame.Close()
	p.steps = make([]run.Step, len(p.plan.Steps))
	for i := range p.steps {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		step := &p.plan.Steps[i]
		switch {
		case step.Call != nil && step.Call.Def.Op.IsControl():
			p.steps[i], err = p.prepareControl(ctx, step.Call, &known, shared, o)
		case backend.native != nil && backend.native.Runs(step):
			p.steps[i], err = backend.native.Prepare(step, &known)
		default:
			p.steps[i], err = portable.Prepare(step.Call)
		}
		if err != nil {
			return nil, fault.Blame(err, step.Node.Source)
		}
	}
	if err := p.readConstants(ctx, firstConstant); err != nil {
		return nil, err
	}
	return p, memory.Charge(p, nodes*bytesPerNode)
}

// measure adds up the memory that a run needs, and refuses too much before any is allocated.
func (p *Program) measure(o Options) error {
	p.bytes = p.plan.ArenaBytes
	largest := -1
	for _, b := range p.plan.Buffers {
		if b.Role == plan.Output {
			p.bytes = min(p.bytes+b.Bytes, math.MaxInt/2)
		}
		if (b.Role == plan.Output || b.Role == plan.Temp) && b.Bytes > largest {
			largest, p.largest = b.Bytes, b.Node.Source
		}
	}
	return fault.Blame(memory.Check(p.bytes, o.MemoryLimit), p.largest)
}
