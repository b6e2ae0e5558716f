package matmul

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// tasks is what all products share. A task computes one part of the result, and
// then runs the epilogue over it while it is in the cache.
type tasks struct {
	*plan.MatmulTasks
	batches, rowDims    []int
	rowAxis, columnAxis int  // the last of the rows' axes, and the one after it
	columnsFirst        bool // tasks with the same columns, not rows, are neighbours
	grouped             bool
	picker              picker
	rowUnit, columnUnit int // of the parts of a run that leaves padding out

	// The sums go where the result will be, or else to stagedC.
	result    *plan.Access
	stagedC   gen.Region
	cRow      int
	epilogues *tiling.ByLength[*gen.Loop] // nil if the sums are the result
	narrow    *gen.Loop                   // the epilogue for columnUnit columns, if a run may leave some out
}

func newTasks(p *plan.MatmulTasks, columnUnit int) tasks {
	return tasks{
		rowUnit: p.TileRows, columnUnit: columnUnit,
		MatmulTasks: p, batches: p.BatchDims(), rowDims: p.RowDims(),
		rowAxis: p.ColumnAxis() - 1, columnAxis: p.ColumnAxis(),
		grouped: p.Grouped(), picker: newPicker(&p.Matmul, p.Grouped() || p.B.Packing.When == plan.PackedOnce),
	}
}

// step returns the step that calls body for each part. weights is nil unless B is quantised.
func (t *tasks) step(g *gen.Generator, weights *quantizedWeights, body func(gen.Workspace, part)) run.Step {
	if t.grouped {
		return t.groupedStep(g, weights, body)
	}
	return gen.Needed(t.Epilogue.Dims, t.Epilogue.Needed, func(dims []int) run.Step {
		d := t.divide(dims, g.Machine.Threads)
		return g.Step(d.count(), d.cycles, func(w gen.Workspace, task int) {
			b := d.partOf(task)
			if len(t.batches)+len(t.picker.indices) > 0 {
				b.matrix = t.picker.matrixOf(w.Frame.Buffers, b.batch*t.Rows.Total)
			}
			body(w, b)
		})
	})
}

// placeC gives the sums their memory, and generates the epilogue.
func (t *tasks) placeC(g *gen.Generator) {
	l := t.Epilogue
	if t.StagesC {
		t.cRow = g.Machine.Unaliased(t.Columns.Size)
		t.stagedC = g.Reserve(t.Rows.Size * t.cRow * t.DType.Size())
	} else {
		t.result = &l.Accesses[l.Stores[0].Access]
		t.cRow = t.result.Strides[t.rowAxis]
		if len(l.Exprs) == 1 {
			return
		}
	}
	sums := gen.Strided(t.DType, make([]int, len(l.Dims))...)
	sums.Strides[t.rowAxis], sums.Strides[t.columnAxis] = t.cRow, 1
	epilogue := t.EpilogueFrom(sums)
	forColumns := func(columns int) *gen.Loop {
		sized := epilogue
		// A kernel for one row takes any number.
		sized.Dims = append(lists.Clone(l.Dims[:t.rowAxis]), 1, columns)
		return g.Loop(&sized, t.rowAxis)
	}
	epilogues := tiling.ForLengths(t.Columns, forColumns)
	t.epilogues = &epilogues
	if t.cuts(t.columnAxis, t.columnAxis) && t.columnUnit < t.Columns.Size {
		t.narrow = forColumns(t.columnUnit)
	}
}

// corner returns the address of the first element of one of a part's rows, in an array with the epilogue's axes.
func (t *tasks) corner(w *gen.Workspace, a *plan.Access, b *part, row int) uint64 {
	var offset int
	if t.grouped {
		offset = plan.OffsetOf(b.order[row], t.picker.dims, a.Strides)
	} else if b.batch > 0 || b.row+row > 0 { // a tiny product has only its first corner
		offset = plan.OffsetOf(b.batch, t.batches, a.Strides)
		offset += plan.OffsetOf(b.row+row, b.rowDims, a.Strides[len(t.batches):])
	}
	return gen.Locate(w.Frame.Buffers, a, offset+b.column*a.Strides[t.columnAxis])
}

// sumsOf returns where a part's sums go.
func (t *tasks) sumsOf(w *gen.Workspace, b *part) uint64 {
	if t.result != nil {
		return t.corner(w, t.result, b, 0)
	}
	return w.AddressOf(t.stagedC)
}

// runFrom returns how many of a part's rows, from one on, are one run along the last of the rows' axes.
func (t *tasks) runFrom(b *part, row int) int {
	if t.grouped {
		return t.neighbours(b, row)
	}
	length := b.rowDims[len(b.rowDims)-1]
	return min(b.rows-row, length-(b.row+row)%length)
}

// finish runs the epilogue, if there is one, over the sums at c.
func (t *tasks) finish(w *gen.Workspace, b *part, c uint64) {
	if t.epilogues == nil {
		return
	}
	if t.narrow == nil || b.columns == t.Columns.Size || b.columns == t.Columns.Total%t.Columns.Size {
		t.runEpilogue(w, b, t.epilogues.Of(b.columns), c)
		return
	}
	for strip := *b; strip.column < b.column+b.columns; strip.column += t.columnUnit {
		t.runEpilogue(w, &strip, t.narrow, c)
		c += uint64(t.columnUnit * t.DType.Size())
	}
}

func (t *tasks) runEpilogue(w *gen.Workspace, b *part, epilogue *gen.Loop, c uint64) {
	sums := len(t.Epilogue.Accesses)
	for row := 0; row < b.rows; {
		for i, a := range epilogue.Pointers {
			if i == sums {
				w.Args[kernel.LoopPointers+i] = c + uint64(row*t.cRow*t.DType.Size())
			} else {
				w.Args[kernel.LoopPointers+i] = t.corner(w, a, b, row)
			}
		}
		rows := t.runFrom(b, row)
		epilogue.Call(w.Args, rows)
		row += rows
	}
}
