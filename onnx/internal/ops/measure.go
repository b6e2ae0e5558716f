package ops

import (
	"context"

	"github.com/tenon-ml/tenon"
)

// measurement joins the timed kernels of a run's stages.
type measurement struct {
	tenon.Explanation
	seen map[[2]int]bool // a loop's body comes round many times
}

// Measure is Run for the times of the kernels.
func (p *Program) Measure(ctx context.Context, inputs []Input) (tenon.Explanation, error) {
	m := &measurement{seen: map[[2]int]bool{}}
	if _, err := p.outputs(&evaluation{mode: running, program: p, ctx: ctx, measured: m}, inputs); err != nil {
		return tenon.Explanation{}, err
	}
	return m.Explanation, nil
}

func (m *measurement) add(ctx context.Context, p *Program, in stageInput) {
	if m.seen[[2]int{in.Graph, in.First}] {
		return
	}
	m.seen[[2]int{in.Graph, in.First}] = true
	stage := must(must(p.stage.Explain(ctx, in)).Measure(ctx))
	for _, k := range stage.Kernels {
		for i := range k.Reads {
			k.Reads[i] += len(m.Kernels)
		}
	}
	m.Backend = stage.Backend
	m.Guards = append(m.Guards, stage.Guards...)
	m.Kernels = append(m.Kernels, stage.Kernels...)
	m.ArenaBytes = max(m.ArenaBytes, stage.ArenaBytes)
}
