package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// transposer makes a task's panels of B out of the packed form of its transpose. So the two products of a layer in
// training share one copy of the weights, which stays quantised if it is.
type transposer struct {
	*packer
	source *plan.Matmul
	width  int // of the source's panels, which is so much of B's depth

	floats *memory.Block
	widen  *gen.Loop // for narrow floats, which only whole words transpose quickly

	blocks   *expander
	expanded gen.Region // part of one of the source's panels, as the product's type
}

// newTransposer also returns the step that must run first, if there is one.
func newTransposer(g *gen.Generator, m *gemm, known *gen.Constants) (t *transposer, first run.Step) {
	t = &transposer{source: m.Untransposed(), width: m.B.Packing.Panel}
	stride, size := m.B.Strides[m.columnAxis], m.DType.Size()
	reach := min(m.Columns.Size*max(stride, -stride, 1), t.source.Depth)
	if m.B.Blocks == 0 {
		t.floats = packConstant(g, t.source, known, panelPacking(g, t.source))
		if m.B.DType != m.DType {
			t.widen = g.Copier(1, t.width, gen.Strided(m.B.DType, t.width, 1), gen.Strided(m.DType, t.width, 1))
			t.expanded = g.Reserve(reach * t.width * size)
		}
	} else {
		var weights *quantizedWeights
		weights, first = newQuantizedWeights(g, t.source, known)
		t.blocks = &expander{weights, g.Code(kernel.ExpandPanel{Panel: weights.BlockPanel, RowStride: t.width})}
		t.expanded = g.Reserve((reach + 2*weights.Length) * t.width * size) // to whole blocks
	}
	t.packer = &packer{
		copiers: tiling.ForLengths(tiling.BySize(m.ColumnCount(), m.panel), func(columns int) *gen.Loop {
			return g.Copier(t.width, columns, gen.Strided(m.DType, 1, stride*t.width), gen.Strided(m.DType, m.panel, 1))
		}),
		panel: m.panel, panelRowBytes: m.panel * size, columnStep: stride * t.width * size,
	}
	return t, first
}

// transpose fills a task's panels for a range of the depth, which starts at one of the source's panels.
func (t *transposer) transpose(w *gen.Workspace, m *gemm, b *part, top, depth int) {
	start, end := m.columnsInSource(b)
	to, panelBytes := w.BytesOf(m.packedB), m.tile.BPanel*m.DType.Size()
	for row := 0; row < depth; row += t.width {
		from := t.locate(w, top+row, start, end)
		t.pack(w.Args, to[row*t.panelRowBytes:], panelBytes, from, t.width, b.columns)
	}
}

// columnsInSource returns where a task's first and last columns lie along the source's depth.
func (m *gemm) columnsInSource(b *part) (start, end int) {
	stride := m.B.Strides[m.columnAxis]
	start = m.B.Offset + plan.OffsetOf(b.batch, m.batches, m.B.Strides) + b.column*stride
	return start, start + (b.columns-1)*stride
}

// listSource adds what transpose will read.
func (t *transposer) listSource(list *gen.Fetches, w *gen.Workspace, m *gemm, b *part, top, depth int) {
	start, end := m.columnsInSource(b)
	start, end = min(start, end), max(start, end)
	for column := top; column < top+depth; column += t.width {
		if e := t.blocks; e != nil {
			first, last := start/e.Length, end/e.Length
			list.Add(e.panelAt(w, 0, column)+uint64(first*e.BlockBytes()), (last+1-first)*e.BlockBytes(), 1, 0)
		} else {
			list.Add(t.floatsAt(column, start), (end+1-start)*t.width*t.source.B.DType.Size(), 1, 0)
		}
	}
}

func (t *transposer) floatsAt(column, start int) uint64 {
	return gen.AddressOf(t.floats.Bytes) + uint64((column*t.source.Depth+start*t.width)*t.source.B.DType.Size())
}

// locate returns the address of start in the source's panel for a column. It holds floats from there to end.
func (t *transposer) locate(w *gen.Workspace, column, start, end int) uint64 {
	if t.widen != nil {
		least := min(start, end)
		t.widen.Call(w.Args, max(start, end)+1-least, t.floatsAt(column, least), w.AddressOf(t.expanded))
		return w.AddressOf(t.expanded) + uint64((start-least)*t.width*t.source.DType.Size())
	}
	if t.blocks == nil {
		return t.floatsAt(column, start)
	}
	e := t.blocks
	first, last := min(start, end)/e.Length, max(start, end)/e.Length
	w.Args[kernel.BlockPanels] = e.panelAt(w, 0, column) + uint64(first*e.BlockBytes())
	w.Args[kernel.BlockTo] = w.AddressOf(t.expanded)
	w.Args[kernel.BlockCount] = uint64(last + 1 - first)
	e.code.Call(w.Args)
	return w.AddressOf(t.expanded) + uint64((start-first*e.Length)*t.width*dtype.F32.Size())
}
