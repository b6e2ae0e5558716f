package selection

import (
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A grouped product is planned as a batch with a matrix for each group, as if the rows chose evenly.
// Its Rows then count all the rows of all the batch axes, and their Size only bounds a task.

// batchesAndRows returns how many matrices a product multiplies by, and how many rows each is expected to have.
func batchesAndRows(p *plan.Matmul) (batches, rows int) {
	batches, rows = ir.Product(p.BatchDims()), ir.Product(p.RowDims())
	if !p.Grouped() {
		return batches, rows
	}
	groups := p.Groups()
	return groups, tiling.CeilDiv(batches*rows, groups)
}

// groupedRows lets a task take so many of a group's rows.
func groupedRows(p *plan.Matmul, most int) tiling.Axis {
	return tiling.BySize(ir.Product(p.BatchDims())*ir.Product(p.RowDims()), most)
}

// groupedColumns gives a task enough columns to pay for gathering its rows and scattering their results.
func groupedColumns(columns tiling.Axis, unit int) tiling.Axis {
	return tiling.Evenly(columns.Total, max(columns.Size, fewestColumnsForPackedA), unit)
}

// widenForGroups keeps a group that is larger than expected in one task, so that its matrix is read once.
func (c *gemmChooser) widenForGroups() {
	c.Rows = groupedRows(&c.Matmul, min(max(2*c.Rows.Size, c.fitting()), mostTaskRows))
	c.Columns = groupedColumns(c.Columns, c.Strip)
}
