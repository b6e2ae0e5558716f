package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// quantizedWeights is a matmul's quantised B, packed whole: [batch][stream][panel][block].
// The panels are dealt to the streams in turn, so neighbouring columns lie far apart.
type quantizedWeights struct {
	kernel.BlockPanel
	of             *plan.Matmul
	columns        int
	panels, blocks int // of one matrix, and of one panel

	constant *memory.Block // nil if each call packs it, into the frame's shared memory
}

// newQuantizedWeights packs a constant B now, and for any other returns the step that must run first.
// A grouped product has none, since it packs only the matrices that a run picks.
func newQuantizedWeights(g *gen.Generator, m *plan.Matmul, known *gen.Constants) (b *quantizedWeights, first run.Step) {
	if m.B.Packing.When == plan.PackedOnce {
		m = m.Table()
	}
	b = &quantizedWeights{BlockPanel: kernel.NewBlockPanel(g.VM, m.B.Blocks), of: m, columns: m.ColumnCount()}
	batches, _ := m.PackedBatches()
	b.panels = tiling.CeilDiv(b.columns, b.Columns)
	b.blocks = b.Count(m.Depth)
	if m.Grouped() {
		return b, nil
	}
	how := packing{tiling.Estimate(ir.Product(batches), kernel.QuantizedStreams, b.streamBytes()), b.pack, b.packStrips}
	if m.B.Packing.When == plan.PackedPerCall {
		return b, how.shared()
	}
	b.constant = packConstant(g, m, known, how)
	return b, nil
}

func (b *quantizedWeights) panelBytes() int { return b.blocks * b.BlockBytes() }

func (b *quantizedWeights) streamBytes() int {
	return tiling.CeilDiv(b.panels, kernel.QuantizedStreams) * b.panelBytes()
}

func (b *quantizedWeights) panelOffset(matrix, panel int) int {
	stream := matrix*kernel.QuantizedStreams + panel%kernel.QuantizedStreams
	return stream*b.streamBytes() + panel/kernel.QuantizedStreams*b.panelBytes()
}

// panelAt returns the address of the panel that starts at a column.
func (b *quantizedWeights) panelAt(w *gen.Workspace, matrix, column int) uint64 {
	whole := w.Frame.Shared
	if b.constant != nil {
		whole = b.constant.Bytes
	}

	return gen.AddressOf(whole) + uint64(b.panelOffset(matrix, column/b.Columns))
}

func (b *quantizedWeights) pack(where packPlaces) run.Step {
	batches, _ := b.of.PackedBatches()
	source := &b.of.B
	return func(f *run.Frame) error {
		buffers, to := where(f)
		return b.packMatrices(f, to, buffers[source.Buffer], ir.Product(batches), func(matrix int) int {
			return source.Start(buffers) + plan.OffsetOf(matrix, batches, source.Strides)
		})
	}
}

// packPicked packs some of a table's matrices into the frame's shared memory.
func (b *quantizedWeights) packPicked(f *run.Frame, count int, startOf func(matrix int) int) error {
	if err := f.Share(tiling.Estimate(count, kernel.QuantizedStreams, b.streamBytes())); err != nil {
		return err
	}
	return b.packMatrices(f, f.Shared, f.Buffers[b.of.B.Buffer], count, startOf)
}

func (b *quantizedWeights) packMatrices(f *run.Frame, to, data []byte, count int, startOf func(matrix int) int) error {
	stride := b.of.B.Strides[b.of.ColumnAxis()]
	return f.Parallel(count*b.panels, func(_ *run.Worker, task int) {
		matrix, first := task/b.panels, task%b.panels*b.Columns
		panel := to[b.panelOffset(matrix, task%b.panels):][:b.panelBytes()]
		b.packPanel(panel, data, startOf(matrix)+first*stride, stride, min(b.columns-first, b.Columns))
	})
}

func (b *quantizedWeights) packPanel(to, data []byte, start, stride, columns int) {
	if columns < b.Columns {
		clear(to)
	}
	var block quant.Block
	blockBytes := b.BlockBytes()
	for i := range b.blocks {
		for column := range columns {
			b.Format.Read(&block, data[start+column*stride+i*b.Bytes:])
			b.Pack(to[i*blockBytes:], column, &block)
		}
	}
}

// expander turns a cache tile of quantised weights into a GEMM's F32 panels.
type expander struct {
	*quantizedWeights
	code *run.Code
}

func (e *expander) expand(w *gen.Workspace, m *gemm, b *part, top, depth int) {
	for first := 0; first < b.columns; first += e.Columns {
		w.Args[kernel.BlockPanels] = e.panelAt(w, b.matrix, b.column+first) + uint64(top/e.Length*e.BlockBytes())
		w.Args[kernel.BlockTo] = w.AddressOf(m.packedB) + uint64(4*(first/m.panel*m.tile.BPanel+first%m.panel))
		w.Args[kernel.BlockCount] = uint64(e.Count(depth))
		e.code.Call(w.Args)
	}
}
