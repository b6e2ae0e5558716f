package engine

import (
	"context"
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/passes"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/compile/selection"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// builder makes one program for the CPU.
type builder struct {
	firstConstant int              // the number of the first Param that is among constants
	constants     []*memory.Buffer // nil for one whose value only a run will tell
	shared        *Constants
	options       Options
}

// build takes g through the passes, the planner and the back end.
func (b *builder) build(ctx context.Context, g *ir.Graph) (_ *cpuProgram, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fault.New(fault.ErrBackend, "internal error in the compiler: %v", r)
		}
	}()
	choice, err := Current()
	if err != nil {
		return nil, err
	}
	p := &cpuProgram{backend: choice.Backend, constants: b.constants}
	p.nodes = len(g.Nodes)
	m := p.backend.Machine()
	if threads := b.options.Threads; threads > 0 && threads < m.Threads {
		m = new(*m)
		m.Threads = threads // tasks for more would pack their operands more often
	}
	if g, err = b.runPasses(ctx, g, m); err != nil {
		return nil, err
	}
	p.outputs = g.Outputs
	if p.plan, err = plan.New(ctx, g, m); err != nil {
		return nil, err
	}
	p.endsWithUpdates = p.plan.EndsWithUpdates()
	if err := p.checkMemory(b.options.MemoryLimit); err != nil {
		return nil, err
	}
	if err := b.prepareSteps(ctx, p, m); err != nil {
		return nil, err
	}
	if err := p.readConstants(ctx, b.firstConstant); err != nil {
		return nil, err
	}
	p.joinTwinLoops()
	return p, memory.Charge(p, p.nodes*bytesPerNode)
}

func (b *builder) runPasses(ctx context.Context, g *ir.Graph, m *machine.Description) (*ir.Graph, error) {
	params := selection.Params{FirstConstant: b.firstConstant, Known: make([]bool, len(b.constants))}
	for i, constant := range b.constants {
		params.Known[i] = constant != nil
	}
	all := append(passes.BeforeSelection(b.options.Precision), selection.Pass(m, params), passes.AfterSelection)
	if err := dumpGraph(g, all); err != nil {
		return nil, err
	}
	return rewrite.Run(ctx, g, all...)
}

// prepareSteps selects the algorithms of p's steps, generates their code, and packs their weights.
func (b *builder) prepareSteps(ctx context.Context, p *cpuProgram, m *machine.Description) (err error) {
	known := &native.Constants{Buffers: make([]*memory.Buffer, len(p.plan.Buffers)), Packs: &b.shared.packs}
	for i, buffer := range p.plan.Buffers {
		if buffer.Role == plan.Input {
			known.Buffers[i] = b.valueOf(buffer.Index)
		}
	}
	if p.derived, err = b.supplyDerived(ctx, p.plan, known); err != nil {
		return err
	}
	b.shared.noteUse(p.derived)
	selection.Steps(p.plan, m, known.Mask())
	if err := dumpPlan(p.plan, m); err != nil {
		return err
	}
	known.Frame = run.NewFrame(ctx, nil, b.options.Threads)
	defer known.Frame.Close()
	p.steps = make([]run.Step, len(p.plan.Steps))
	for i := range p.steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		step := &p.plan.Steps[i]
		if step.Node.Op.IsControl() {
			p.steps[i], err = b.prepareControl(ctx, p, i, known)
		} else {
			p.steps[i], err = b.prepareStep(ctx, p, step, known)
		}
		if err != nil {
			return fault.Blame(err, step.Node.Source)
		}
	}
	return nil
}

// prepareStep computes weights that are only a name if they have yet to be packed, and keeps them only that long.
func (b *builder) prepareStep(
	ctx context.Context, p *cpuProgram, step *plan.Step, known *native.Constants,
) (run.Step, error) {
	weights := step.Weights()
	if weights == nil || !isOnlyName(&p.plan.Buffers[weights.Buffer]) {
		return runnerOf(p.backend, step).Prepare(step, known)
	}
	if packed := native.Packed(step, known); packed != nil {
		defer runtime.KeepAlive(packed)
		return p.backend.Prepare(step, known)
	}
	value, err := b.derive(ctx, p.plan.Buffers[weights.Buffer].Node)
	if err != nil {
		return nil, err
	}
	defer value.Release()
	withValue := *known
	withValue.Weights = value
	return p.backend.Prepare(step, &withValue)
}

// valueOf returns the value of a Param, or nil if it is not known.
func (b *builder) valueOf(param int) *memory.Buffer {
	if param < b.firstConstant {
		return nil
	}
	return b.constants[param-b.firstConstant]
}
