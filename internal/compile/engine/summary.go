package engine

import (
	"context"
	"slices"
	"time"

	"github.com/tenon-ml/tenon/internal/base/fault"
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
	Kind    string
	Dims    []int
	Sources []*fault.Source
	Reads   []int // the steps that wrote what it reads

	Measurement
}

// Measurement is what running a step shows.
type Measurement struct {
	Time         time.Duration
	FLOPs, Bytes float64
	Share        float64 // of the machine's limit; 0 if that is not known
}

// Summary describes the program.
func (p *Program) Summary() Summary {
	if p.remote != nil {
		return Summary{Backend: p.remote.place.String()}
	}
	summary, reads := Summary{Backend: p.backend.Name, ArenaBytes: p.plan.ArenaBytes}, p.plan.Producers()
	for i, step := range p.plan.Steps {
		var sources []*fault.Source
		for _, n := range step.Fused {
			// A view that only sets the result's layout is not work of its own.
			layoutOnly := n.Op.Class() == ir.View && len(step.Fused) > 1
			if !layoutOnly {
				sources = appendSources(sources, n.Source)
			}
		}
		summary.Steps = append(summary.Steps, StepSummary{Kind: step.Kind(), Dims: step.Node.ResultTypes()[0].Dims, Sources: sources, Reads: reads[i]})
	}
	return summary
}

func appendSources(sources []*fault.Source, source *fault.Source) []*fault.Source {
	if slices.Contains(sources, source) {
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
		if err := program.measureSteps(ctx, summary.Steps, appendLazyInputs(nil, s), Options{}); err != nil {
			return Summary{}, ownSource(s, err)
		}
	}
	sources := allSources(s)
	for i := range summary.Steps {
		var own []*fault.Source
		for _, source := range summary.Steps[i].Sources {
			if source := sources[source.Ordinal]; !slices.Contains(own, source) {
				own = append(own, source)
			}
		}
		summary.Steps[i].Sources = own
	}
	return summary, nil
}
