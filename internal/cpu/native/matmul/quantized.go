package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// quantized multiplies by quantised weights in integers. A task rounds its rows of A to
// bytes, unless the worker holds them already, and takes them through the whole depth.
type quantized struct {
	*gemm
	weights  *quantizedWeights
	groups   int // in a row, which zeros fill up to whole blocks
	round    *run.Code
	rounded  gen.Region
	copier   *gen.Loop // to floats, for a row that cannot be rounded where it lies
	floats   gen.Region
	products tiling.ByLength[[kernel.QuantizedTileRows + 1]*run.Code] // by width and height
	across   *run.Code                                                // for a product of one row
}

func PrepareQuantized(g *gen.Generator, p *plan.Matmul, known *gen.Constants) run.Step {
	weights, packShared := newQuantizedWeights(g, p, known)
	m := &quantized{gemm: newMatmul(p), weights: weights, groups: weights.blocks * weights.Length / quant.GroupLength}
	cycles := m.chooseBlocks(g)
	m.round, m.rounded = g.Code(kernel.RoundGroups{Format: weights.Format}), g.Reserve(m.rows.Size*m.rowBytes())
	if padded := m.groups * quant.GroupLength; p.A.DType != dtype.F32 || p.ADepth != 1 || p.Depth != padded {
		m.copier, m.floats = g.Copier(1, p.Depth, gen.Strided(p.A.DType, 0, p.ADepth), gen.Strided(dtype.F32, 0, 1)), g.Reserve(4*padded)
	}
	m.placeC(g)
	tile := kernel.QuantizedGEMM{Panel: weights.BlockPanel, Blocks: weights.blocks, ARowBytes: m.rowBytes(), CRow: m.tile.CRow}
	m.products = tiling.ForLengths(tiling.BySize(m.columns.Total, weights.Columns), func(width int) (codes [kernel.QuantizedTileRows + 1]*run.Code) {
		for _, height := range []int{min(m.rows.Size, kernel.QuantizedTileRows), m.rows.Total % kernel.QuantizedTileRows} {
			if tile.Rows, tile.Columns = height, width; height > 0 {
				codes[height] = g.Code(tile)
			}
		}
		return codes
	})
	if m.rows.Total == 1 {
		tile.Rows, tile.Columns, tile.Across = 1, weights.Columns, true
		m.across = g.Code(tile)
	}
	return gen.After(packShared, g.Step(ir.Product(m.batches)*m.rows.Count*m.columns.Count, cycles, m.run))
}

func (m *quantized) rowBytes() int { return m.groups * kernel.RoundedGroupBytes }

// chooseBlocks sizes the tasks, and returns the cycles that they take in all.
func (m *quantized) chooseBlocks(g *gen.Generator) (cycles int) {
	const perRow, mostRows = 20, 64 // the first is the cycles for a group of one panel
	rows, columns, panel := ir.Product(m.rowDims), m.weights.columns, m.weights.Columns
	cyclesOf := func(rows int) int {
		return max(tiling.Estimate(rows, m.groups, perRow), m.weights.panelBytes()/machine.BytesPerCycle)
	}
	cycles = tiling.Estimate(ir.Product(m.batches), m.weights.panels, cyclesOf(rows))
	m.rows = tiling.Evenly(rows, min(cacheShare/m.rowBytes(), mostRows), kernel.QuantizedTileRows)
	unit := panel
	if rows == 1 {
		unit *= kernel.QuantizedStreams
	}
	m.columns = tiling.Evenly(columns, g.Machine.CyclesPerTask(cycles)/cyclesOf(m.rows.Size)*panel, unit)
	return cycles
}

func (m *quantized) run(w gen.Workspace, task int) {
	b, c := m.partOf(task), w.AddressOf(m.stagedC)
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

func (m *quantized) roundRows(w *gen.Workspace, b *part) {
	for row := range b.rows {
		from := m.corner(w, &m.A, b, row)
		if m.copier != nil {
			clear(w.BytesOf(m.floats)[4*m.Depth:])
			m.copier.Call(w.Args, 1, from, w.AddressOf(m.floats))
			from = w.AddressOf(m.floats)
		}
		w.Args[kernel.BlockFrom], w.Args[kernel.BlockTo] = from, w.AddressOf(m.rounded)+uint64(row*m.rowBytes())
		w.Args[kernel.BlockCount] = uint64(m.groups)
		m.round.Call(w.Args)
	}
}

// multiplyAcross computes as many columns of a single row as whole turns of the streams give, and returns their number.
func (m *quantized) multiplyAcross(w *gen.Workspace, b *part, c uint64) int {
	if m.across == nil {
		return 0
	}
	perTurn := kernel.QuantizedStreams * m.weights.Columns
	turns := b.columns / perTurn
	w.Args[kernel.BlockFrom], w.Args[kernel.BlockTo], w.Args[kernel.BlockCount] = w.AddressOf(m.rounded), c, uint64(turns)
	w.Args[kernel.BlockPanels], w.Args[kernel.BlockStreamBytes] = m.weights.panelAt(w, b.batch, b.column), uint64(m.weights.streamBytes())
	m.across.Call(w.Args)
	return turns * perTurn
}

// multiplyPanel computes the panel that starts at one of the block's columns.
func (m *quantized) multiplyPanel(w *gen.Workspace, b *part, c uint64, column int) {
	byHeight, panel := m.products.Of(min(b.columns-column, m.weights.Columns)), m.weights.panelAt(w, b.batch, b.column+column)
	for row := 0; row < b.rows; {
		height := min(b.rows-row, kernel.QuantizedTileRows)
		tiles := (b.rows - row) / height
		w.Args[kernel.BlockFrom] = w.AddressOf(m.rounded) + uint64(row*m.rowBytes())
		w.Args[kernel.BlockTo] = c + uint64(4*(row*m.tile.CRow+column))
		w.Args[kernel.BlockPanels], w.Args[kernel.BlockCount] = panel, uint64(tiles)
		byHeight[height].Call(w.Args)
		row += tiles * height
	}
}
