package matmul

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

const (
	// mostDepth bounds how many products a sum adds one after another, and so its error.
	mostDepth = 1024
	// cacheShare is the bytes of one operand that a task keeps in the second-level cache.
	cacheShare = 256 << 10
	// rowUnit keeps the tiles of all but the last block full, and suits transposing loads.
	rowUnit = 2 * kernel.TileRows
	// stagedDepth is how much depth of A is transposed at once, so that its lines stay in the cache until they are used up.
	stagedDepth = 64
	// Past mostRows a matmul has several blocks of rows, and it may pay to pack B once for all, up to mostSharedBytes.
	mostRows        = 256
	mostSharedBytes = 64 << 20
)

// placement says where the kernels read B.
type placement uint8

const (
	inPlace        placement = iota
	packedOnce               // a constant
	packedByCall             // into memory that the workers share
	packedByTask             // a block at a time, into a worker's own
	expandedByTask           // likewise, from quantised weights
)

func (m *gemm) packsByTask() bool {
	return m.placement == packedByTask || m.placement == expandedByTask
}

func (m *gemm) choosePlacement(known *gen.Constants, stagesA bool) placement {
	rows, columns := ir.Product(m.rowDims), m.Epilogue.Dims[m.columnAxis]
	contiguous, isOnePanel := m.B.Strides[m.columnAxis] == 1 || columns == 1, columns <= m.panel && m.BDepth == columns
	switch {
	case m.B.Blocks != 0:
		return expandedByTask
	case known.Buffers[m.B.Buffer] != nil && len(m.B.Indirect) == 0:
		return packedOnce
	case contiguous && m.Words.B == 0 && (rows <= 2*kernel.TileRows || isOnePanel):
		return inPlace
	case rows > mostRows && (stagesA || m.Depth > mostDepth) && packedBytes(m.Matmul, m.panel) <= mostSharedBytes:
		return packedByCall
	}
	return packedByTask
}

// chooseBlocks sizes the tasks, and returns the cycles that they take in all. Only
// the blocks of the depth change how the result rounds, so they depend on the shape alone.
func (m *gemm) chooseBlocks(g *gen.Generator, packsB, stagesA bool) (cycles int) {
	rows, columns, size := ir.Product(m.rowDims), m.Epilogue.Dims[m.columnAxis], m.DType.Size()
	// A tile does a panel's width of multiplications in each cycle or two, and few rows wait for memory.
	perTile := 16
	if m.tile.Across {
		perTile = 8
	}
	cyclesOf := func(rows, columns int) int {
		return tiling.Estimate(max(rows, 4), tiling.CeilDiv(columns, m.panel), m.Depth+perTile)
	}
	cycles = tiling.Estimate(ir.Product(m.batches), cyclesOf(rows, columns))
	perTask := g.Machine.CyclesPerTask(cycles)
	rowsPerTask := func(columns int) int { return perTask / (cyclesOf(rowUnit, columns)/rowUnit + 1) }

	switch segment := m.segment(); {
	case m.B.Blocks != 0:
		m.depths = tiling.Evenly(m.Depth, mostDepth/2, m.B.Blocks.Layout().Length)
	case len(m.Segments) > 0 && !stagesA:
		m.depths = tiling.BySize(m.Depth, segment/tiling.CeilDiv(segment, mostDepth))
	case len(m.Segments) > 0 && segment%stagedDepth != 0 && segment <= mostDepth/2:
		m.depths = tiling.Evenly(m.Depth, mostDepth-segment, segment)
	case packsB && stagesA:
		m.depths = tiling.Evenly(m.Depth, mostDepth/4, stagedDepth)
	default:
		m.depths = tiling.Evenly(m.Depth, mostDepth, stagedDepth)
	}
	fitting := cacheShare / (m.depths.Size * size) // rows of A, or columns of B
	if m.tile.Across && !packsB {
		m.columns = tiling.Evenly(columns, fitting, m.strip)
		m.rows = tiling.Evenly(rows, min(rowsPerTask(m.columns.Size), fitting, mostRows), rowUnit)
		m.shareRows(cycles, stagesA)
		return cycles
	}
	if !packsB {
		m.rows = tiling.Evenly(rows, min(fitting, mostRows), rowUnit)
		if run := m.runFrom(0, rows); !stagesA && run < m.rows.Size {
			m.rows = tiling.Evenly(rows, m.rows.Size, run)
		}
		wanted := max(perTask/cyclesOf(m.rows.Size, m.panel), 2) * m.panel
		if stagesA && m.depths.Count > 1 {
			wanted = max(wanted, 128) // since each task stages A again
			if m.transposesA() {
				wanted = max(wanted, 256)
			}
		}
		m.columns = tiling.Evenly(columns, wanted, m.strip)
		m.shareRows(cycles, stagesA)
		return cycles
	}
	m.columns = tiling.Evenly(columns, fitting, m.strip)
	if parts := cycles / perTask / tiling.CeilDiv(rows, mostRows) / ir.Product(m.batches); parts > m.columns.Count && !stagesA && !m.tile.Across {
		m.columns = tiling.Evenly(columns, max(columns/parts, 4*m.panel), m.strip)
	}
	wanted := max(rowsPerTask(m.columns.Size), 4*rowUnit)
	if m.depths.Count > 1 {
		wanted = mostRows // since each task packs B again
	}
	m.rows = tiling.Evenly(rows, min(wanted, mostRows), rowUnit)
	if ir.Product(m.batches)*m.rows.Count*m.columns.Count < runtime.GOMAXPROCS(0) {
		m.shareRows(cycles, stagesA)
	}
	return cycles
}

// shareRows gives the threads equal parts of a product that has few tasks. Unless B is
// the larger, they are parts of the rows, which the steps before and after divide alike.
func (m *gemm) shareRows(cycles int, stagesA bool) {
	const fewTasks = 8 // for each thread
	threads, batches := runtime.GOMAXPROCS(0), ir.Product(m.batches)
	tasks := batches * m.rows.Count * m.columns.Count
	if cycles < machine.LeastSharedCycles || tasks >= fewTasks*threads || batches*m.rows.Count%threads == 0 {
		return
	}
	if m.columns.Total > 4*m.rows.Total && m.columns.Count >= threads {
		return
	}
	unit := kernel.TileRows
	if run := m.runFrom(0, m.rows.Total); stagesA {
		unit = rowUnit
	} else if run < m.rows.Size {
		unit = run
	}
	if count := tiling.RoundUp(m.rows.Count, threads); m.rows.Total/count >= 2*kernel.TileRows {
		m.rows = tiling.BySize(m.rows.Total, tiling.RoundUp(tiling.CeilDiv(m.rows.Total, count), unit))
	}
}
