package matmul

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// In a grouped product each row picks its matrix. Every run sorts the rows by their matrices, and a task takes some
// rows of one group. It gathers them from A, and its epilogue scatters their results.

// picker numbers the matrices of a B as they are packed.
type picker struct {
	indices      []plan.Indirect
	indexStrides []int // in matrices
	dims         []int // the batch axes and the rows'
	strides      []int // along dims, in matrices
}

// newPicker counts all the matrices of a table if wholeTable is set, and otherwise those of B's own batch axes.
func newPicker(m *plan.Matmul, wholeTable bool) picker {
	p := picker{dims: m.Epilogue.Dims[:m.ColumnAxis()]}
	if wholeTable {
		p.indices = m.B.Indirect
		m = m.Table()
	}
	_, strides := m.PackedBatches()
	p.indexStrides = strides[:len(p.indices)]
	p.strides = lists.Concat(strides[len(p.indices):], make([]int, m.RowAxes))
	return p
}

// matrixOf returns the matrix for a row, which is numbered along the batch axes too.
func (p *picker) matrixOf(buffers [][]byte, row int) int {
	matrix := plan.OffsetOf(row, p.dims, p.strides)
	for i, term := range p.indices {
		index := term.Index.Integer(buffers, plan.OffsetOf(row, p.dims, term.Index.Strides))
		matrix += int(index) * p.indexStrides[i]
	}
	return matrix
}

// grouping is the work of one run.
type grouping struct {
	matrices []int // those that are picked, by their numbers in the table
	ranges   []rowRange
}

// rowRange is some rows of a group.
type rowRange struct {
	group int
	rows  []int
}

// group divides each group evenly into ranges of no more than most rows.
// It takes so much of each axis as needed gives.
func (p *picker) group(buffers [][]byte, needed []int, most int) grouping {
	count, strides := ir.Product(p.dims), ir.Strides(p.dims)
	order := make([]int, ir.Product(needed))
	for i := range order {
		row := plan.OffsetOf(i, needed, strides)
		order[i] = p.matrixOf(buffers, row)*count + row
	}
	slices.Sort(order)
	var g grouping
	for len(order) > 0 {
		matrix, size := order[0]/count, 0
		for ; size < len(order) && order[size] < (matrix+1)*count; size++ {
			order[size] -= matrix * count
		}
		for rows := range slices.Chunk(order[:size], tiling.Evenly(size, most, 1).Size) {
			g.ranges = append(g.ranges, rowRange{len(g.matrices), rows})
		}
		g.matrices = append(g.matrices, matrix)
		order = order[size:]
	}
	return g
}

// groupedStep is step for a grouped product. If weights are not constant, it packs those that are picked.
func (t *tasks) groupedStep(g *gen.Generator, weights *quantizedWeights, body func(gen.Workspace, part)) run.Step {
	table := t.Table()
	tableDims, _ := table.PackedBatches()
	packsPicked := weights != nil && t.B.Packing.When == plan.PackedPerCall
	return func(f *run.Frame) error {
		needed := plan.NeededDims(t.picker.dims, t.Epilogue.Needed, f.Extents)
		work := t.picker.group(f.Buffers, needed, t.Rows.Size)
		startOf := func(group int) int {
			return table.B.Offset + plan.OffsetOf(work.matrices[group], tableDims, table.B.Strides)
		}
		if packsPicked {
			if err := weights.packPicked(f, len(work.matrices), startOf); err != nil {
				return err
			}
		}
		return g.Step(len(work.ranges)*t.Columns.Count, t.Cycles, func(w gen.Workspace, task int) {
			r := &work.ranges[task/t.Columns.Count]
			b := part{order: r.rows, rows: len(r.rows), matrix: work.matrices[r.group], start: startOf(r.group)}
			b.column, b.columns = t.Columns.At(task % t.Columns.Count)
			b.shared = task / t.Columns.Count
			if t.columnsFirst {
				b.shared = task // no other task is known to pack the same part of B
			}
			if packsPicked {
				b.matrix = r.group
			}
			body(w, b)
		})(f)
	}
}

// neighbours returns how many of a grouped part's rows, from one on, follow each other along the last of their axes.
func (t *tasks) neighbours(b *part, row int) int {
	first, length := b.order[row], t.rowDims[len(t.rowDims)-1]
	most, count := min(b.rows-row, length-first%length), 1
	for count < most && b.order[row+count] == first+count {
		count++
	}
	return count
}
