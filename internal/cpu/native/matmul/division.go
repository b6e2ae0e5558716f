package matmul

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// division is how a run divides a product among tasks. It leaves out the padding that the run does not need.
type division struct {
	batches, rowDims []int
	batchStrides     []int // that number a batch entry among all of them; nil if none is left out
	rows, columns    tiling.Axis
	cycles           int
	columnsFirst     bool
}

// cuts reports whether a run may need only a part of some axis from first to last.
func (t *tasks) cuts(first, last int) bool {
	needed := t.Epilogue.Needed
	return needed != nil && slices.Max(needed[first:last+1]) != 0
}

func (t *tasks) cutsRows() bool { return t.cuts(len(t.batches), t.rowAxis) }

// divide returns the division of so much of the epilogue's axes. No part is larger than those of the whole.
func (t *tasks) divide(dims []int, threads int) *division {
	d := &division{
		batches: dims[:len(t.batches)], rowDims: dims[len(t.batches):t.columnAxis],
		rows: t.Rows, columns: t.Columns, columnsFirst: t.columnsFirst,
	}
	if !slices.Equal(d.batches, t.batches) {
		d.batchStrides = ir.Strides(t.batches)
	}
	if columns := tiling.RoundUp(dims[t.columnAxis], t.columnUnit); columns < t.Columns.Total {
		size := tiling.Evenly(columns, t.Columns.Size, t.columnUnit).Size
		d.columns = tiling.BySize(columns, min(size, t.Columns.Size))
	}
	if rows := ir.Product(d.rowDims); rows < t.Rows.Total {
		count := tiling.CeilDiv(rows, t.Rows.Size)
		if t.Rows.Count >= threads && len(t.batches) == 0 {
			count = tiling.RoundUp(count, threads) // as the steps before and after divide their rows
		}
		d.rows = tiling.BySize(rows, min(tiling.RoundUp(tiling.CeilDiv(rows, count), t.rowUnit), t.Rows.Size))
	}
	share := 1.0
	for axis, size := range dims {
		share *= float64(size) / float64(t.Epilogue.Dims[axis])
	}
	d.cycles = int(share * float64(t.Cycles))
	return d
}

func (d *division) count() int { return ir.Product(d.batches) * d.rows.Count * d.columns.Count }

// part is one task's part of the result.
type part struct {
	batch, row, rows, column, columns int
	rowDims                           []int // along which row counts
	shared                            int   // equal for tasks that can use the same packed operand
	matrix                            int   // of a B that is packed whole

	backwards bool // its strips go from the last to the first

	division *division
	task     int

	// A grouped product has these in place of batch and row.
	order []int // the rows, numbered along the batch axes too
	start int   // of its matrix, in B's buffer
}

// partOf puts the tasks that pack the same operand next to each other.
func (d *division) partOf(task int) (b part) {
	b.rowDims, b.division, b.task = d.rowDims, d, task
	if task == 0 { // often the only one, and then the divisions would show
		b.rows, b.columns = min(d.rows.Size, d.rows.Total), min(d.columns.Size, d.columns.Total)
		return b
	}
	var down, across int
	if d.columnsFirst {
		b.shared = task / d.rows.Count
		down, across = task%d.rows.Count, b.shared%d.columns.Count
	} else {
		b.shared = task / d.columns.Count
		down, across = b.shared%d.rows.Count, task%d.columns.Count
	}
	b.batch = task / (d.rows.Count * d.columns.Count)
	if d.batchStrides != nil {
		b.batch = plan.OffsetOf(b.batch, d.batches, d.batchStrides)
	}
	b.row, b.rows = d.rows.At(down)
	b.column, b.columns = d.columns.At(across)
	return b
}
