package matmul

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The rows of a convolution lie along several axes, and its depth in several segments. The kernels
// take a run of rows along the last such axis, and a piece of one segment, at a time.

// runFrom returns how many of at most count rows from row on are one run.
func (m *gemm) runFrom(row, count int) int {
	length := m.rowDims[len(m.rowDims)-1]
	return min(count, length-row%length)
}

// evenRows reports whether an access has one stride from each row to the next, even between runs.
func (m *gemm) evenRows(a *plan.Access) bool {
	strides := a.Strides[len(m.batches):m.columnAxis]
	return len(strides) == 1 || len(plan.Coalesce(m.rowDims, &strides)) == 1
}

func (m *gemm) segment() int { return m.Depth / ir.Product(m.Segments) }

// depthOffset returns where an index of the depth lies in A.
func (m *gemm) depthOffset(index int) int {
	if len(m.Segments) == 0 {
		return index * m.ADepth
	}
	return gen.OffsetOf(index/m.segment(), m.Segments, m.SegmentStrides) + index%m.segment()*m.ADepth
}

// needsStaging reports whether A is worth copying, a block at a time, to where the kernels read it best.
func (m *gemm) needsStaging(rows, columns int) bool {
	const shortestRun, shortestSegment = 2 * kernel.TileRows, 48
	segment := m.segment()
	switch {
	case m.A.DType != m.DType || m.Words.A != 0:
		return true
	case len(m.Segments) > 0 && (segment < shortestSegment || segment%tiling.CeilDiv(segment, mostDepth) != 0):
		return true
	case !m.evenRows(&m.A) && m.runFrom(0, rows) < shortestRun:
		return true
	}
	return m.transposesA() && rows > kernel.TileRows && columns > 2*m.panel
}

func (m *gemm) transposesA() bool { return max(m.ADepth, -m.ADepth) > m.Words.Count() }

// stager copies pieces of A into a worker's scratch memory.
type stager struct {
	to      gen.Region
	lengths []int
	copiers []*gen.Loop // one for each of lengths
}

func (m *gemm) placeA(g *gen.Generator, stages bool) {
	m.tile.ARow, m.tile.ADepth = m.A.Strides[m.rowAxis], m.ADepth
	if m.unevenA = !m.evenRows(&m.A); !stages {
		return
	}
	m.tile.ARow, m.tile.ADepth = g.Machine.Unaliased(m.depths.Size), 1
	s := &stager{to: g.Reserve(m.rows.Size * m.tile.ARow * m.DType.Size())}
	rows := m.rows.Total
	if m.unevenA {
		rows = 1 // so that any number can be asked for
	}
	for i := range m.depths.Count {
		top, depth := m.depths.At(i)
		for done := 0; done < depth; {
			length := m.pieceFrom(top+done, depth-done)
			if done += length; !slices.Contains(s.lengths, length) {
				from, to := gen.Strided(m.A.DType, m.A.Strides[m.rowAxis], m.ADepth), gen.Strided(m.DType, m.tile.ARow, 1)
				s.lengths, s.copiers = append(s.lengths, length), append(s.copiers, operandCopier(g, [2]int{rows, length}, from, to, 1, m.Words.A))
			}
		}
	}
	m.stager = s
}

// pieceFrom returns how much of at most depth, from an index on, is staged at once.
func (m *gemm) pieceFrom(index, depth int) int {
	if m.transposesA() {
		depth = min(depth, stagedDepth)
	}
	return min(depth, m.segment()-index%m.segment())
}

func (m *gemm) stageA(w *gen.Workspace, b *part, top, depth int) {
	s, size := m.stager, m.DType.Size()
	for row, rows := 0, b.rows; row < b.rows; row += rows {
		if m.unevenA {
			rows = m.runFrom(b.row+row, b.rows-row)
		}
		from, to := m.corner(w, &m.A, b, row), w.AddressOf(s.to)+uint64(row*m.tile.ARow*size)
		for done := 0; done < depth; {
			length := m.pieceFrom(top+done, depth-done)
			copier := s.copiers[slices.Index(s.lengths, length)]
			copier.Call(w.Args, rows, from+uint64(m.depthOffset(top+done)*m.A.DType.Size()), to+uint64(done*size))
			done += length
		}
	}
}

// multiplyRuns is one call of a product for each run of a block's rows. They share the prefetching.
func (m *gemm) multiplyRuns(w *gen.Workspace, b *part, p *gen.Microkernel, whole *gen.MicrokernelArgs, top int) {
	args, within := *whole, uint64(m.depthOffset(top)*m.A.DType.Size())
	for row := 0; row < b.rows; row += args.Rows {
		args.Rows = m.runFrom(b.row+row, b.rows-row)
		args.A, args.C = m.corner(w, &m.A, b, row)+within, whole.C+uint64(row*p.CRowBytes)
		args.Ahead, args.AheadBytes = whole.Ahead+uint64(whole.AheadBytes*row/b.rows), whole.AheadBytes*args.Rows/b.rows
		p.Call(w.Args, &args)
	}
}
