package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// quantized multiplies by quantised weights in integers. A task rounds its rows of A to
// bytes, unless the worker holds them already, and takes them through the whole depth.
type quantized struct {
	tasks
	weights      *quantizedWeights
	groups       int // in a row, which zeros fill up to whole blocks
	rowBytes     int // once it is rounded
	round        *run.Code
	rounded      gen.Region
	copier       *gen.Loop // to floats, for a row that cannot be rounded where it lies
	floats       gen.Region
	microkernels tiling.ByLength[byHeight] // by width
	across       *run.Code                 // for a product or a group of one row
}

type byHeight = [kernel.QuantizedTileRows + 1]*run.Code

// PrepareQuantized returns the step for a quantised GEMM.
func PrepareQuantized(g *gen.Generator, p *plan.QuantizedGEMM, known *gen.Constants) run.Step {
	weights, packShared := newQuantizedWeights(g, &p.Matmul, known)
	m := &quantized{
		tasks: newTasks(&p.MatmulTasks, weights.Columns), weights: weights,
		groups: weights.blocks * weights.Length / quant.GroupLength,
	}
	m.rowBytes = m.groups * kernel.RoundedGroupBytes(g.VM, weights.Layout)
	m.round = g.Code(kernel.RoundGroups{Format: weights.Format, Groups: m.groups})
	m.rounded = g.Reserve(m.Rows.Size * m.rowBytes)
	if padded := m.groups * quant.GroupLength; p.A.DType != dtype.F32 || p.A.LastStride() != 1 || p.Depth != padded {
		m.copier = g.Copier(1, p.Depth, gen.Strided(p.A.DType, 0, p.A.LastStride()), gen.Strided(dtype.F32, 0, 1))
		m.floats = g.Reserve(4 * padded)
	}
	m.placeC(g)
	tile := kernel.QuantizedGEMM{
		Panel: weights.BlockPanel, Blocks: weights.blocks, ARowBytes: m.rowBytes, CRow: m.cRow,
	}
	panels := tiling.BySize(m.Columns.Total, weights.Columns)
	heights := []int{min(m.Rows.Size, p.TileRows), m.Rows.Total % p.TileRows}
	if m.grouped || m.cutsRows() {
		heights = ir.Span(1, heights[0]+1)
	}
	m.microkernels = tiling.ForLengths(panels, func(width int) (codes byHeight) {
		for _, height := range heights {
			tile.Rows, tile.Columns = height, width
			if height > 0 {
				codes[height] = g.Code(tile)
			}
		}
		return codes
	})
	if m.Rows.Total == 1 || m.grouped {
		tile.Rows, tile.Columns, tile.Across = 1, weights.Columns, true
		m.across = g.Code(tile)
	}
	return gen.After(packShared, m.step(g, weights, m.run))
}

func (m *quantized) run(w gen.Workspace, b part) {
	if w.Holds != b.shared {
		w.Holds = b.shared
		m.roundRows(&w, &b)
	}
	c := m.sumsOf(&w, &b)
	for column := m.multiplyAcross(&w, &b, c); column < b.columns; column += m.weights.Columns {
		m.multiplyPanel(&w, &b, c, column)
	}
	m.finish(&w, &b, c)
}

func (m *quantized) roundRows(w *gen.Workspace, b *part) {
	for row := range b.rows {
		from := m.corner(w, &m.A.Access, b, row)
		if m.copier != nil {
			clear(w.BytesOf(m.floats)[4*m.Depth:])
			m.copier.Call(w.Args, 1, from, w.AddressOf(m.floats))
			from = w.AddressOf(m.floats)
		}
		w.Args[kernel.BlockFrom] = from
		w.Args[kernel.BlockTo] = w.AddressOf(m.rounded) + uint64(row*m.rowBytes)
		m.round.Call(w.Args)
	}
}

// multiplyAcross computes as many columns of a single row as whole turns of the streams give, and returns their number.
func (m *quantized) multiplyAcross(w *gen.Workspace, b *part, c uint64) int {
	if m.across == nil || b.rows > 1 {
		return 0
	}
	perTurn := kernel.QuantizedStreams * m.weights.Columns
	turns := b.columns / perTurn
	w.Args[kernel.BlockFrom] = w.AddressOf(m.rounded)
	w.Args[kernel.BlockTo] = c
	w.Args[kernel.BlockCount] = uint64(turns)
	w.Args[kernel.BlockPanels] = m.weights.panelAt(w, b.matrix, b.column)
	w.Args[kernel.BlockStreamBytes] = uint64(m.weights.streamBytes())
	m.across.Call(w.Args)
	return turns * perTurn
}

// multiplyPanel computes the panel that starts at one of the part's columns.
func (m *quantized) multiplyPanel(w *gen.Workspace, b *part, c uint64, column int) {
	codes := m.microkernels.Of(min(b.columns-column, m.weights.Columns))
	panel := m.weights.panelAt(w, b.matrix, b.column+column)
	for row := 0; row < b.rows; {
		height := min(b.rows-row, kernel.QuantizedTileRows)
		tiles := (b.rows - row) / height
		w.Args[kernel.BlockFrom] = w.AddressOf(m.rounded) + uint64(row*m.rowBytes)
		w.Args[kernel.BlockTo] = c + uint64(4*(row*m.cRow+column))
		w.Args[kernel.BlockPanels] = panel
		w.Args[kernel.BlockCount] = uint64(tiles)
		codes[height].Call(w.Args)
		row += tiles * height
	}
}
