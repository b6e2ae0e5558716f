package matmul

import (
	"slices"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// A weight in a file is packed a strip at a time, so that it is never in memory beside its packed form.
const (
	stripBytes      = 256 << 10 // which stay in the cache from reading to packing
	leastStripDepth = 8         // rows of a panel that are written together
)

// stripReader serves the tasks of one packing, and keeps their first error.
type stripReader struct {
	source *memory.Buffer
	err    atomic.Pointer[error]
}

// read lends use so many bytes from an offset, unless they cannot be read.
func (r *stripReader) read(offset, length int, use func(strip []byte)) {
	if r.err.Load() != nil {
		return
	}
	space, err := memory.Scratch(length)
	if err == nil {
		defer memory.RecycleScratch(space)
		err = r.source.Read(space[:length], offset)
	}
	if err != nil {
		r.err.CompareAndSwap(nil, &err)
		return
	}
	use(space[:length])
}

// readsForwards reports whether every part of B starts at its first element, as a strip does.
func readsForwards(m *plan.Matmul) bool {
	return m.B.LastStride() > 0 && slices.Min(m.B.Strides) >= 0
}

func packFromFile(g *gen.Generator, f *run.Frame, how packing, source *memory.Buffer, to []byte) {
	r := &stripReader{source: source}
	if pack := how.strips(r, to); g.Err == nil {
		g.Fail(f.Run(pack))
	}
	if err := r.err.Load(); err != nil {
		g.Fail(*err)
	}
}

// packStrips is packWhole for a B in a file. A strip is some columns or some rows, whichever lie together.
func packStrips(g *gen.Generator, m *plan.Matmul, r *stripReader, to []byte) run.Step {
	own := g.Fork()
	p := newPacker(own, m, m.PackedType())
	g.Fail(own.Err)
	batches, _ := m.PackedBatches()
	total := m.ColumnCount()
	columns := tiling.BySize(total, total)
	depths := tiling.BySize(m.Depth, max(stripBytes/p.depthStep, leastStripDepth))
	if p.columnStep > p.depthStep {
		columns = tiling.BySize(total, tiling.RoundUp(tiling.CeilDiv(stripBytes, p.columnStep), p.panel))
		depths = tiling.BySize(m.Depth, m.Depth)
	}
	size := m.B.DType.Size()
	// From a word's first element to the end of its last.
	wordBytes := p.depthStep - p.depthStep/m.B.Packing.WordElements() + size
	panelBytes, perMatrix := m.Depth*p.panelRowBytes, columns.Count*depths.Count
	return own.Step(ir.Product(batches)*perMatrix, m.PackedBytes(p.panel), func(w gen.Workspace, task int) {
		first, width := columns.At(task % perMatrix / depths.Count)
		top, depth := depths.At(task % depths.Count)
		batch := task / perMatrix
		offset := (m.B.Offset+plan.OffsetOf(batch, batches, m.B.Strides))*size + first*p.columnStep + top*p.depthStep
		length := (width-1)*p.columnStep + (depth-1)*p.depthStep + wordBytes
		panels := to[(batch*tiling.CeilDiv(total, p.panel)+first/p.panel)*panelBytes+top*p.panelRowBytes:]
		r.read(offset, length, func(strip []byte) {
			p.pack(w.Args, panels, panelBytes, uint64(memory.Address(strip)), depth, width)
		})
	})
}

// packStrips is pack for a B in a file.
func (b *quantizedWeights) packStrips(r *stripReader, to []byte) run.Step {
	batches, _ := b.of.PackedBatches()
	source := &b.of.B
	stride := source.Strides[b.of.ColumnAxis()]
	strips := tiling.BySize(b.columns, tiling.RoundUp(tiling.CeilDiv(stripBytes, max(stride, 1)), b.Columns))
	return func(f *run.Frame) error {
		return f.Parallel(ir.Product(batches)*strips.Count, func(_ *run.Worker, task int) {
			batch := task / strips.Count
			first, width := strips.At(task % strips.Count)
			offset := source.Offset + plan.OffsetOf(batch, batches, source.Strides) + first*stride
			r.read(offset, (width-1)*stride+b.blocks*b.Bytes, func(strip []byte) {
				for column := 0; column < width; column += b.Columns {
					panel := to[b.panelOffset(batch, (first+column)/b.Columns):][:b.panelBytes()]
					b.packPanel(panel, strip, column*stride, stride, min(width-column, b.Columns))
				}
			})
		})
	}
}
