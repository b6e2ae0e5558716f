package selection_test

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/codegen/amd64"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestProductsDivideEvenlyAmongManyThreads(t *testing.T) {
	for _, threads := range []int{6, 16, 64} {
		m := native.Describe(amd64.AVX2)
		m.Threads = threads
		for _, n := range []*ir.Node{
			linear(128, 1536, 384), linear(49, 2048, 512), product(128, 1024, 512), convolution(14, 1, 512, 3, 2),
			quantizedLinear(40, 1024, 1024),
		} {
			p := planFor(t, m, n)
			var tasks *plan.MatmulTasks
			switch a := p.Steps[len(p.Steps)-1].Algorithm.(type) {
			case *plan.GEMM:
				tasks = &a.MatmulTasks
			case *plan.ImplicitGEMM:
				tasks = &a.MatmulTasks
			case *plan.QuantizedGEMM:
				tasks = &a.MatmulTasks
			}
			rows, columns := tasks.Rows, tasks.Columns
			most := tiling.CeilDiv(rows.Count*columns.Count, threads) * rows.Size * columns.Size
			if even := rows.Total * columns.Total / threads; most > even*5/4 {
				t.Errorf("%v on %d threads: one has %d results, and an even share is %d", n.Dims, threads, most, even)
			}
		}
	}
}
