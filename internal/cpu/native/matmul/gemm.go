// Package matmul runs matrix products: GEMM, convolution as implicit GEMM, and GEMM with quantised weights.
package matmul

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// gemm is a product divided into tasks. A task computes one block of the result, a strip
// of columns at a time, and then runs the epilogue over it while it is in the cache.
type gemm struct {
	*plan.Matmul
	batches, rowDims      []int
	rowAxis, columnAxis   int // the last of the rows' axes, and the one after it
	rows, columns, depths tiling.Axis
	panel, strip          int // columns
	tile                  kernel.GEMM
	products              tiling.ByLength[*gen.Microkernel]

	placement     placement
	constant      *memory.Block
	packedStrides []int // of a B that is packed whole, along the batch axes, in matrices
	packer        *packer
	expander      *expander
	packedB       gen.Region

	// A is read where it lies, unless it must be converted, transposed or joined from short pieces.
	stager  *stager
	unevenA bool

	// The product goes where the result will be, unless that has another type or layout, or holds an operand.
	result    *plan.Access
	stagedC   gen.Region
	epilogues *tiling.ByLength[*gen.Loop]
}

func newMatmul(p *plan.Matmul) *gemm {
	dims := p.Epilogue.Dims
	m := &gemm{Matmul: p, batches: p.BatchDims(), rowAxis: len(dims) - 2, columnAxis: len(dims) - 1}
	m.rowDims = dims[len(m.batches):m.columnAxis]
	return m
}

func PrepareGEMM(g *gen.Generator, p *plan.Matmul, known *gen.Constants) run.Step {
	p = InWords(g.VM, p)
	m := newMatmul(p)
	rows, columns := ir.Product(m.rowDims), p.Epilogue.Dims[m.columnAxis]
	m.panel = kernel.PanelColumns(g.VM, p.DType)
	m.strip = m.panel * kernel.PanelsPerStrip(g.VM, rows)

	stagesA := m.needsStaging(rows, columns)
	m.placement = m.choosePlacement(known, stagesA)
	m.tile = kernel.GEMM{DType: p.DType, Words: p.Words.B, Across: m.goesAcross(stagesA)}
	cycles := m.chooseBlocks(g, m.packsByTask(), stagesA)
	m.placeA(g, stagesA)
	packShared := m.placeB(g, known)
	m.placeC(g)
	_, lastRows := m.rows.At(m.rows.Count - 1)
	rowCounts := []int{m.rows.Size, lastRows}
	if m.unevenA && !stagesA {
		rowCounts = ir.Span(1, kernel.TileRows+1)
	}
	m.products = tiling.ForLengths(tiling.BySize(columns, m.strip), func(width int) *gen.Microkernel {
		m.tile.Columns = width
		return g.Microkernel(m.tile, rowCounts...)
	})
	return gen.After(packShared, g.Step(ir.Product(m.batches)*m.rows.Count*m.columns.Count, cycles, m.run))
}

// placeB returns the step that must run first, if there is one.
func (m *gemm) placeB(g *gen.Generator, known *gen.Constants) (first run.Step) {
	t := &m.tile
	t.BType, t.BDepth, t.BPanel, t.BPadded = packedType(m.Matmul), m.panel, m.Depth*m.panel, true
	_, m.packedStrides = packedBatches(m.Matmul)
	switch m.placement {
	case packedOnce:
		m.constant = packConstant(g, m.Matmul, known, panelPacking(g, m.Matmul))
	case packedByCall:
		return panelPacking(g, m.Matmul).shared()
	case packedByTask:
		t.BType, t.BPanel = m.DType, m.depths.Size*m.panel
		m.packer = newPacker(g, m.Matmul, m.DType)
		m.packedB = g.Reserve(tiling.CeilDiv(m.columns.Size, m.panel) * t.BPanel * m.DType.Size())
	case expandedByTask:
		weights, first := newQuantizedWeights(g, m.Matmul, known)
		t.BType, t.BPanel = m.DType, tiling.RoundUp(m.depths.Size, weights.Length)*m.panel
		m.expander = &expander{weights, g.Code(kernel.ExpandPanel{Panel: weights.BlockPanel, RowStride: m.panel})}
		m.packedB = g.Reserve(tiling.CeilDiv(m.columns.Size, m.panel) * t.BPanel * m.DType.Size())
		return first
	case inPlace:
		t.BDepth, t.BPanel, t.BPadded = m.BDepth, m.panel, false
	}
	return nil
}

func (m *gemm) placeC(g *gen.Generator) {
	l := m.Epilogue
	out := &l.Accesses[l.Stores[0].Access]
	if out.DType == m.DType && (out.Strides[m.columnAxis] == 1 || m.columns.Total == 1) && m.evenRows(out) && !l.ReadsResult() {
		m.result, m.tile.CRow = out, out.Strides[m.rowAxis]
		if len(l.Exprs) == 1 {
			return
		}
	} else {
		m.tile.CRow = g.Machine.Unaliased(m.columns.Size)
		m.stagedC = g.Reserve(m.rows.Size * m.tile.CRow * m.DType.Size())
	}
	product := gen.Strided(m.DType, make([]int, len(l.Dims))...)
	product.Strides[m.rowAxis], product.Strides[m.columnAxis] = m.tile.CRow, 1
	block := plan.Loop{Exprs: slices.Clone(l.Exprs), Accesses: append(slices.Clone(l.Accesses), product), Stores: l.Stores}
	for i := range block.Exprs {
		if e := &block.Exprs[i]; e.Op == ir.Dot {
			e.Op, e.Access = ir.Param, len(l.Accesses)
		}
	}
	epilogues := tiling.ForLengths(m.columns, func(columns int) *gen.Loop {
		sized := block
		sized.Dims = append(slices.Clone(l.Dims[:m.rowAxis]), 1, columns) // one row, so that any number can be asked for
		return g.Loop(&sized, m.rowAxis)
	})
	m.epilogues = &epilogues
}

// part is one task's part of the result.
type part struct {
	batch, row, rows, column, columns int
	shared                            int // equal for tasks that can use the same staged operand
}

// partOf puts the tasks that stage the same operand next to each other.
func (m *gemm) partOf(task int) (b part) {
	down, across := task/m.columns.Count%m.rows.Count, task%m.columns.Count
	b.shared = task / m.columns.Count
	if m.packsByTask() {
		down, across, b.shared = task%m.rows.Count, task/m.rows.Count%m.columns.Count, task/m.rows.Count
	}
	b.batch = task / (m.rows.Count * m.columns.Count)
	b.row, b.rows = m.rows.At(down)
	b.column, b.columns = m.columns.At(across)
	return b
}

// corner returns the address of the first element of one of a block's rows, in an array with the epilogue's axes.
func (m *gemm) corner(w *gen.Workspace, a *plan.Access, b *part, row int) uint64 {
	offset := gen.OffsetOf(b.batch, m.batches, a.Strides) + gen.OffsetOf(b.row+row, m.rowDims, a.Strides[len(m.batches):])
	return gen.Locate(w.Frame.Buffers, a, offset+b.column*a.Strides[m.columnAxis])
}

func (m *gemm) run(w gen.Workspace, task int) {
	b, c := m.partOf(task), w.AddressOf(m.stagedC)
	if m.result != nil {
		c = m.corner(&w, m.result, &b, 0)
	}
	for i := range m.depths.Count {
		if i > 0 && w.Frame.Cancelled() {
			return
		}
		m.multiply(&w, &b, i, c)
	}
	if m.epilogues != nil {
		m.finish(&w, &b, c)
	}
}

// finish runs the epilogue over the product at c.
func (m *gemm) finish(w *gen.Workspace, b *part, c uint64) {
	epilogue := m.epilogues.Of(b.columns)
	for row := 0; row < b.rows; {
		for i, a := range epilogue.Pointers {
			if w.Args[kernel.LoopPointers+i] = c + uint64(row*m.tile.CRow*m.DType.Size()); i != len(m.Epilogue.Accesses) {
				w.Args[kernel.LoopPointers+i] = m.corner(w, a, b, row)
			}
		}
		rows := m.runFrom(b.row+row, b.rows-row)
		epilogue.Call(w.Args, rows)
		row += rows
	}
}

// multiply adds one block of the depth to the product at c.
func (m *gemm) multiply(w *gen.Workspace, b *part, depthBlock int, c uint64) {
	top, depth := m.depths.At(depthBlock)
	held := w.Holds == b.shared && m.depths.Count == 1
	w.Holds = b.shared
	args := gen.MicrokernelArgs{C: c, Rows: b.rows, Depth: depth, Accumulate: top > 0}
	if m.stager == nil {
		args.A = m.corner(w, &m.A, b, 0) + uint64(m.depthOffset(top)*m.A.DType.Size())
	} else if args.A = w.AddressOf(m.stager.to); !held || m.packsByTask() {
		m.stageA(w, b, top, depth)
	}
	unpackedB := func() uint64 { return m.corner(w, &m.B, b, 0) + uint64(top*m.BDepth*m.B.DType.Size()) }
	panelBytes := m.tile.BPanel * m.tile.BType.Size()
	var whole uint64 // where B starts, if it is packed whole
	switch m.placement {
	case packedOnce:
		whole = uint64(memory.Address(m.constant.Bytes))
	case packedByCall:
		whole = uint64(memory.Address(w.Frame.Shared))
	case packedByTask:
		if args.B = w.AddressOf(m.packedB); !held {
			m.packer.pack(w.Args, w.BytesOf(m.packedB), panelBytes, unpackedB(), depth, b.columns)
		}
	case expandedByTask:
		if args.B = w.AddressOf(m.packedB); !held {
			m.expander.expand(w, m, b, top, depth)
		}
	case inPlace:
		args.B = unpackedB()
	}
	if whole != 0 {
		args.B = whole + m.packedAt(b, b.column, top)
	}
	if m.tile.Across {
		m.multiplyAcross(w.Args, &args, b.columns)
		return
	}
	for first := 0; first < b.columns; first += m.strip {
		if whole != 0 && m.strip == m.panel {
			args.Ahead, args.AheadBytes = whole+m.packedAfter(b, first, top, depth), depth*m.panel*m.tile.BType.Size()
		}
		if p := m.products.Of(min(b.columns-first, m.strip)); m.unevenA && m.stager == nil {
			m.multiplyRuns(w, b, p, &args, top)
		} else {
			m.multiplyDown(w.Args, p, &args)
		}
		args.B, args.C = args.B+uint64(m.strip/m.panel*panelBytes), args.C+uint64(m.strip*m.DType.Size())
	}
}

func (m *gemm) packedAt(b *part, column, top int) uint64 {
	panel := gen.OffsetOf(b.batch, m.batches, m.packedStrides)*tiling.CeilDiv(m.columns.Total, m.panel) + column/m.panel
	return uint64((panel*m.Depth + top) * m.panel * m.tile.BType.Size())
}

// packedAfter returns the part of B that follows a strip, in this task or the next.
func (m *gemm) packedAfter(b *part, first, top, depth int) uint64 {
	switch {
	case first+m.strip < b.columns:
		return m.packedAt(b, b.column+first+m.strip, top)
	case top+depth < m.Depth:
		return m.packedAt(b, b.column, top+depth)
	}
	return m.packedAt(b, (b.column+b.columns)%m.columns.Total, 0)
}
