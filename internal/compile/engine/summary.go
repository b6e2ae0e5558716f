package engine

import (
	"context"
	"slices"
	"time"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Summary describes a program for people.
type Summary struct {
	Backend    string
	ArenaBytes int
	Steps      []StepSummary
}

// StepSummary describes one step.
type StepSummary struct {
	Kind     string
	Method   string // the kernel that a product, a convolution, attention or a small loop got
	Portable bool
	Dims     []int
	Sources  []*fault.Source
	Reads    []int // the steps that wrote what it reads

	Inner []StepSummary // of the bodies of a branch or a loop
	Body  string        // for one of those, which it is in

	Measurement
}

// Measurement is what running a step shows.
type Measurement struct {
	Time         time.Duration
	FLOPs, Bytes float64
	Share        float64 // of the machine's limit; 0 if that is not known
}

func (p *cpuProgram) Summary() Summary {
	return Summary{Backend: p.backend.Name(), ArenaBytes: p.plan.ArenaBytes, Steps: p.appendSteps(nil, "")}
}

// bodyNames has a word for each body of a branch or a loop.
var bodyNames = map[ir.Op][]string{ir.Cond: {"true", "false"}, ir.While: {"test", "step"}, ir.Scan: {"step"}}

func (p *cpuProgram) appendSteps(steps []StepSummary, body string) []StepSummary {
	first := len(steps)
	for i, producers := range p.plan.Producers() {
		step := &p.plan.Steps[i]
		s := StepSummary{Kind: step.Kind(), Dims: step.Node.ResultTypes()[0].Dims, Sources: sourcesOf(step), Body: body}
		s.Method, s.Portable = step.Kernel(), step.OnPortable()
		for _, producer := range producers {
			s.Reads = append(s.Reads, first+producer)
		}
		for j, inner := range p.bodies[i] {
			if inner.generated {
				s.Method = "one generated loop"
			}
			s.Inner = inner.appendSteps(s.Inner, bodyNames[step.Node.Op][j])
		}
		if step.Twin && s.Method == "" {
			s.Method = "beside the loop before it, and timed with it"
		}
		steps = append(steps, s)
	}
	return steps
}

func sourcesOf(step *plan.Step) (sources []*fault.Source) {
	for _, n := range step.Fused {
		// A view that only sets the result's layout is not work of its own.
		layoutOnly := n.Op.Class() == ir.View && len(step.Fused) > 1
		if !layoutOnly {
			sources = appendSources(sources, n.Source)
		}
	}
	return sources
}

func appendSources(sources []*fault.Source, source *fault.Source) []*fault.Source {
	if source == nil || slices.Contains(sources, source) {
		return sources
	}
	for _, absorbed := range source.Absorbed {
		sources = appendSources(sources, absorbed)
	}
	return append(sources, source)
}

// Explain describes the program that evaluates roots, and with measured also times it.
func Explain(ctx context.Context, roots []*ir.Node, measured bool) (Summary, error) {
	if slices.ContainsFunc(roots, (*ir.Node).Traced) {
		return Summary{}, errTraced
	}
	s, err := ir.Capture(roots)
	if err != nil {
		return Summary{}, err
	}
	defer s.Close()
	if place := remotePlace(s); place.Remote() && measured {
		return Summary{}, errMeasuredOnDevice
	} else if place.Remote() {
		return Summary{Backend: place.String()}, nil
	}
	s.Outputs = slices.DeleteFunc(s.Outputs, func(position int) bool { return s.Entries[position].Buffer != nil })
	program, err := lazyProgram(ctx, s, Options{})
	if err != nil {
		return Summary{}, ownSource(s, err)
	}
	summary := program.Summary()
	if measured {
		if err := readInputs(ctx, s, false); err != nil {
			return Summary{}, err
		}
		if err := program.measureSteps(ctx, summary.Steps, &binding{inputs: appendLazyInputs(nil, s)}, Options{}); err != nil {
			return Summary{}, ownSource(s, err)
		}
	}
	resolveSources(summary.Steps, allSources(s))
	return summary, nil
}

// resolveSources replaces the ordinals of a shared plan by this caller's sources.
func resolveSources(steps []StepSummary, byOrdinal []*fault.Source) {
	for i := range steps {
		var own []*fault.Source
		for _, shared := range steps[i].Sources {
			if source := byOrdinal[shared.Ordinal]; source != nil && !slices.Contains(own, source) {
				own = append(own, source)
			}
		}
		steps[i].Sources = own
		resolveSources(steps[i].Inner, byOrdinal)
	}
}
