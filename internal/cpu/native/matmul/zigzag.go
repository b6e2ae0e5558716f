package matmul

import (
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// zigzags reports whether a product waits for constant weights that are about as large as a core's own cache,
// as a recurrent layer's does at a batch of one.
func (m *gemm) zigzags(g *gen.Generator, strip int) bool {
	bytes := m.PackedBytes(m.panel)
	return m.B.Packing.When == plan.PackedOnce && m.constant != nil && strip > m.panel && !m.tile.Across &&
		len(m.batches) == 0 && !m.grouped && bytes >= g.Machine.L2Cache/4 && bytes <= 2*g.Machine.L2Cache
}

// zigzag returns the step that reads the weights from the end on every other run.
// It then starts on those that the cache still holds, where one order would evict each just before its turn.
func (m *gemm) zigzag(g *gen.Generator) run.Step {
	backwards := func(w gen.Workspace, b part) {
		if count := b.division.count(); count > 1 && w.Frame.Threads() == 1 {
			matrix := b.matrix
			b = b.division.partOf(count - 1 - b.task)
			b.matrix = matrix
		}
		b.backwards = true
		m.run(w, b)
	}
	steps := [2]run.Step{m.step(g, nil, m.run), m.step(g, nil, backwards)}
	var runs atomic.Uint32
	return func(f *run.Frame) error { return steps[runs.Add(1)%2](f) }
}
