package attention

import (
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
)

// prefetches is what a task will touch next. Each of a tile's products fetches one range while it computes.
type prefetches struct {
	starts       [3]uint64
	bytes        [3]int
	count, given int
}

func (p *prefetches) giveTo(args *gen.MicrokernelArgs) {
	if p.given < p.count {
		args.Ahead, args.AheadBytes = p.starts[p.given], p.bytes[p.given]
		p.given++
	}
}

// aheadOf lists a tile's values and the next one's keys. After the last tile come the results of the task,
// which has so many queries from its first panel on, and the queries of the next task.
func (a *attention) aheadOf(w *gen.Workspace, first *queryPanel, queries int, tile, next keySpan) (p prefetches) {
	if a.Pages != nil {
		return p
	}
	add := func(o *plan.Access, width, from, count int) {
		strides := o.Strides[len(a.Batches):]
		if count > 0 && strides[0] == width && strides[1] == 1 {
			p.starts[p.count], p.bytes[p.count] = a.at(w, o, first.batch, from, 0), count*width*o.DType.Size()
			p.count++
		}
	}
	add(&a.V.Access, a.Values, tile.from, tile.count())
	if next.count() > 0 {
		add(&a.K.Access, a.Features, next.from, next.count())
		return p
	}
	add(&a.Call.Out, a.Values, first.first, queries)
	before := min(first.first, plan.MostPanelsPerTask*a.panel)
	add(&a.Q.Access, a.Features, first.first-before, before)
	return p
}
