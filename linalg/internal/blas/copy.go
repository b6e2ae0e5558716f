package blas

import (
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// Copy sets to from a matrix of the same sizes. Either may be a transposed view.
func Copy[T Float](c *Context, to, from Matrix[T]) {
	const bytesPerCycle = 8
	if to.Rows != from.Rows || to.Columns != from.Columns {
		panic("blas: the sizes of a copy differ")
	}
	if to.ColumnStride != 1 {
		to, from = to.T(), from.T()
	}
	cycles := to.Rows * to.Columns * sizeOf[T]() / bytesPerCycle
	if c.Shares(cycles) {
		shareCopy(c, to, from, cycles)
	} else {
		copyRows(c, to, from)
	}
}

func shareCopy[T Float](c *Context, to, from Matrix[T], cycles int) {
	const rowsPerTask = 64
	c.Parallel(tiling.CeilDiv(to.Rows, rowsPerTask), cycles, func(c *Context, task int) {
		first := task * rowsPerTask
		rows := min(rowsPerTask, to.Rows-first)
		copyRows(c, to.Block(first, 0, rows, to.Columns), from.Block(first, 0, rows, to.Columns))
	})
}

func copyRows[T Float](c *Context, to, from Matrix[T]) {
	switch {
	case to.Rows == 0 || to.Columns == 0:
	case from.ColumnStride == 1 && c.Machine != nil && to.Columns <= widestPanel:
		packRows(c, to.Data, to.RowStride, from)
	case from.ColumnStride == 1:
		for row := range to.Rows {
			copy(to.Row(row), from.Row(row))
		}
	case c.Machine == nil || min(to.Rows, to.Columns) < Lanes[T](c):
		for row := range to.Rows {
			for column, own := 0, to.Row(row); column < len(own); column++ {
				own[column] = from.At(row, column)
			}
		}
	default:
		transpose(c, to, from)
	}
}

// transposeKernel turns squares that lie one below the other into ones that lie side by side.
var transposeKernel = NewKernel(5, 1, func(w Writer, _ int) {
	from, to, fromStride, toStride := w.Variable(1), w.Variable(2), w.Variable(3), w.Variable(4)
	w.Repeat(w.Argument(0), func() {
		rows := make([]vm.Value, w.Lanes)
		for i := range rows {
			rows[i] = w.Read(from, w.Lanes)
			w.AdvanceBy(from, fromStride)
		}
		at := w.Copy(to)
		for _, column := range w.Transposed(rows) {
			w.Write(at, w.Lanes, column)
			w.AdvanceBy(at, toStride)
		}
		w.Advance(to, w.Machine.VectorBytes)
	})
})

// transpose covers the edges with squares that overlap the others.
func transpose[T Float](c *Context, to, from Matrix[T]) {
	const columnsAtOnce = 64 // whose cache lines are then used up before they are evicted
	lanes := Lanes[T](c)
	band := func(column, squares int) {
		for row := 0; row < to.Rows; row += lanes {
			row := min(row, to.Rows-lanes)
			Call[T](c, transposeKernel, 0, uint64(squares), Address(from.Data[row+column*from.ColumnStride:]),
				Address(to.Data[row*to.RowStride+column:]), Bytes[T](from.ColumnStride), Bytes[T](to.RowStride))
		}
	}
	for column := 0; column+lanes <= to.Columns; column += columnsAtOnce {
		band(column, min(columnsAtOnce, to.Columns-column)/lanes)
	}
	if to.Columns%lanes != 0 {
		band(to.Columns-lanes, 1)
	}
}
