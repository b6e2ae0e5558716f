package matmul

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

const (
	// weightsPerBundle is the fewest weights for each bundle of their excess. With fewer, 16-bit words are as good.
	weightsPerBundle = 36
	// bundlesPerPanel is what it costs a panel to have any excess, whose sums it must transpose.
	bundlesPerPanel = 14
)

// byteGEMM takes a few rows of a task's part at a time through the whole depth, a panel after another.
type byteGEMM struct {
	tasks
	panel   kernel.BytePanel
	weights *memory.Block // a panelPlace for each panel, and then the panels
	kernels tiling.ByLength[*run.Code]
	sums    gen.Region

	// These are for weights that have an excess.
	groupRows           int
	transpose           *run.Code
	excesses            []*run.Code // for one group of rows, for two, and so on
	transposed, columns gen.Region
}

// panelPlace says where a panel is among the packed weights, and how many bundles its excess takes.
type panelPlace struct{ offset, bundles int64 }

const panelPlaceBytes = 16

// PrepareBytes returns the step for a product of bytes, or for its fallback if the weights are too large.
func PrepareBytes(g *gen.Generator, p *plan.ByteGEMM, known *gen.Constants) run.Step {
	m := &byteGEMM{tasks: newTasks(&p.MatmulTasks, p.Fallback.Strip), panel: kernel.NewBytePanel(g.VM, p.Depth)}
	m.rowUnit = kernel.ByteUnroll
	if !g.OnlyLists() {
		m.weights = m.packedWeights(g, p, known)
		if m.weights == nil {
			return PrepareGEMM(g, p.Fallback, known)
		}
	}
	m.placeC(g)
	m.kernels = tiling.ForLengths(m.panels(), func(columns int) *run.Code {
		return g.Code(kernel.ByteGEMM{Columns: columns, Depth: m.Depth, ARow: m.A.Strides[m.rowAxis], CRow: m.cRow})
	})
	m.sums = g.Reserve(kernel.ByteTileRows * m.panel.LineBytes())
	if g.OnlyLists() || slices.ContainsFunc(m.places(), panelPlace.hasExcess) {
		m.prepareExcess(g)
	}
	return m.step(g, nil, m.run)
}

func (m *byteGEMM) prepareExcess(g *gen.Generator) {
	m.groupRows = kernel.ByteGroupRows(g.VM)
	m.transpose = g.Code(kernel.ByteTranspose{Depth: m.Depth, ARow: m.A.Strides[m.rowAxis]})
	for groups := 1; groups*m.groupRows <= kernel.ByteTileRows; groups++ {
		m.excesses = append(m.excesses, g.Code(kernel.ByteExcess{Depth: m.Depth, Groups: groups}))
	}
	m.transposed = g.Reserve(tiling.CeilDiv(m.Rows.Size, kernel.ByteTileRows) * m.panel.TransposedBytes())
	m.columns = g.Reserve(m.sums.Bytes)
}

func (p panelPlace) hasExcess() bool { return p.bundles > 0 }

func (m *byteGEMM) panels() tiling.Axis { return tiling.BySize(m.Columns.Total, m.panel.Columns) }

func (m *byteGEMM) places() []panelPlace {
	return memory.As[panelPlace](m.weights.Bytes)[:m.panels().Count]
}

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

// pack returns nil if the weights have too much excess.
func (m *byteGEMM) pack(f *run.Frame, packs *gen.Packs, buffers [][]byte) (*memory.Block, error) {
	panels := m.panels()
	contents, places := make([][]byte, panels.Count), make([]panelPlace, panels.Count)
	err := f.Parallel(panels.Count, func(_ *run.Worker, panel int) {
		first, columns := panels.At(panel)
		stride := m.B.Strides[m.columnAxis]
		content, bundles := m.panel.Pack(&kernel.ByteWeights{
			Data: buffers[m.B.Buffer], Start: m.B.Offset + first*stride,
			Columns: columns, DepthStride: m.B.LastStride(), ColumnStride: stride,
		})
		contents[panel], places[panel].bundles = content, int64(bundles)
	})
	if err != nil {
		return nil, err
	}

	bytes, bundles := memory.Align(panels.Count*panelPlaceBytes), 0
	for panel, content := range contents {
		places[panel].offset = int64(bytes)
		bytes += memory.Align(len(content))
		if places[panel].hasExcess() {
			bundles += int(places[panel].bundles) + bundlesPerPanel
		}
	}
	if bundles > panels.Count*m.panel.Columns*m.Depth/weightsPerBundle {
		return nil, nil
	}
	packed, err := packs.Allocate(bytes)
	if err != nil {
		return nil, err
	}
	copy(memory.As[panelPlace](packed.Bytes), places)
	for panel, content := range contents {
		copy(packed.Bytes[places[panel].offset:], content)
	}
	return packed, nil
}

func (m *byteGEMM) run(w gen.Workspace, b part) {
	a, c := m.corner(&w, &m.A.Access, &b, 0), m.sumsOf(&w, &b)
	places, tiles := m.places(), tiling.BySize(b.rows, kernel.ByteTileRows)
	if m.transpose != nil && w.Holds != b.shared {
		w.Holds = b.shared
		m.transposeRows(&w, a, b.rows)
	}
	for tile := range tiles.Count {
		row, rows := tiles.At(tile)
		for first := 0; first < b.columns; first += m.panel.Columns {
			place := places[(b.column+first)/m.panel.Columns]
			panel := gen.AddressOf(m.weights.Bytes) + uint64(place.offset)
			code := m.kernels.Of(min(b.columns-first, m.panel.Columns))
			fresh := rows
			if place.hasExcess() {
				m.startWithExcess(&w, place, tile, rows)
				fresh = 0
			}
			w.Args[kernel.ByteInA] = a + uint64(row*m.A.Strides[m.rowAxis])
			w.Args[kernel.BytePanelAt] = panel
			w.Args[kernel.ByteSums] = w.AddressOf(m.sums)
			w.Args[kernel.ByteFresh] = uint64(fresh)
			w.Args[kernel.ByteOut] = c + uint64((row*m.cRow+first)*m.DType.Size())
			w.Args[kernel.ByteRows] = uint64(rows)
			w.Args[kernel.ByteTurns] = uint64(rows / kernel.ByteUnroll)
			w.Args[kernel.ByteRest] = uint64(rows % kernel.ByteUnroll)
			code.Call(w.Args)
		}
	}
	m.finish(&w, &b, c)
}

// transposeRows transposes so many rows of A from an address on. The kernel takes only whole groups.
func (m *byteGEMM) transposeRows(w *gen.Workspace, a uint64, rows int) {
	buffer, stride := w.Frame.Buffers[m.A.Buffer], m.A.Strides[m.rowAxis]
	start := int(a - gen.AddressOf(buffer))
	for first := 0; first < rows; first += m.groupRows {
		tile, within := first/kernel.ByteTileRows, first%kernel.ByteTileRows
		group := w.BytesOf(m.transposed)[tile*m.panel.TransposedBytes()+2*within:]
		if first+m.groupRows <= rows {
			gen.CallWith(m.transpose, w.Args, a+uint64(first*stride), gen.AddressOf(group))
			continue
		}
		for row := first; row < rows; row++ {
			m.panel.TransposeRow(group, buffer[start+row*stride:], row-first)
		}
	}
}

// startWithExcess starts the sums of a tile with its product by a panel's excess.
func (m *byteGEMM) startWithExcess(w *gen.Workspace, place panelPlace, tile, rows int) {
	w.Args[kernel.ExcessTile] = w.AddressOf(m.transposed) + uint64(tile*m.panel.TransposedBytes())
	w.Args[kernel.ExcessPanel] = gen.AddressOf(m.weights.Bytes) + uint64(place.offset)
	w.Args[kernel.ExcessBundles] = uint64(place.bundles)
	w.Args[kernel.ExcessColumns] = w.AddressOf(m.columns)
	w.Args[kernel.ExcessSums] = w.AddressOf(m.sums)
	m.excesses[(rows-1)/m.groupRows].Call(w.Args)
}
