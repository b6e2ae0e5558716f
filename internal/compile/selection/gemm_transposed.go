package selection

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// leastSharedWeights is the size from which a second packed copy costs more than transposing the first in each run.
const leastSharedWeights = 1 << 16

// shareTransposes has each product by the transpose of a packed constant read that packed form, in place of its own.
// So a gradient through frozen weights takes no memory for them.
func shareTransposes(p *plan.Plan, m *machine.Description) {
	type matrix struct{ buffer, rows, length int }
	var products []*plan.Step
	packed := map[matrix]bool{}
	for i := range p.Steps {
		g, ok := p.Steps[i].Algorithm.(*plan.GEMM)
		if !ok || g.B.Packing.When != plan.PackedOnce || g.B.Packing.Word != 0 || g.B.Blocks != 0 || len(g.B.Indirect) > 0 {
			continue
		}
		products = append(products, &p.Steps[i])
		batches, _ := g.PackedBatches()
		if g.B.Offset == 0 && g.B.LastStride() == 1 && g.B.Strides[g.ColumnAxis()] == g.Depth && ir.Product(batches) == 1 {
			packed[matrix{g.B.Buffer, g.ColumnCount(), g.Depth}] = true
		}
	}
	for _, s := range products {
		product := *s.Product.(*plan.Matmul)
		length := product.B.LastStride()
		_, rows := batchesAndRows(&product)
		// A few rows would spend longer on transposing than on multiplying.
		pays := rows > 2*m.GEMM.Rows && product.Depth*length >= leastSharedWeights
		if pays && packed[matrix{product.B.Buffer, product.Depth, length}] && staysInRow(&product.B, length) {
			product.B.RowLength = length
			s.Algorithm = chooseGEMM(&product, m, true)
		}
	}
}

const (
	// mostTransposingRows share one transposed tile of B.
	mostTransposingRows = 384
	// Tasks that transpose are equal and few, since each reads all of its rows of A.
	transposingTasksPerThread = 2
	// Rows that lie a multiple of aliasingBytes apart compete for a few of a cache's sets.
	aliasingBytes = 8 << 10
)

func (c *gemmChooser) rowsOfAAlias() bool {
	return c.rows > c.rowUnit && c.A.Strides[c.ColumnAxis()-1]*c.A.DType.Size()%aliasingBytes == 0
}

// tasksThatTranspose makes tasks as large as the cache and the threads allow, and the same number for each thread.
func (c *gemmChooser) tasksThatTranspose() {
	c.Rows = tiling.Evenly(c.rows, mostTransposingRows, c.rowUnit)
	others, threads := c.batches*c.Rows.Count, c.machine.Threads
	count := max(tiling.CeilDiv(c.columns, c.fitting()), tiling.CeilDiv(transposingTasksPerThread*threads, others))
	count = tiling.CeilDiv(tiling.RoundUp(count*others, threads), others)
	width := max(tiling.CeilDiv(c.columns, count), fewestPanels*c.Panel)
	c.Columns = tiling.BySize(c.columns, tiling.RoundUp(width, c.Strip))
}

// staysInRow reports whether all of B's axes but its depth move within the first row of a matrix.
func staysInRow(b *plan.Operand, length int) bool {
	least, most := b.Offset, b.Offset
	for axis, size := range b.Dims[:len(b.Dims)-1] {
		least += min(b.Strides[axis], 0) * (size - 1)
		most += max(b.Strides[axis], 0) * (size - 1)
	}
	return least >= 0 && most < length
}
