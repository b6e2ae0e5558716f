package selection

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// keepsWeightsCached reports whether a few rows meet constant weights that fit in the threads' own caches,
// as at each step of a recurrent layer.
func (c *gemmChooser) keepsWeightsCached() bool {
	return c.batches == 1 && c.rows <= c.rowUnit && c.B.Packing.When == plan.PackedOnce && !c.Grouped() &&
		!c.PacksBPerTask() && c.PackedBytes(c.Panel) <= c.machine.L2Cache
}

// oneTaskPerThread leaves nothing to steal, so each thread reads the same weights at every step.
func (c *gemmChooser) oneTaskPerThread() {
	tasks := 1
	if c.Cycles >= machine.LeastSharedCycles {
		tasks = min(c.Cycles/machine.ShortestTask, c.machine.Threads)
	}
	c.Rows = tiling.BySize(c.rows, c.rows)
	c.Columns = tiling.Evenly(c.columns, tiling.CeilDiv(c.columns, tasks), c.Strip)
}
