package matmul

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
)

// The rows of an implicit GEMM lie along several axes, and its depth in several segments. The kernels
// take a run of rows along the last such axis, and a piece of one segment, at a time.

// depthOffset returns where an index of the depth lies in A.
func (m *gemm) depthOffset(index int) int {
	if len(m.segments) == 0 {
		return index * m.A.LastStride()
	}
	segment := m.SegmentDepth()
	return plan.OffsetOf(index/segment, m.segments, m.segmentStrides) + index%segment*m.A.LastStride()
}

// stager copies pieces of A into a worker's scratch memory.
type stager struct {
	to        gen.Region
	mostDepth int
	lengths   []int
	copiers   []*gen.Loop // one for each of lengths
}

func (m *gemm) placeA(g *gen.Generator, stagedDepth int) {
	m.segments, m.segmentStrides = m.Segments()
	m.unevenA = m.grouped || !m.EvenRows(&m.A.Access)
	rowStride := m.A.Strides[m.rowAxis]
	if m.A.Packing.When == plan.InPlace {
		m.tile.ARow, m.tile.ADepth = rowStride, m.A.LastStride()
		return
	}
	m.tile.ARow, m.tile.ADepth = g.Machine.Unaliased(m.depths.Size), 1
	s := &stager{to: g.Reserve(m.Rows.Size * m.tile.ARow * m.DType.Size()), mostDepth: stagedDepth}
	m.stager = s
	m.rowUnit *= 2 // which suits transposing loads
	rows := m.Rows.Total
	if m.unevenA {
		rows = 1 // so that any number can be asked for
	}
	for i := range m.depths.Count {
		top, depth := m.depths.At(i)
		for done := 0; done < depth; {
			length := m.pieceFrom(top+done, depth-done)
			done += length
			if slices.Contains(s.lengths, length) {
				continue
			}
			from := gen.Strided(m.A.DType, rowStride, m.A.LastStride())
			to := gen.Strided(m.DType, m.tile.ARow, 1)
			s.lengths = append(s.lengths, length)
			s.copiers = append(s.copiers, operandCopier(g, [2]int{rows, length}, from, to, 1, m.A.Packing.Word))
		}
	}
}

// pieceFrom returns how much of at most depth, from an index on, is staged at once.
func (m *gemm) pieceFrom(index, depth int) int {
	segment := m.SegmentDepth()
	return min(depth, m.stager.mostDepth, segment-index%segment)
}

func (m *gemm) stageA(w *gen.Workspace, b *part, top, depth int) {
	s, size := m.stager, m.DType.Size()
	whole := min(m.depths.Size, m.Depth-top) // with its padding, for which the copiers were made
	for row, rows := 0, b.rows; row < b.rows; row += rows {
		if m.unevenA {
			rows = m.runFrom(b, row)
		} else if m.Epilogue.Needed != nil { // as the copiers step
			rows = min(tiling.RoundUp(rows, vm.ColumnsPerLoad), m.Rows.Total-b.row)
		}
		from := m.corner(w, &m.A.Access, b, row)
		to := w.AddressOf(s.to) + uint64(row*m.tile.ARow*size)
		for done := 0; done < depth; {
			length := m.pieceFrom(top+done, whole-done)
			copier := s.copiers[slices.Index(s.lengths, length)]
			copier.Call(w.Args, rows, from+uint64(m.depthOffset(top+done)*m.A.DType.Size()), to+uint64(done*size))
			done += length
		}
	}
}

// multiplyRuns is one call of a microkernel for each run of a part's rows. They share the prefetching.
func (m *gemm) multiplyRuns(w *gen.Workspace, b *part, p *gen.Microkernel, whole *gen.MicrokernelArgs, top int) {
	args, within := *whole, uint64(m.depthOffset(top)*m.A.DType.Size())
	for row := 0; row < b.rows; row += args.Rows {
		args.Rows = m.runFrom(b, row)
		args.A = m.corner(w, &m.A.Access, b, row) + within
		args.C = whole.C + uint64(row*p.CRowBytes)
		args.Ahead = whole.Ahead + uint64(whole.AheadBytes*row/b.rows)
		args.AheadBytes = whole.AheadBytes * args.Rows / b.rows
		p.Call(w.Args, &args)
	}
}
