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

	blocks   *expander
	expanded gen.Region // part of one of the source's panels
}

// newTransposer also returns the step that must run first, if there is one.
func newTransposer(g *gen.Generator, m *gemm, known *gen.Constants) (t *transposer, first run.Step) {
	t = &transposer{source: m.Untransposed(), width: m.B.Packing.Panel}
	from, stride := m.B.DType, m.B.Strides[m.columnAxis]
	if m.B.Blocks == 0 {
		t.floats = packConstant(g, t.source, known, panelPacking(g, t.source))
	} else {
		var weights *quantizedWeights
		weights, first = newQuantizedWeights(g, t.source, known)
		t.blocks = &expander{weights, g.Code(kernel.ExpandPanel{Panel: weights.BlockPanel, RowStride: t.width})}
		from = dtype.F32
		reach := min(m.Columns.Size*max(stride, -stride), t.source.Depth) + 2*weights.Length // to whole blocks
		t.expanded = g.Reserve(reach * t.width * from.Size())
	}
	t.packer = &packer{
		copiers: tiling.ForLengths(tiling.BySize(m.ColumnCount(), m.panel), func(columns int) *gen.Loop {
			return g.Copier(t.width, columns, gen.Strided(from, 1, stride*t.width), gen.Strided(m.DType, m.panel, 1))
		}),
		panel: m.panel, panelRowBytes: m.panel * m.DType.Size(), columnStep: stride * t.width * from.Size(),
	}
	return t, first
}

// transpose fills a task's panels for a range of the depth, which starts at one of the source's panels.
func (t *transposer) transpose(w *gen.Workspace, m *gemm, b *part, top, depth int) {
	stride := m.B.Strides[m.columnAxis]
	// Where the task's first and last columns lie along the source's depth.
	start := m.B.Offset + plan.OffsetOf(b.batch, m.batches, m.B.Strides) + b.column*stride
	end := start + (b.columns-1)*stride
	to, panelBytes := w.BytesOf(m.packedB), m.tile.BPanel*m.DType.Size()
	for row := 0; row < depth; row += t.width {
		from := t.locate(w, top+row, start, end)
		t.pack(w.Args, to[row*t.panelRowBytes:], panelBytes, from, t.width, b.columns)
	}
}

// locate returns the address of start in the source's panel for a column. It holds floats from there to end.
func (t *transposer) locate(w *gen.Workspace, column, start, end int) uint64 {
	if t.blocks == nil {
		return gen.AddressOf(t.floats.Bytes) + uint64((column*t.source.Depth+start*t.width)*t.source.B.DType.Size())
	}
	e := t.blocks
	first, last := min(start, end)/e.Length, max(start, end)/e.Length
	w.Args[kernel.BlockPanels] = e.panelAt(w, 0, column) + uint64(first*e.BlockBytes())
	w.Args[kernel.BlockTo] = w.AddressOf(t.expanded)
	w.Args[kernel.BlockCount] = uint64(last + 1 - first)
	e.code.Call(w.Args)
	return w.AddressOf(t.expanded) + uint64((start-first*e.Length)*t.width*dtype.F32.Size())
}
