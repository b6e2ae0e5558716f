package native

import (
	"context"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// packer copies a matmul's B into panels, each a few columns wide and contiguous along the depth.
type packer struct {
	copiers               byLength[*loop]
	panel                 int
	depthStep, columnStep int // in bytes, at the source
	panelRowBytes         int
}

func (g *generator) packer(m *plan.Matmul, to dtype.DType) *packer {
	last := len(m.Epilogue.Dims) - 1
	panel, columnStride := kernel.PanelColumns(g.machine, m.DType), m.B.Strides[last]
	return &packer{
		copiers: forLengths(blocksOf(m.Epilogue.Dims[last], panel), func(columns int) *loop {
			return g.operandCopier([2]int{m.Depth, columns}, strided(m.B.DType, m.BDepth, columnStride), strided(to, panel, 1), 0, m.Words.B)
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
		p.copiers.of(width).call(frame, depth, from+uint64(first*p.columnStep), uint64(memory.Address(panel)))
	}
}

// Packs finds the packed form of a constant for as long as some program uses it.
type Packs struct {
	Brief   bool // they last only for one call, which is not worth mapping memory for
	weights lru.Weak[string, packed]
	slab    memory.Slab
	bytes   int
}

// Bytes returns the size of all that has been packed so far.
func (p *Packs) Bytes() int { return p.bytes }

func (p *Packs) allocate(size int) (*packed, error) {
	p.bytes += size
	if p.Brief {
		bytes, err := memory.Allocate(size)
		return &packed{Bytes: bytes}, err
	}
	block, err := p.slab.Allocate(size)
	return &block, err
}

// packed is a whole constant B, in its own type: [batch][panel][depth][column].
type packed = memory.Block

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
func (g *generator) packConstant(m *plan.Matmul, known *Constants, how packing) *packed {
	last, source := len(m.Epilogue.Dims)-1, known.Buffers[m.B.Buffer]
	columns := m.Epilogue.Dims[last]
	batches, _ := packedBatches(m)
	name := ir.AppendInts(nil, []int{int(source.ID()), int(m.B.DType), int(m.B.Blocks), int(m.Words.B), how.panel, m.B.Offset, m.Depth, m.BDepth, columns, m.B.Strides[last]})
	for axis, size := range batches {
		if size > 1 {
			name = ir.AppendInts(name, []int{size, m.B.Strides[axis]})
		}
	}
	if found := known.Packs.weights.Get(string(name)); found != nil {
		return found
	}

	result, err := known.Packs.allocate(how.bytes)
	g.fail(err)
	switch {
	case g.err != nil:
	case source.InFile() && readsForwards(m):
		g.packFromFile(known.Frame, how, source, result.Bytes)
	default:
		g.withConstant(known, m.B.Buffer, func(buffers [][]byte) run.Step {
			return how.step(func(*run.Frame) ([][]byte, []byte) { return buffers, result.Bytes })
		})
	}
	if g.err == nil {
		known.Packs.weights.Add(string(name), result)
	}
	return result
}

// withConstant runs the step that prepare returns for buffers which hold one constant, if only for that long.
func (g *generator) withConstant(known *Constants, buffer int, prepare func(buffers [][]byte) run.Step) {
	source := known.Buffers[buffer]
	if source.Bytes == nil {
		var err error
		if source.InFile() {
			source, err = source.Peek(context.Background())
		} else {
			source, err = known.Compute(buffer)
		}
		if err != nil {
			g.fail(err)
			return
		}
		defer source.Release()
	}
	buffers := make([][]byte, buffer+1)
	buffers[buffer] = source.Bytes
	if step := prepare(buffers); g.err == nil {
		g.fail(known.Frame.Run(step))
	}
}

// packing is a way to pack a whole B.
type packing struct {
	panel, bytes int
	step         func(where packPlaces) run.Step
	strips       func(from *stripReader, to []byte) run.Step // for one in a file
}

// packPlaces returns the buffers that hold B, and the memory for its packed form.
type packPlaces func(f *run.Frame) (buffers [][]byte, to []byte)

func (g *generator) panelPacking(m *plan.Matmul) packing {
	panel := kernel.PanelColumns(g.machine, m.DType)
	return packing{
		panel:  panel,
		bytes:  packedBytes(m, panel),
		step:   func(where packPlaces) run.Step { return g.packWhole(m, where) },
		strips: func(from *stripReader, to []byte) run.Step { return g.packStrips(m, from, to) },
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
	return estimate(ir.Product(batches), roundUp(m.Epilogue.Dims[len(m.Epilogue.Dims)-1], panel), m.Depth, packedType(m).Size())
}

// packWhole returns the step that packs all of B, a few panels and some of their depth at a time.
func (g *generator) packWhole(m *plan.Matmul, where packPlaces) run.Step {
	own := &generator{machine: g.machine}
	p := own.packer(m, packedType(m))
	g.fail(own.err)
	batches, _ := packedBatches(m)
	total := m.Epilogue.Dims[len(m.Epilogue.Dims)-1]
	columns, depths := blocksOf(total, 8*p.panel), blocksOf(m.Depth, stagedDepth)
	if m.BDepth == m.Words.Count() {
		columns, depths = blocksOf(total, p.panel), blocksOf(m.Depth, mostDepth)
	}
	panelBytes, perMatrix := m.Depth*p.panelRowBytes, columns.count*depths.count
	return own.step(ir.Product(batches)*perMatrix, packedBytes(m, p.panel)/4, func(w workspace, task int) {
		buffers, to := where(w.Frame)
		first, width := columns.at(task % perMatrix / depths.count)
		top, depth := depths.at(task % depths.count)
		batch := task / perMatrix
		from := locate(buffers, &m.B, offsetOf(batch, batches, m.B.Strides)) + uint64(first*p.columnStep+top*p.depthStep)
		p.pack(w.frame, to[(batch*ceilDiv(total, p.panel)+first/p.panel)*panelBytes+top*p.panelRowBytes:], panelBytes, from, depth, width)
	})
}
