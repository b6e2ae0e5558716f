package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// packer copies a matmul's B into panels, each a few columns wide and contiguous along the depth.
type packer struct {
	copiers               tiling.ByLength[*gen.Loop]
	panel                 int
	depthStep, columnStep int // in bytes, at the source
	panelRowBytes         int

	rowCopier  *gen.Loop // if set, it fills several panels at once
	rowColumns int       // of all those
}

func newPacker(g *gen.Generator, m *plan.Matmul, to dtype.DType) *packer {
	panel, columnStride := m.B.Packing.Panel, m.B.Strides[m.ColumnAxis()]
	return &packer{
		copiers: tiling.ForLengths(tiling.BySize(m.ColumnCount(), panel), func(columns int) *gen.Loop {
			from := gen.Strided(m.B.DType, m.B.LastStride(), columnStride)
			return operandCopier(g, [2]int{m.Depth, columns}, from, gen.Strided(to, panel, 1), 0, m.B.Packing.Word)
		}),
		panel: panel, panelRowBytes: panel * to.Size(),
		depthStep: m.B.LastStride() * m.B.DType.Size(), columnStep: columnStride * m.B.DType.Size(),
	}
}

// packRowsOf has p read a B with contiguous rows across a task's panels, which lie so many elements apart.
// Going down one panel at a time, it would visit each row's page again for every cache line.
func (p *packer) packRowsOf(g *gen.Generator, m *plan.Matmul, panels, apart int) {
	const mostPanels = 8 // more would contend for the cache's ways
	if panels = min(panels, mostPanels); panels < 2 || m.B.Strides[m.ColumnAxis()] != 1 || m.B.Packing.Word != 0 {
		return
	}
	from, to := gen.Strided(m.B.DType, m.B.LastStride(), p.panel, 1), gen.Strided(m.DType, p.panel, apart, 1)
	p.rowCopier, p.rowColumns = g.Loop(plan.Copy([]int{1, panels, p.panel}, from, to), 0), panels*p.panel
}

// pack fills panels that start panelBytes apart.
func (p *packer) pack(frame []uint64, to []byte, panelBytes int, from uint64, depth, columns int) {
	first := 0
	for ; p.rowCopier != nil && first+p.rowColumns <= columns; first += p.rowColumns {
		p.rowCopier.Call(frame, depth, from+uint64(first*p.columnStep), gen.AddressOf(to[first/p.panel*panelBytes:]))
	}
	for ; first < columns; first += p.panel {
		width, panel := min(columns-first, p.panel), to[first/p.panel*panelBytes:][:depth*p.panelRowBytes]
		if width < p.panel {
			clear(panel) // the kernels read whole vectors, and subnormal rubbish would slow them
		}
		p.copiers.Of(width).Call(frame, depth, from+uint64(first*p.columnStep), uint64(memory.Address(panel)))
	}
}

// packedName names the packed form of a constant B. It says nothing of A, so every batch size shares it.
func packedName(m *plan.Matmul, known *gen.Constants) []byte {
	b := &m.B
	name := ir.AppendInts(nil, []int{
		int(known.Buffers[b.Buffer].ID()), int(b.DType), int(b.Blocks), int(b.Packing.Word), b.Packing.Panel, b.Offset,
		m.Depth, b.LastStride(), m.ColumnCount(), b.Strides[m.ColumnAxis()],
	})
	for axis, size := range b.Dims[:len(m.BatchDims())] {
		if size > 1 {
			name = ir.AppendInts(name, []int{size, b.Strides[axis]})
		}
	}
	return name
}

// Packed returns the packed form of a constant B, if some program has it.
func Packed(m *plan.Matmul, known *gen.Constants) *memory.Block {
	return known.Packs.Find(packedName(m.Untransposed().Table(), known))
}

// packConstant returns B in panels: [batch][panel][depth][column].
func packConstant(g *gen.Generator, m *plan.Matmul, known *gen.Constants, how packing) *memory.Block {
	if g.OnlyLists() {
		return nil
	}
	name, source := packedName(m, known), known.Buffers[m.B.Buffer]
	if found := known.Packs.Find(name); found != nil {
		return found
	}

	result, err := known.Packs.Allocate(how.bytes)
	g.Fail(err)
	switch {
	case g.Err != nil:
	case source.InFile() && readsForwards(m):
		packFromFile(g, known.Frame, how, source, result.Bytes)
	default:
		g.WithConstant(known, m.B.Buffer, func(buffers [][]byte) run.Step {
			return how.step(func(*run.Frame) ([][]byte, []byte) { return buffers, result.Bytes })
		})
	}
	if g.Err == nil {
		known.Packs.Add(name, result)
	}
	return result
}

// packing is a way to pack a whole B.
type packing struct {
	bytes  int
	step   func(where packPlaces) run.Step
	strips func(from *stripReader, to []byte) run.Step // for one in a file
}

// packPlaces returns the buffers that hold B, and the memory for its packed form.
type packPlaces func(f *run.Frame) (buffers [][]byte, to []byte)

func panelPacking(g *gen.Generator, m *plan.Matmul) packing {
	return packing{
		bytes:  m.PackedBytes(m.B.Packing.Panel),
		step:   func(where packPlaces) run.Step { return packWhole(g, m, where) },
		strips: func(from *stripReader, to []byte) run.Step { return packStrips(g, m, from, to) },
	}
}

// shared returns the step that packs B into the frame's shared memory.
func (how packing) shared() run.Step {
	pack := how.step(func(f *run.Frame) ([][]byte, []byte) { return f.Buffers, f.Shared })
	return func(f *run.Frame) error {
		if err := f.Share(how.bytes); err != nil {
			return err
		}
		return pack(f)
	}
}

// A task that packs reads what lies together: a few rows of several panels, or one panel far along the depth.
const (
	wideTaskPanels = 8
	wideTaskDepth  = 64
	deepTaskDepth  = 1024
)

// packWhole returns the step that packs all of B, a few panels and some of their depth at a time.
func packWhole(g *gen.Generator, m *plan.Matmul, where packPlaces) run.Step {
	own := g.Fork()
	p := newPacker(own, m, m.PackedType())
	g.Fail(own.Err)
	batches, _ := m.PackedBatches()
	total := m.ColumnCount()
	columns, depths := tiling.BySize(total, wideTaskPanels*p.panel), tiling.BySize(m.Depth, wideTaskDepth)
	if m.B.LastStride() == m.B.Packing.WordElements() {
		columns, depths = tiling.BySize(total, p.panel), tiling.BySize(m.Depth, deepTaskDepth)
	}
	panelBytes, perMatrix := m.Depth*p.panelRowBytes, columns.Count*depths.Count
	return own.Step(ir.Product(batches)*perMatrix, m.PackedBytes(p.panel)/4, func(w gen.Workspace, task int) {
		buffers, to := where(w.Frame)
		first, width := columns.At(task % perMatrix / depths.Count)
		top, depth := depths.At(task % depths.Count)
		batch := task / perMatrix
		from := gen.Locate(buffers, &m.B.Access, plan.OffsetOf(batch, batches, m.B.Strides))
		from += uint64(first*p.columnStep + top*p.depthStep)
		panel := batch*tiling.CeilDiv(total, p.panel) + first/p.panel
		p.pack(w.Args, to[panel*panelBytes+top*p.panelRowBytes:], panelBytes, from, depth, width)
	})
}
