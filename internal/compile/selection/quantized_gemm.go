package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// mostQuantizedRows bounds the rows that a task rounds before it multiplies any.
const mostQuantizedRows = 64

// chooseQuantizedGEMM has each task take its rounded rows through the whole depth.
func chooseQuantizedGEMM(p *plan.Matmul, m *machine.Description, constantB bool) *plan.QuantizedGEMM {
	q := &plan.QuantizedGEMM{MatmulTasks: plan.MatmulTasks{Matmul: *p, TileRows: m.Quantized.Rows, StagesC: stagesC(p)}}
	q.B.Packing = quantizedPacking(m, constantB)
	batches, rows := batchesAndRows(p)
	panel := q.B.Packing.Panel
	panels := tiling.CeilDiv(p.ColumnCount(), panel)
	q.Cycles = tiling.Estimate(batches, panels, quantizedCycles(p, m, rows))

	fitting := operandCacheBytes(m) / (quantizedGroups(p) * m.Quantized.GroupBytes[p.B.Blocks])
	q.Rows = tiling.Evenly(rows, min(fitting, mostQuantizedRows), q.TileRows)
	unit := panel
	if rows == 1 || p.Grouped() {
		unit *= m.Quantized.Streams
	}
	panelsPerTask := m.CyclesPerTask(q.Cycles) / quantizedCycles(p, m, q.Rows.Size)
	q.Columns = tiling.Evenly(p.ColumnCount(), panelsPerTask*panel, unit)
	if isCoarse(&q.MatmulTasks, batches, m) {
		refineQuantizedTasks(q, m, batches, unit)
	}
	if p.Grouped() {
		q.Rows = groupedRows(p, max(min(fitting, 2*mostQuantizedRows), q.TileRows))
		q.Columns = groupedColumns(q.Columns, unit)
	}
	return q
}

func quantizedPacking(m *machine.Description, constantB bool) plan.Packing {
	return plan.Packing{When: wholePackTime(constantB), Panel: m.Quantized.Vectors * m.Lanes(dtype.F32)}
}

// quantizedGroups returns the groups in a row, which zeros fill up to whole blocks.
func quantizedGroups(p *plan.Matmul) int {
	layout := p.B.Blocks.Layout()
	return layout.Count(p.Depth) * layout.Length / quant.GroupLength
}

// quantizedCycles is for so many rows by one panel: the arithmetic, or the wait for the weights if that is longer.
func quantizedCycles(p *plan.Matmul, m *machine.Description, rows int) int {
	const cyclesPerGroup = 20
	panelBytes := p.B.Blocks.Layout().Count(p.Depth) * m.Quantized.BlockBytes[p.B.Blocks]
	return max(tiling.Estimate(rows, quantizedGroups(p), cyclesPerGroup), panelBytes/machine.BytesPerCycle)
}
