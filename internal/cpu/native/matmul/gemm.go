// Package matmul runs matrix products: GEMM, convolution as implicit GEMM, and GEMM with quantised weights.
package matmul

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// gemm takes a task's part through the depth a range at a time, and through each range a strip of columns at a time.
type gemm struct {
	tasks
	depths       tiling.Axis
	panel        int // columns
	longestChain int
	tile         kernel.GEMM
	strips       []strip // for parts of 1, 2, ... rows; the last serves for any more

	constant   *memory.Block // a B that is packed once
	packer     *packer
	expander   *expander
	transposer *transposer
	packedB    gen.Region // what those three fill

	stager                   *stager // nil if A is read in place
	unevenA                  bool
	segments, segmentStrides []int

	lookahead *lookahead
}

// strip is the columns of one call of a microkernel, and the kernels for that many and for a product's last few.
type strip struct {
	columns      int
	microkernels tiling.ByLength[*gen.Microkernel]
}

// PrepareGEMM returns the step for a GEMM, implicit or not.
func PrepareGEMM(g *gen.Generator, p *plan.GEMM, known *gen.Constants) run.Step {
	m := &gemm{
		tasks: newTasks(&p.MatmulTasks, p.Strip), depths: p.Depths, panel: p.Panel, longestChain: p.LongestChain,
		tile: kernel.GEMM{DType: p.DType, Words: p.B.Packing.Word, Across: p.Across},
	}
	m.columnsFirst = p.PacksBPerTask()
	m.placeA(g, p.StagedDepth)
	packShared := m.placeB(g, known)
	m.placeC(g)
	m.tile.CRow = m.cRow
	m.lookahead = newLookahead(g, m)
	m.tile.Fetches = m.lookahead != nil

	switch {
	case m.grouped:
		m.addGroupStrips(g, p.Strip/m.panel)
	case m.unevenA && m.stager == nil:
		m.addStrip(g, p.Strip, ir.Span(1, kernel.TileRows+1)...)
	case m.cutsRows():
		m.addStrip(g, p.Strip, ir.Span(1, min(m.Rows.Size, kernel.TileRows)+1)...)
	default:
		_, lastRows := m.Rows.At(m.Rows.Count - 1)
		m.addStrip(g, p.Strip, m.Rows.Size, lastRows)
	}
	if m.zigzags(g, p.Strip) {
		return m.zigzag(g)
	}
	var weights *quantizedWeights
	if m.expander != nil {
		weights = m.expander.quantizedWeights
	}
	return gen.After(packShared, m.step(g, weights, m.run))
}

func (m *gemm) addStrip(g *gen.Generator, columns int, rowCounts ...int) {
	microkernels := tiling.ForLengths(tiling.BySize(m.Columns.Total, columns), func(width int) *gen.Microkernel {
		m.tile.Columns = width
		return g.Microkernel(m.tile, rowCounts...)
	})
	m.strips = append(m.strips, strip{columns, microkernels})
}

// addGroupStrips provides for groups of any size. One row takes so many panels at once, and more rows share them out.
func (m *gemm) addGroupStrips(g *gen.Generator, panels int) {
	for rows := 1; rows <= m.Rows.Size; rows++ {
		if panels/rows <= 1 {
			m.addStrip(g, m.panel, ir.Span(rows, min(m.Rows.Size, 2*kernel.TileRows)+1)...)
			return
		}
		m.addStrip(g, panels/rows*m.panel, rows)
	}
}

// placeB returns the step that must run first, if there is one.
func (m *gemm) placeB(g *gen.Generator, known *gen.Constants) (first run.Step) {
	t := &m.tile
	t.BType = m.PackedType()
	t.BDepth = m.panel
	t.BPanel = m.Depth * m.panel
	t.BPadded = true

	reservePanels := func(depth int) {
		t.BType = m.DType
		t.BPanel = depth * m.panel
		m.packedB = g.Reserve(tiling.CeilDiv(m.Columns.Size, m.panel) * t.BPanel * m.DType.Size())
	}
	switch when := m.B.Packing.When; {
	case m.B.RowLength != 0:
		m.transposer, first = newTransposer(g, m, known)
		reservePanels(tiling.RoundUp(m.depths.Size, m.transposer.width))
		return first
	case m.B.Blocks != 0:
		weights, first := newQuantizedWeights(g, &m.Matmul, known)
		m.expander = &expander{weights, g.Code(kernel.ExpandPanel{Panel: weights.BlockPanel, RowStride: m.panel})}
		reservePanels(tiling.RoundUp(m.depths.Size, weights.Length))
		return first
	case when == plan.PackedOnce:
		table := m.Table()
		m.constant = packConstant(g, table, known, panelPacking(g, table))
	case when == plan.PackedPerCall:
		return panelPacking(g, &m.Matmul).shared()
	case when == plan.PackedPerTask:
		m.packer = newPacker(g, &m.Matmul, m.DType)
		reservePanels(m.depths.Size)
		m.packer.packRowsOf(g, &m.Matmul, m.Columns.Size/m.panel, t.BPanel)
	default:
		t.BDepth = m.B.LastStride()
		t.BPanel = m.panel
		t.BPadded = false
	}
	return nil
}

func (m *gemm) run(w gen.Workspace, b part) {
	c := m.sumsOf(&w, &b)
	depths := m.depths
	if m.NeededDepth != 0 {
		depths = tiling.BySize(w.Frame.Extents[m.NeededDepth], depths.Size)
	}
	for i := range depths.Count {
		if i > 0 && w.Frame.Cancelled() {
			return
		}
		top, depth := depths.At(i)
		m.multiply(&w, &b, top, depth, c)
	}
	m.finish(&w, &b, c)
}

// multiply adds one range of the depth to the sums at c.
func (m *gemm) multiply(w *gen.Workspace, b *part, top, depth int, c uint64) {
	held := w.Holds == b.shared && m.depths.Count == 1 // the worker's last task packed the same operand
	w.Holds = b.shared
	args := gen.MicrokernelArgs{C: c, Rows: b.rows, Depth: depth, Accumulate: top > 0}
	if m.stager == nil {
		args.A = m.corner(w, &m.A.Access, b, 0) + uint64(m.depthOffset(top)*m.A.DType.Size())
	} else {
		args.A = w.AddressOf(m.stager.to)
		if !held || m.columnsFirst {
			m.stageA(w, b, top, depth)
		}
	}

	panelBytes := m.tile.BPanel * m.tile.BType.Size()
	var whole uint64 // where B starts, if it is packed whole
	switch when := m.B.Packing.When; {
	case m.transposer != nil:
		args.B = w.AddressOf(m.packedB)
		if !held {
			m.transposer.transpose(w, m, b, top, depth)
		}
	case m.expander != nil:
		args.B = w.AddressOf(m.packedB)
		if !held {
			m.expander.expand(w, m, b, top, depth)
		}
	case when == plan.PackedOnce:
		whole = gen.AddressOf(m.constant.Bytes)
	case when == plan.PackedPerCall:
		whole = gen.AddressOf(w.Frame.Shared)
	case when == plan.PackedPerTask:
		args.B = w.AddressOf(m.packedB)
		if !held {
			packed := min(tiling.RoundUp(depth, vm.ColumnsPerLoad), m.depths.Size, m.Depth-top) // as its copier steps
			m.packer.pack(w.Args, w.BytesOf(m.packedB), panelBytes, m.unpackedAt(w, b, top), packed, b.columns)
		}
	default:
		args.B = m.unpackedAt(w, b, top)
	}
	if whole != 0 {
		args.B = whole + m.packedAt(b, b.column, top)
	}

	s := &m.strips[min(b.rows, len(m.strips))-1]
	if m.tile.Across {
		m.multiplyAcross(w.Args, s, &args, b.columns)
		return
	}
	if m.lookahead != nil {
		fetches := m.lookahead.fetches(w, m, b, top, depth)
		args.Fetches = &fetches
	}
	first, step, stepOfB := 0, s.columns, s.columns/m.panel*panelBytes
	if b.backwards {
		skipped := (b.columns - 1) / step
		first = skipped * step
		args.B += uint64(skipped * stepOfB)
		args.C += uint64(first * m.DType.Size())
		step, stepOfB = -step, -stepOfB
	}
	for ; first >= 0 && first < b.columns; first += step {
		if whole != 0 && s.columns == m.panel {
			args.Ahead = whole + m.packedAfter(b, first, top, depth)
			args.AheadBytes = depth * m.panel * m.tile.BType.Size()
		}
		microkernel := s.microkernels.Of(min(b.columns-first, s.columns))
		if m.unevenA && m.stager == nil {
			m.multiplyRuns(w, b, microkernel, &args, top)
		} else {
			m.multiplyDown(w.Args, microkernel, &args)
		}
		args.B += uint64(stepOfB)
		args.C += uint64(step * m.DType.Size())
	}
}

func (m *gemm) unpackedAt(w *gen.Workspace, b *part, top int) uint64 {
	if m.grouped {
		offset := b.start + b.column*m.B.Strides[m.columnAxis] + top*m.B.LastStride()
		return gen.AddressOf(w.Frame.Buffers[m.B.Buffer]) + uint64(offset*m.B.DType.Size())
	}
	return m.corner(w, &m.B.Access, b, 0) + uint64(top*m.B.LastStride()*m.B.DType.Size())
}

func (m *gemm) packedAt(b *part, column, top int) uint64 {
	panel := b.matrix*tiling.CeilDiv(m.Columns.Total, m.panel) + column/m.panel
	return uint64((panel*m.Depth + top) * m.panel * m.tile.BType.Size())
}

// packedAfter returns the part of B that follows a panel, in this task or the next.
func (m *gemm) packedAfter(b *part, first, top, depth int) uint64 {
	switch {
	case first+m.panel < b.columns:
		return m.packedAt(b, b.column+first+m.panel, top)
	case top+depth < m.Depth:
		return m.packedAt(b, b.column, top+depth)
	}
	return m.packedAt(b, (b.column+b.columns)%m.Columns.Total, 0)
}
