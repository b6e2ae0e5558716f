package selection

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// The least that a task of a GEMM takes, so that what it pays once is spread over enough work.
const (
	fewestPanels                = 2   // of a B that is ready: the second is fetched during the first
	fewestColumnsForPackedA     = 128 // when each task packs A again
	fewestColumnsForTransposedA = 256 // and transposes it too
	fewestPanelsPacked          = 4   // when tasks pack B and are split further
	fewestRowUnitsForPackedB    = 4   // that use a B which the task may have to pack
)

// Unless a product has more than so many columns for each row, A is worth as much to keep in one core's cache as B.
const wideAspect = 4

// operandCacheBytes returns how much of one operand a task keeps in the second-level cache.
func operandCacheBytes(m *machine.Description) int { return m.L2Cache / 4 }

// chooseTasks divides the rows and the columns.
func (c *gemmChooser) chooseTasks() {
	switch {
	case c.keepsWeightsCached():
		c.oneTaskPerThread()
		return
	case c.PacksBPerTask():
		c.tasksThatPackB()
	case c.Across:
		c.tasksAcross()
	default:
		c.tasksDown()
	}
	switch {
	case isCoarse(&c.MatmulTasks, c.batches, c.machine):
		c.refineTasks()
	case c.PacksBPerTask() && c.taskCount() >= c.machine.Threads:
		// More ranges of rows would only pack B more often.
	default:
		c.balanceRows()
	}
}

func (c *gemmChooser) taskCount() int { return c.batches * c.Rows.Count * c.Columns.Count }

func (c *gemmChooser) cyclesPerTask() int { return c.machine.CyclesPerTask(c.Cycles) }

// fitting returns how many rows of A, or columns of B, stay in the cache.
func (c *gemmChooser) fitting() int {
	return operandCacheBytes(c.machine) / (c.Depths.Size * c.DType.Size())
}

// rowsPerTask returns how many rows make a task of the right length with the chosen columns.
func (c *gemmChooser) rowsPerTask() int {
	perRow := c.cycles(c.rowUnit, c.Columns.Size)/c.rowUnit + 1
	return c.cyclesPerTask() / perRow
}

// tasksAcross keeps a task's columns of B in the cache, while its rows pass through.
func (c *gemmChooser) tasksAcross() {
	c.Columns = tiling.Evenly(c.columns, c.fitting(), c.Strip)
	c.Rows = tiling.Evenly(c.rows, min(c.rowsPerTask(), c.fitting(), mostTaskRows), c.rowUnit)
}

// tasksDown keeps a task's rows of A in the cache, while its strips of B pass through.
func (c *gemmChooser) tasksDown() {
	c.Rows = tiling.Evenly(c.rows, min(c.fitting(), mostTaskRows), c.rowUnit)
	if !c.packsA() && c.rowRun < c.Rows.Size {
		c.Rows = tiling.Evenly(c.rows, c.Rows.Size, c.rowRun)
	}
	columns := max(c.cyclesPerTask()/c.cycles(c.Rows.Size, c.Panel), fewestPanels) * c.Panel
	repacksA := c.packsA() && c.Depths.Count > 1
	switch {
	case repacksA && c.TransposesA():
		columns = max(columns, fewestColumnsForTransposedA)
	case repacksA:
		columns = max(columns, fewestColumnsForPackedA)
	}
	c.Columns = tiling.Evenly(c.columns, columns, c.Strip)
}

// tasksThatPackB gives a task as many columns as fit in the cache, or fewer if that alone makes enough tasks.
func (c *gemmChooser) tasksThatPackB() {
	c.Columns = tiling.Evenly(c.columns, c.fitting(), c.Strip)
	wantedRanges := c.Cycles / c.cyclesPerTask() / tiling.CeilDiv(c.rows, mostTaskRows) / c.batches
	if wantedRanges > c.Columns.Count && !c.packsA() && !c.Across {
		c.Columns = tiling.Evenly(c.columns, max(c.columns/wantedRanges, fewestPanelsPacked*c.Panel), c.Strip)
	}
	rows := max(c.rowsPerTask(), fewestRowUnitsForPackedB*c.rowUnit)
	if c.Depths.Count > 1 {
		rows = mostTaskRows // since each task packs B again
	}
	c.Rows = tiling.Evenly(c.rows, min(rows, mostTaskRows), c.rowUnit)
}

// balanceRows gives the threads equal parts of a product that has few tasks, or a range of rows for each thread.
// Unless B is the larger, they are parts of the rows, which the steps before and after divide alike.
func (c *gemmChooser) balanceRows() {
	threads := c.machine.Threads
	isSerial := c.Cycles < machine.LeastSharedCycles
	isEven := c.taskCount() >= machine.TasksPerThread*threads || c.batches*c.Rows.Count%threads == 0
	if c.batches == 1 && threads > 1 && c.Rows.Count >= threads {
		isEven = false // the ranges may be odd in number, or the last one short
	}
	sharesColumns := c.columns > wideAspect*c.rows && c.Columns.Count >= threads
	count := tiling.RoundUp(c.Rows.Count, threads)
	if isSerial || isEven || sharesColumns || c.rows/count < c.rowUnit {
		return
	}
	unit := c.TileRows
	if c.packsA() {
		unit = c.rowUnit
	} else if c.rowRun < c.Rows.Size {
		unit = c.rowRun
	}
	c.Rows = tiling.BySize(c.rows, tiling.RoundUp(tiling.CeilDiv(c.rows, count), unit))
}
