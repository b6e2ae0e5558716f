package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// mostByteDepth bounds the time of a call of the kernel, which takes the whole depth.
const mostByteDepth = 1 << 15

// multipliesBytePairs reports whether a product with a constant B can be a ByteGEMM, and has no better instruction.
func multipliesBytePairs(p *plan.Matmul, m *machine.Description) bool {
	switch {
	case !m.DotProducts.Has(vm.U8I8Pairs) || m.MultipliesBytes():
		return false
	case p.DType != dtype.I32 || p.A.DType != dtype.U8 || p.B.DType != dtype.I8:
		return false
	case p.Depth < m.Bytes.Depth || p.Depth > mostByteDepth || p.NeededDepth != 0:
		return false
	}
	matrices, _ := p.PackedBatches()
	readsAInPlace := p.A.LastStride() == 1 && p.SegmentDepth() == p.Depth && p.EvenRows(&p.A.Access)
	return readsAInPlace && ir.Product(matrices) == 1 && len(p.B.Indirect) == 0
}

// chooseByteGEMM divides the work as its fallback does.
func chooseByteGEMM(p *plan.Matmul, m *machine.Description) *plan.ByteGEMM {
	fallback := chooseGEMM(p, m, true)
	g := &plan.ByteGEMM{MatmulTasks: fallback.MatmulTasks, Fallback: fallback}
	g.Matmul = *p
	g.B.Packing = plan.Packing{When: plan.PackedOnce, Panel: m.Bytes.Vectors * m.Lanes(p.DType), Word: dtype.I8}
	g.TileRows = m.Bytes.Rows
	if g.Rows.Count > 1 { // the excess of large weights takes half a tile of rows at a time
		g.Rows = tiling.BySize(g.Rows.Total, tiling.RoundUp(tiling.CeilDiv(g.Rows.Total, g.Rows.Count), g.TileRows/2))
	}
	return g
}
