package engine

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// After a first run, which is not timed, a program runs for measuredSpan, within these numbers of times.
const (
	measuredSpan                 = 300 * time.Millisecond
	fewestMeasured, mostMeasured = 3, 501
)

func (p *cpuProgram) Measure(ctx context.Context, args []*ir.Node, o Options) (Summary, error) {
	held, err := Values(ctx, args, o)
	if err != nil {
		return Summary{}, err
	}
	defer memory.ReleaseAll(held)
	inputs := make([][]byte, len(held))
	for i, buffer := range held {
		inputs[i] = buffer.Bytes
	}
	summary := p.Summary()
	return summary, p.measureSteps(ctx, summary.Steps, &binding{inputs: inputs}, o)
}

// measureSteps times the steps in their order, so that each finds the caches as a call would leave them.
func (p *cpuProgram) measureSteps(ctx context.Context, steps []StepSummary, given *binding, o Options) error {
	work := make([]plan.Work, len(steps))
	err := p.runEach(ctx, given, o, func(i int, frame *run.Frame) error {
		step := &p.plan.Steps[i]
		work[i] = step.Work(frame.Buffers, p.plan.Buffers).Times(step.NeededShare(frame.Extents))
		return frame.Run(p.steps[i])
	})
	times := make([][]time.Duration, len(steps))
	start := time.Now()
	for runs := 0; err == nil && runs < mostMeasured; runs++ {
		if runs >= fewestMeasured && time.Since(start) >= measuredSpan {
			break
		}
		err = p.runEach(ctx, given, o, func(i int, frame *run.Frame) error {
			began := time.Since(start)
			err := frame.Run(p.steps[i])
			times[i] = append(times[i], time.Since(start)-began)
			return err
		})
	}
	if err != nil {
		return err
	}
	for i := range steps {
		slices.Sort(times[i])
		steps[i].Time = times[i][len(times[i])/2]
		steps[i].FLOPs = work[i].FLOPs
		steps[i].Bytes = work[i].InputBytes + work[i].OwnBytes
	}
	return p.compareWithLimits(ctx, steps, work, o)
}

// compareWithLimits gives each step its Share. Inputs and weights come from whichever cache holds all
// that the program reads, and what the steps pass on from the one that holds the step's part.
func (p *cpuProgram) compareWithLimits(ctx context.Context, steps []StepSummary, work []plan.Work, o Options) error {
	generator, ok := p.backend.(*native.Backend) // whose probes are generated code
	if !ok {
		return nil
	}
	frame := run.NewFrame(ctx, nil, o.Threads)
	defer frame.Close()
	limits, allInputs := generator.Limits(frame), 0.0
	for _, w := range work {
		allInputs += w.InputBytes
	}
	allInputs = min(allInputs, float64(p.plan.InputBytes())) // some are read more than once
	for i, w := range work {
		computing := limits.ComputeSeconds(&p.plan.Steps[i], w.Executed)
		moving := limits.ReadSeconds(w.InputBytes, allInputs) + limits.ReadSeconds(w.OwnBytes, w.OwnBytes)
		if steps[i].Time > 0 {
			steps[i].Share = max(computing, moving) / steps[i].Time.Seconds()
		}
	}
	return limits.Err()
}

// runEach has do run each step of one call, on copies of the inputs that the program overwrites.
func (p *cpuProgram) runEach(
	ctx context.Context, given *binding, o Options, do func(step int, frame *run.Frame) error,
) error {
	defer runtime.KeepAlive(p)
	arena, err := memory.Arena(p.plan.ArenaBytes)
	if err != nil {
		return fault.Blame(err, p.largest)
	}
	defer memory.RecycleArena(arena)
	b := &binding{inputs: given.inputs}
	defer func() { memory.ReleaseAll(b.results) }()
	if err := p.bind(b, arena); err != nil {
		return err
	}
	for _, reuse := range p.plan.Reused {
		copied, err := memory.New(len(b.buffers[reuse.Buffer]))
		if err != nil {
			return err
		}
		copy(copied.Bytes, b.buffers[reuse.Buffer])
		b.buffers[reuse.Buffer], b.results = copied.Bytes, append(b.results, copied)
	}
	frame := run.NewFrame(ctx, b.buffers, o.Threads)
	frame.Extents = given.extents
	defer frame.Close()
	for i := range p.steps {
		if err := do(i, frame); err != nil {
			return fault.Blame(err, p.plan.Steps[i].Fused[0].Source)
		}
	}
	return ctx.Err()
}
