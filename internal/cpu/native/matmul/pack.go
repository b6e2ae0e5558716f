package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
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
}

func newPacker(g *gen.Generator, m *plan.Matmul, to dtype.DType) *packer {
	last := len(m.Epilogue.Dims) - 1
	panel, columnStride := kernel.PanelColumns(g.VM, m.DType), m.B.Strides[last]
	return &packer{
		copiers: tiling.ForLengths(tiling.BySize(m.Epilogue.Dims[last], panel), func(columns int) *gen.Loop {
			return operandCopier(g, [2]int{m.Depth, columns}, gen.Strided(m.B.DType, m.BDepth, columnStride), gen.Strided(to, panel, 1), 0, m.Words.B)
		}),
		panel: panel, panelRowBytes: panel * to.Size(),
		depthStep: m.BDepth * m.B.DType.Size(), columnStep: columnStride * m.B.DType.Size(),
	}
}

// pack fills panels that start panelBytes apart.
func (p *packer) pack(frame []uint64, to []byte, panelBytes int, from uint64, depth, columns int) {
	for first := 0; first < columns; first += p.panel {
		width, panel := min(columns-first, p.panel), to[first/p.panel*panelBytes:][:depth*p.panelRowBytes]
		if width < p.panel {
			clear(panel) // the kernels read whole vectors, and subnormal rubbish would slow them
		}
		p.copiers.Of(width).Call(frame, depth, from+uint64(first*p.columnStep), uint64(memory.Address(panel)))
	}
}

// packedBatches returns the batch axes as a packed B has them: of size 1 where B repeats.
func packedBatches(m *plan.Matmul) (dims, strides []int) {
	dims = append(dims, m.BatchDims()...)
	for axis := range dims {
		if m.B.Strides[axis] == 0 {
			dims[axis] = 1
		}
	}
	strides = ir.Strides(dims)
	for axis := range dims {
		if dims[axis] == 1 {
			strides[axis] = 0
		}
	}
	return dims, strides
}

// packConstant returns B in panels. What names the result says nothing of A, so every batch size shares it.
func packConstant(g *gen.Generator, m *plan.Matmul, known *gen.Constants, how packing) *memory.Block {
	last, source := len(m.Epilogue.Dims)-1, known.Buffers[m.B.Buffer]
	columns := m.Epilogue.Dims[last]
	batches, _ := packedBatches(m)
	name := ir.AppendInts(nil, []int{int(source.ID()), int(m.B.DType), int(m.B.Blocks), int(m.Words.B), how.panel, m.B.Offset, m.Depth, m.BDepth, columns, m.B.Strides[last]})
	for axis, size := range batches {
		if size > 1 {
			name = ir.AppendInts(name, []int{size, m.B.Strides[axis]})
		}
	}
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
	panel, bytes int
	step         func(where packPlaces) run.Step
	strips       func(from *stripReader, to []byte) run.Step // for one in a file
}

// packPlaces returns the buffers that hold B, and the memory for its packed form.
type packPlaces func(f *run.Frame) (buffers [][]byte, to []byte)

func panelPacking(g *gen.Generator, m *plan.Matmul) packing {
	panel := kernel.PanelColumns(g.VM, m.DType)
	return packing{
		panel:  panel,
		bytes:  packedBytes(m, panel),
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

func packedBytes(m *plan.Matmul, panel int) int {
	batches, _ := packedBatches(m)
	return tiling.Estimate(ir.Product(batches), tiling.RoundUp(m.Epilogue.Dims[len(m.Epilogue.Dims)-1], panel), m.Depth, packedType(m).Size())
}

// packWhole returns the step that packs all of B, a few panels and some of their depth at a time.
func packWhole(g *gen.Generator, m *plan.Matmul, where packPlaces) run.Step {
	own := g.Fork()
	p := newPacker(own, m, packedType(m))
	g.Fail(own.Err)
	batches, _ := packedBatches(m)
	total := m.Epilogue.Dims[len(m.Epilogue.Dims)-1]
	columns, depths := tiling.BySize(total, 8*p.panel), tiling.BySize(m.Depth, stagedDepth)
	if m.BDepth == m.Words.Count() {
		columns, depths = tiling.BySize(total, p.panel), tiling.BySize(m.Depth, mostDepth)
	}
	panelBytes, perMatrix := m.Depth*p.panelRowBytes, columns.Count*depths.Count
	return own.Step(ir.Product(batches)*perMatrix, packedBytes(m, p.panel)/4, func(w gen.Workspace, task int) {
		buffers, to := where(w.Frame)
		first, width := columns.At(task % perMatrix / depths.Count)
		top, depth := depths.At(task % depths.Count)
		batch := task / perMatrix
		from := gen.Locate(buffers, &m.B, gen.OffsetOf(batch, batches, m.B.Strides)) + uint64(first*p.columnStep+top*p.depthStep)
		p.pack(w.Args, to[(batch*tiling.CeilDiv(total, p.panel)+first/p.panel)*panelBytes+top*p.panelRowBytes:], panelBytes, from, depth, width)
	})
}
