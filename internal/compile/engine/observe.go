package engine

import (
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"
)

// Counters are totals since the process began.
type Counters struct {
	Runs, Reruns, Compilations int64
	CompileTime                time.Duration
}

// runCounter has a cache line to itself. Each binding keeps to one, so that threads seldom share it.
type runCounter struct {
	first, again atomic.Int64
	_            [112]byte
}

var (
	runCounters                  [64]runCounter
	lastRunCounter               atomic.Uint32
	compilations, compilingNanos atomic.Int64
)

func nextRunCounter() *runCounter {
	return &runCounters[lastRunCounter.Add(1)%uint32(len(runCounters))]
}

func (c *runCounter) count(p *cpuProgram) {
	if p.hasRun.Load() || p.hasRun.Swap(true) {
		c.again.Add(1)
	} else {
		c.first.Add(1)
	}
}

// ReadCounters adds the counters up.
func ReadCounters() Counters {
	c := Counters{Compilations: compilations.Load(), CompileTime: time.Duration(compilingNanos.Load())}
	for i := range runCounters {
		again := runCounters[i].again.Load()
		c.Runs += runCounters[i].first.Load() + again
		c.Reruns += again
	}
	return c
}

type compilingKey struct{}

// Compiling counts and times a compilation until done is called. Those that
// are begun with the context it returns, to fold constants, are part of it.
func Compiling(ctx context.Context) (_ context.Context, done func()) {
	if ctx.Value(compilingKey{}) != nil {
		return ctx, func() {}
	}
	start := time.Now()
	return context.WithValue(ctx, compilingKey{}, true), func() {
		compilations.Add(1)
		compilingNanos.Add(int64(time.Since(start)))
	}
}

// stepLabels names each step for the profiler, beside the labels of the last caller that had any.
type stepLabels struct {
	callers []string
	steps   []context.Context
}

func (p *cpuProgram) labelsUnder(callers []string) []context.Context {
	if callers == nil {
		return nil
	}
	if known := p.labels.Load(); known != nil && slices.Equal(known.callers, callers) {
		return known.steps
	}
	base := pprof.WithLabels(context.Background(), pprof.Labels(callers...))
	steps := make([]context.Context, len(p.plan.Steps))
	for i := range steps {
		step := &p.plan.Steps[i]
		pairs := []string{"tenon_kernel", step.Kind(), "tenon_shape", fmt.Sprint(step.Node.ResultTypes()[0].Dims)}
		// A lazy plan serves many callers, and has no lines.
		if source := step.Fused[0].Source; source != nil && source.Line != 0 {
			pairs = append(pairs, "tenon_line", source.Line.String())
		}
		steps[i] = pprof.WithLabels(base, pprof.Labels(pairs...))
	}
	p.labels.Store(&stepLabels{callers, steps})
	return steps
}
