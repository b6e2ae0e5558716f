package native

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// blockMatmul multiplies by quantised weights in integers. A task rounds its rows of A to
// bytes, unless the worker holds them already, and takes them through the whole depth.
type blockMatmul struct {
	*matmul
	weights  *blockWeights
	groups   int // in a row, which zeros fill up to whole blocks
	round    *run.Code
	rounded  region
	copier   *loop // to floats, for a row that cannot be rounded where it lies
	floats   region
	products byLength[[kernel.BlockTileRows + 1]*run.Code] // by width and height
	across   *run.Code                                     // for a product of one row
}

func (g *generator) blockMatmulStep(p *plan.Matmul, known *Constants) run.Step {
	weights, packShared := g.blockWeights(p, known)
	m := &blockMatmul{matmul: newMatmul(p), weights: weights, groups: weights.blocks * weights.Length / quant.GroupLength}
	cycles := m.chooseBlocks()
	m.round, m.rounded = g.code(kernel.RoundGroups{Format: weights.Format}), g.reserve(m.rows.size*m.rowBytes())
	if padded := m.groups * quant.GroupLength; p.A.DType != dtype.F32 || p.ADepth != 1 || p.Depth != padded {
		m.copier, m.floats = g.copier(1, p.Depth, strided(p.A.DType, 0, p.ADepth), strided(dtype.F32, 0, 1)), g.reserve(4*padded)
	}
	m.placeC(g)
	tile := kernel.BlockProduct{Panel: weights.BlockPanel, Blocks: weights.blocks, ARowBytes: m.rowBytes(), CRow: m.tile.CRow}
	m.products = forLengths(blocksOf(m.columns.total, weights.Columns), func(width int) (codes [kernel.BlockTileRows + 1]*run.Code) {
		for _, height := range []int{min(m.rows.size, kernel.BlockTileRows), m.rows.total % kernel.BlockTileRows} {
			if tile.Rows, tile.Columns = height, width; height > 0 {
				codes[height] = g.code(tile)
			}
		}
		return codes
	})
	if m.rows.total == 1 {
		tile.Rows, tile.Columns, tile.Across = 1, weights.Columns, true
		m.across = g.code(tile)
	}
	return after(packShared, g.step(ir.Product(m.batches)*m.rows.count*m.columns.count, cycles, m.run))
}

func (m *blockMatmul) rowBytes() int { return m.groups * kernel.RoundedGroupBytes }

// bytesPerCycle is how fast a worker gets weights from main memory, counting the wait at each start.
const bytesPerCycle = 3

// chooseBlocks sizes the tasks, and returns the cycles that they take in all.
func (m *blockMatmul) chooseBlocks() (cycles int) {
	const perRow, mostRows = 20, 64 // the first is the cycles for a group of one panel
	rows, columns, panel := ir.Product(m.rowDims), m.weights.columns, m.weights.Columns
	cyclesOf := func(rows int) int { return max(estimate(rows, m.groups, perRow), m.weights.panelBytes()/bytesPerCycle) }
	cycles = estimate(ir.Product(m.batches), m.weights.panels, cyclesOf(rows))
	m.rows = evenBlocks(rows, min(cacheShare/m.rowBytes(), mostRows), kernel.BlockTileRows)
	unit := panel
	if rows == 1 {
		unit *= kernel.BlockStreams
	}
	m.columns = evenBlocks(columns, cyclesPerTask(cycles)/cyclesOf(m.rows.size)*panel, unit)
	return cycles
}

func (m *blockMatmul) run(w workspace, task int) {
	b, c := m.blockOf(task), w.addressOf(m.stagedC)
	if w.Holds != b.shared {
		w.Holds = b.shared
		m.roundRows(&w, &b)
	}
	if m.result != nil {
		c = m.corner(&w, m.result, &b, 0)
	}
	for column := m.multiplyAcross(&w, &b, c); column < b.columns; column += m.weights.Columns {
		m.multiplyPanel(&w, &b, c, column)
	}
	if m.epilogues != nil {
		m.finish(&w, &b, c)
	}
}

func (m *blockMatmul) roundRows(w *workspace, b *block) {
	for row := range b.rows {
		from := m.corner(w, &m.A, b, row)
		if m.copier != nil {
			clear(w.bytesOf(m.floats)[4*m.Depth:])
			m.copier.call(w.frame, 1, from, w.addressOf(m.floats))
			from = w.addressOf(m.floats)
		}
		w.frame[kernel.BlockFrom], w.frame[kernel.BlockTo] = from, w.addressOf(m.rounded)+uint64(row*m.rowBytes())
		w.frame[kernel.BlockCount] = uint64(m.groups)
		m.round.Call(w.frame)
	}
}

// multiplyAcross computes as many columns of a single row as whole turns of the streams give, and returns their number.
func (m *blockMatmul) multiplyAcross(w *workspace, b *block, c uint64) int {
	if m.across == nil {
		return 0
	}
	perTurn := kernel.BlockStreams * m.weights.Columns
	turns := b.columns / perTurn
	w.frame[kernel.BlockFrom], w.frame[kernel.BlockTo], w.frame[kernel.BlockCount] = w.addressOf(m.rounded), c, uint64(turns)
	w.frame[kernel.BlockPanels], w.frame[kernel.BlockStreamBytes] = m.weights.panelAt(w, b.batch, b.column), uint64(m.weights.streamBytes())
	m.across.Call(w.frame)
	return turns * perTurn
}

// multiplyPanel computes the panel that starts at one of the block's columns.
func (m *blockMatmul) multiplyPanel(w *workspace, b *block, c uint64, column int) {
	byHeight, panel := m.products.of(min(b.columns-column, m.weights.Columns)), m.weights.panelAt(w, b.batch, b.column+column)
	for row := 0; row < b.rows; {
		height := min(b.rows-row, kernel.BlockTileRows)
		tiles := (b.rows - row) / height
		w.frame[kernel.BlockFrom] = w.addressOf(m.rounded) + uint64(row*m.rowBytes())
		w.frame[kernel.BlockTo] = c + uint64(4*(row*m.tile.CRow+column))
		w.frame[kernel.BlockPanels], w.frame[kernel.BlockCount] = panel, uint64(tiles)
		byHeight[height].Call(w.frame)
		row += tiles * height
	}
}
