package attention

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// needed is the batch entries and queries that one run computes. The others are padding, and hold anything.
type needed struct {
	batches []int
	strides []int // that number an entry among all of them; nil if none is left out
	queries int
}

// entry returns the number, among all the batch entries, of one that is needed.
func (n *needed) entry(number int) int {
	if n.strides == nil {
		return number
	}
	return plan.OffsetOf(number, n.batches, n.strides)
}

// forNeeded returns the step that over gives for what each run needs.
func (a *attention) forNeeded(over func(n *needed) run.Step) run.Step {
	row := len(a.Batches)
	return gen.Needed(append(lists.Clone(a.Batches), a.Queries), a.Call.Needed, func(dims []int) run.Step {
		n := &needed{batches: dims[:row], queries: dims[row]}
		if !slices.Equal(n.batches, a.Batches) {
			n.strides = ir.Strides(a.Batches)
		}
		return over(n)
	})
}

// cyclesFor returns the needed part of the cycles that the whole step takes.
func (a *attention) cyclesFor(n *needed, whole int) int {
	entries := float64(ir.Product(n.batches)) / float64(ir.Product(a.Batches))
	return int(float64(whole) * entries * float64(n.queries) / float64(a.Queries))
}

// cutsQueries reports whether a run may need only some of the queries.
func (a *attention) cutsQueries() bool {
	return a.Call.Needed != nil && a.Call.Needed[len(a.Batches)] != 0
}

// widthOf returns how many queries the kernels take for count from first on: whole vectors, as far as there are any.
func (a *attention) widthOf(first, count int) int {
	return min(tiling.RoundUp(count, a.lanes), a.Queries-first)
}

// byWidth prepares kernels for each result that widthOf may have.
func byWidth[K any](a *attention, prepare func(width int) *K) []*K {
	kernels := make([]*K, a.panel+1)
	for width := 1; width <= min(a.panel, a.Queries); width++ {
		if width == a.panel || width == a.Queries%a.panel || a.cutsQueries() && width%a.lanes == 0 {
			kernels[width] = prepare(width)
		}
	}
	return kernels
}
