package matmul

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
)

const (
	// leastFetchedBytes is the size below which an array is likely to be in the cache already.
	leastFetchedBytes = 256 << 10
	// leastFetchedSlice is the same for a few rows by constant weights. In a recurrent layer those are a
	// new slice of a large array at every step.
	leastFetchedSlice = 8 << 10
	// shallowestFetching is the least depth behind which a tile can hide a fetch.
	shallowestFetching = 32
	// mostFetchedBytes keeps what is fetched from pushing out what is being multiplied.
	mostFetchedBytes = 384 << 10
)

// lookahead has the microkernel prefetch what a task's epilogue will touch, and what will be packed next. Those lie in
// short runs far apart, which the processor does not predict, and in training they were last used long before.
type lookahead struct {
	list     gen.Region
	epilogue []*plan.Access
	ofA, ofB bool
}

// newLookahead returns nil if nothing is worth fetching.
func newLookahead(g *gen.Generator, m *gemm) *lookahead {
	leastBytes := leastFetchedBytes
	if m.Rows.Size <= 2*kernel.TileRows {
		if m.B.Packing.When != plan.PackedOnce || m.Rows.Size < kernel.TileRows/2 || m.constant == nil {
			return nil
		}
		leastBytes = leastFetchedSlice
	}
	if m.grouped || m.tile.Across || m.Depth < shallowestFetching {
		return nil
	}
	isCold := func(a *plan.Access, dims []int) bool {
		bytes := a.DType.Size()
		for axis, size := range dims {
			if a.Strides[axis] != 0 {
				bytes = tiling.Estimate(bytes, size)
			}
		}
		return bytes >= leastBytes && a.Buffer != plan.NoBuffer && len(a.Indirect) == 0
	}
	l := &lookahead{
		ofA: m.stager != nil && !m.unevenA && len(m.segments) == 0 && isCold(&m.A.Access, m.A.Dims),
		ofB: m.transposer != nil || m.packer != nil && isCold(&m.B.Access, m.B.Dims),
	}
	for i := range m.Epilogue.Accesses {
		a := &m.Epilogue.Accesses[i]
		same := func(other *plan.Access) bool { return other.Buffer == a.Buffer && other.Offset == a.Offset }
		if a != m.result && a.Strides[m.columnAxis] == 1 && isCold(a, m.Epilogue.Dims) &&
			!slices.ContainsFunc(l.epilogue, same) {
			l.epilogue = append(l.epilogue, a)
		}
	}
	if !l.ofA && !l.ofB && l.epilogue == nil {
		return nil
	}
	l.list = g.ReserveFetches(mostFetchedBytes)
	return l
}

// fetches lists what is to be fetched while a range of the depth is multiplied.
func (l *lookahead) fetches(w *gen.Workspace, m *gemm, b *part, top, depth int) gen.Fetches {
	list := w.FetchesIn(l.list)
	next, nextTop := *b, top+depth
	if nextTop >= m.Depth {
		l.listEpilogue(&list, w, m, b)
		next, nextTop = b.next(), 0
	}
	nextDepth := min(m.depths.Size, m.Depth-nextTop)
	movesOn := nextTop != top || next.batch != b.batch
	if l.ofB && next.rows > 0 && (movesOn || next.column != b.column) {
		if m.transposer != nil {
			m.transposer.listSource(&list, w, m, &next, nextTop, nextDepth)
		} else {
			listMatrix(&list, m.unpackedAt(w, &next, nextTop), &m.B, next.columns, m.columnAxis, nextDepth)
		}
	}
	if l.ofA && next.rows > 0 && (movesOn || next.row != b.row) {
		start := m.corner(w, &m.A.Access, &next, 0) + uint64(m.depthOffset(nextTop)*m.A.DType.Size())
		listMatrix(&list, start, &m.A, next.rows, m.rowAxis, nextDepth)
	}
	calls := tiling.CeilDiv(b.columns, m.strips[0].columns) * m.pieces(depth).Count
	list.Spread(calls * tiling.CeilDiv(b.rows, kernel.TileRows))
	return list
}

func (l *lookahead) listEpilogue(list *gen.Fetches, w *gen.Workspace, m *gemm, b *part) {
	for _, a := range l.epilogue {
		size := a.DType.Size()
		for row := 0; row < b.rows; {
			rows := m.runFrom(b, row)
			list.Add(m.corner(w, a, b, row), b.columns*size, rows, a.Strides[m.rowAxis]*size)
			row += rows
		}
	}
}

// listMatrix adds so many indices of one of an operand's axes, for a range of its depth.
func listMatrix(list *gen.Fetches, start uint64, o *plan.Operand, count, axis, depth int) {
	size := o.DType.Size()
	if o.LastStride() == 1 {
		list.Add(start, depth*size, count, o.Strides[axis]*size)
	} else if o.Strides[axis] == 1 {
		list.Add(start, count*size, depth, o.LastStride()*size)
	}
}

// next returns the part that the same thread is likely to take next. After the last it has no rows.
func (b *part) next() part {
	if b.task+1 == b.division.count() {
		return part{}
	}
	return b.division.partOf(b.task + 1)
}
