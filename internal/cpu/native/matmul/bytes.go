package matmul

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// mostSpans is how many spans weights may take for each that small ones would. At 1.6, 16-bit words are as good.
const mostSpans = 1.4

// byteGEMM takes a few rows of a task's part at a time through the whole depth, a panel after another.
type byteGEMM struct {
	tasks
	panel   kernel.BytePanel
	weights *memory.Block // a panelPlace for each panel, and then the panels
	kernels tiling.ByLength[*run.Code]
	sums    gen.Region
}

// panelPlace says where a panel is among the packed weights, and how long.
type panelPlace struct{ offset, spans int64 }

const panelPlaceBytes = 16

// PrepareBytes returns the step for a product of bytes, or for its fallback if the weights are too large.
func PrepareBytes(g *gen.Generator, p *plan.ByteGEMM, known *gen.Constants) run.Step {
	m := &byteGEMM{tasks: newTasks(&p.MatmulTasks, p.Fallback.Strip), panel: kernel.NewBytePanel(g.VM)}
	m.rowUnit = kernel.ByteUnroll
	if !g.OnlyLists() {
		m.weights = m.packedWeights(g, p, known)
		if m.weights == nil {
			return PrepareGEMM(g, p.Fallback, known)
		}
	}
	m.placeC(g)
	m.kernels = tiling.ForLengths(m.panels(), func(columns int) *run.Code {
		return g.Code(kernel.ByteGEMM{Columns: columns, ARow: m.A.Strides[m.rowAxis], CRow: m.cRow})
	})
	m.sums = g.Reserve(tiling.RoundUp(m.TileRows, kernel.ByteUnroll) * m.panel.LineBytes())
	return m.step(g, nil, m.run)
}

func (m *byteGEMM) panels() tiling.Axis { return tiling.BySize(m.Columns.Total, m.panel.Columns) }

// packedWeights returns nil if the fallback is to run.
func (m *byteGEMM) packedWeights(g *gen.Generator, p *plan.ByteGEMM, known *gen.Constants) (packed *memory.Block) {
	name := packedName(&p.Matmul, known)
	packed = known.Packs.Find(name)
	// Packing is slower than the fallback's, which one call would not repay.
	if packed != nil || known.Packs.Brief || Packed(&p.Fallback.Matmul, known) != nil {
		return packed
	}
	g.WithConstant(known, m.B.Buffer, func(buffers [][]byte) run.Step {
		return func(f *run.Frame) (err error) {
			packed, err = m.pack(f, known.Packs, buffers)
			return err
		}
	})
	if packed != nil && g.Err == nil {
		known.Packs.Add(name, packed)
	}
	return packed
}

// pack returns nil if the weights take too many spans.
func (m *byteGEMM) pack(f *run.Frame, packs *gen.Packs, buffers [][]byte) (*memory.Block, error) {
	panels := m.panels()
	source := func(panel int) *kernel.ByteWeights {
		first, columns := panels.At(panel)
		stride := m.B.Strides[m.columnAxis]
		return &kernel.ByteWeights{
			Data: buffers[m.B.Buffer], Start: m.B.Offset + first*stride,
			Depth: m.Depth, Columns: columns, DepthStride: m.B.LastStride(), ColumnStride: stride,
		}
	}
	spans := make([]int, panels.Count)
	err := f.Parallel(panels.Count, func(_ *run.Worker, panel int) { spans[panel] = m.panel.Spans(source(panel)) })
	if err != nil {
		return nil, err
	}

	places := make([]panelPlace, panels.Count)
	bytes, allSpans := memory.Align(panels.Count*panelPlaceBytes), 0
	for panel, count := range spans {
		places[panel] = panelPlace{int64(bytes), int64(count)}
		bytes += m.panel.Bytes(count)
		allSpans += count
	}
	if float64(allSpans) > mostSpans*float64(panels.Count*tiling.CeilDiv(m.Depth, kernel.SpanDepth)) {
		return nil, nil
	}
	packed, err := packs.Allocate(bytes)
	if err != nil {
		return nil, err
	}
	copy(memory.As[panelPlace](packed.Bytes), places)
	return packed, f.Parallel(panels.Count, func(_ *run.Worker, panel int) {
		to := packed.Bytes[places[panel].offset:][:m.panel.Bytes(spans[panel])]
		m.panel.Pack(to, source(panel), spans[panel])
	})
}

func (m *byteGEMM) run(w gen.Workspace, b part) {
	a, c := m.corner(&w, &m.A.Access, &b, 0), m.sumsOf(&w, &b)
	places := memory.As[panelPlace](m.weights.Bytes)
	tiles := tiling.Evenly(b.rows, m.TileRows, kernel.ByteUnroll)
	for first := 0; first < b.columns; first += m.panel.Columns {
		place := places[(b.column+first)/m.panel.Columns]
		panel := gen.AddressOf(m.weights.Bytes) + uint64(place.offset)
		code := m.kernels.Of(min(b.columns-first, m.panel.Columns))
		for tile := range tiles.Count {
			row, rows := tiles.At(tile)
			w.Args[kernel.ByteInA] = a + uint64(row*m.A.Strides[m.rowAxis])
			w.Args[kernel.BytePanelAt] = panel
			w.Args[kernel.ByteSpans] = uint64(place.spans)
			w.Args[kernel.ByteStarts] = panel + uint64(m.panel.StartsAt(int(place.spans)))
			w.Args[kernel.ByteSums] = w.AddressOf(m.sums)
			w.Args[kernel.ByteOut] = c + uint64((row*m.cRow+first)*m.DType.Size())
			w.Args[kernel.ByteRows] = uint64(rows)
			w.Args[kernel.ByteTurns] = uint64(rows / kernel.ByteUnroll)
			w.Args[kernel.ByteRest] = uint64(rows % kernel.ByteUnroll)
			code.Call(w.Args)
		}
	}
	m.finish(&w, &b, c)
}
