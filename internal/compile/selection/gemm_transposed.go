package selection

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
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

// staysInRow reports whether all of B's axes but its depth move within the first row of a matrix.
func staysInRow(b *plan.Operand, length int) bool {
	least, most := b.Offset, b.Offset
	for axis, size := range b.Dims[:len(b.Dims)-1] {
		least += min(b.Strides[axis], 0) * (size - 1)
		most += max(b.Strides[axis], 0) * (size - 1)
	}
	return least >= 0 && most < length
}
