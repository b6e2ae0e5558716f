package selection

import (
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// Tasks that suit the caches may be too few for many threads, or just over a multiple of them. A model of the
// slowest thread then chooses smaller ones. No sum is divided, so the result keeps its bits.

// fewThreads are served well enough by the tasks that suit the caches.
const fewThreads = 2

// What it takes to bring in 32 bits of an operand, in eighths of a cycle.
const (
	fetchEighths     = 1 // from the shared cache, partly hidden behind the arithmetic
	packEighths      = 3
	transposeEighths = 5
)

// operandCost is for one of the two operands of a product.
type operandCost struct {
	unit    int // a task takes a multiple of so many of its rows or columns
	eighths int // for each of them
}

// taskModel is the cost of a product's tasks.
type taskModel struct {
	batches, threads int
	cycles           func(rows, columns int) int
	a, b             operandCost
	columnsFirst     bool // a thread's next task has the same columns, not the same rows
	repacks          bool // even what the last task had
}

// isCoarse reports whether a product's tasks could leave many threads idle.
func isCoarse(t *plan.MatmulTasks, batches int, m *machine.Description) bool {
	return m.Threads > fewThreads && t.Cycles >= machine.LeastSharedCycles && !t.Grouped() &&
		batches*t.Rows.Count*t.Columns.Count < 2*machine.TasksPerThread*m.Threads
}

// refine gives t the division, into tasks no larger than it has, that ends soonest.
func (m *taskModel) refine(t *plan.MatmulTasks) {
	allRows, allColumns := finerAxes(t.Rows, m.a.unit), finerAxes(t.Columns, m.b.unit)
	least := m.slowestThread(t.Rows, t.Columns)
	for _, rows := range allRows {
		for _, columns := range allColumns {
			if m.cycles(rows.Size, columns.Size) < machine.ShortestTask {
				break
			}
			if cycles := m.slowestThread(rows, columns); cycles < least {
				t.Rows, t.Columns, least = rows, columns, cycles
			}
		}
	}
}

// finerAxes returns an axis, and then its even divisions into ever shorter multiples of a unit.
func finerAxes(axis tiling.Axis, unit int) []tiling.Axis {
	axes := []tiling.Axis{axis}
	for axis.Size > unit {
		axis = tiling.Evenly(axis.Total, (axis.Size-1)/unit*unit, unit)
		axes = append(axes, axis)
	}
	return axes
}

// slowestThread adds a part of a task, since cores differ in speed and only whole tasks can be stolen.
func (m *taskModel) slowestThread(rows, columns tiling.Axis) int {
	const stragglerShare, cyclesToStart = 4, 200
	kept, fresh, neighbours := rows.Size*m.a.eighths/8, columns.Size*m.b.eighths/8, columns.Count
	if m.columnsFirst {
		kept, fresh, neighbours = fresh, kept, rows.Count
	}
	if m.repacks {
		neighbours = 1
	}
	task := m.cycles(rows.Size, columns.Size) + fresh + cyclesToStart
	tasks := tiling.CeilDiv(m.batches*rows.Count*columns.Count, m.threads)
	return tiling.Estimate(tasks, task) + tiling.Estimate(tiling.CeilDiv(tasks, neighbours), kept) + task/stragglerShare
}

// refineTasks is for a coarse GEMM.
func (c *gemmChooser) refineTasks() {
	// A wide strip hides the latency of a few rows' sums, but many threads wait for memory anyway.
	for c.Strip > c.Panel && c.batches*tiling.CeilDiv(c.columns, c.Strip) < fewThreads*c.machine.Threads {
		c.Strip = c.Strip / c.Panel / 2 * c.Panel
	}
	model := taskModel{
		batches: c.batches, threads: c.machine.Threads, cycles: c.cycles,
		a: operandCost{vm.ColumnsPerLoad, c.Depth * fetchEighths}, b: operandCost{c.Strip, c.Depth * fetchEighths},
		columnsFirst: c.PacksBPerTask(), repacks: c.Depths.Count > 1,
	}
	switch {
	case c.packsA() && c.TransposesA():
		model.a = operandCost{vm.ColumnsPerLoad, c.Depth * transposeEighths}
	case c.packsA():
		model.a = operandCost{vm.ColumnsPerLoad, c.Depth * packEighths}
	case c.rowRun < c.Rows.Size:
		model.a.unit = c.rowRun
	}
	if c.PacksBPerTask() {
		model.b.eighths = c.Depth * packEighths
		if c.B.Strides[c.ColumnAxis()] != 1 {
			model.b.eighths = c.Depth * transposeEighths
		}
	}
	model.refine(&c.MatmulTasks)
}

// refineQuantizedTasks is for a coarse quantised GEMM, whose tasks take a multiple of unit columns.
func refineQuantizedTasks(q *plan.QuantizedGEMM, m *machine.Description, batches, unit int) {
	const roundEighths = 5 // to round one element of A
	panel := q.B.Packing.Panel
	model := taskModel{
		batches: batches, threads: m.Threads,
		cycles: func(rows, columns int) int {
			return tiling.CeilDiv(columns, panel) * quantizedCycles(&q.Matmul, m, rows)
		},
		a: operandCost{q.TileRows, q.Depth * roundEighths}, b: operandCost{unit, q.Depth / 4 * fetchEighths},
	}
	model.refine(&q.MatmulTasks)
}
