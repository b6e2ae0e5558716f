package engine

import (
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// joinTwinLoops has the second of each pair of twin loops run both.
func (p *cpuProgram) joinTwinLoops() {
	for i := range p.steps {
		if !p.plan.Steps[i].Twin {
			continue
		}
		first, source := p.steps[i-1], p.plan.Steps[i-1].Node.Source
		blamed := func(f *run.Frame) error { return fault.Blame(f.Run(first), source) }
		p.steps[i] = run.SideBySide(blamed, p.steps[i])
		p.steps[i-1] = func(*run.Frame) error { return nil }
	}
}
