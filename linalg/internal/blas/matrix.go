package blas

import (
	"unsafe"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// Float is the element types.
type Float interface{ float32 | float64 }

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// TypeOf returns F32 or F64.
func TypeOf[T Float]() dtype.DType {
	if sizeOf[T]() == 4 {
		return dtype.F32
	}
	return dtype.F64
}

// Matrix is a view of elements. One of its strides, which count elements, is 1.
type Matrix[T Float] struct {
	Data                    []T // from the first element on
	Rows, Columns           int
	RowStride, ColumnStride int
}

// RowMajor returns a view of whole rows.
func RowMajor[T Float](data []T, rows, columns int) Matrix[T] {
	return Matrix[T]{data[:rows*columns], rows, columns, columns, 1}
}

// NewMatrix returns a row-major matrix in scratch memory. Long rows
// take an odd number of cache lines, which spreads a column over a cache's sets.
func NewMatrix[T Float](c *Context, rows, columns int) Matrix[T] {
	line, stride := vm.CacheLine/sizeOf[T](), columns
	if columns > line {
		stride = tiling.RoundUp(columns, line) | line
	}
	return Matrix[T]{Alloc[T](c, rows*stride), rows, columns, stride, 1}
}

// T returns the transposed view.
func (m Matrix[T]) T() Matrix[T] {
	return Matrix[T]{m.Data, m.Columns, m.Rows, m.ColumnStride, m.RowStride}
}

// Block returns the view of so many rows and columns from one element on.
func (m Matrix[T]) Block(row, column, rows, columns int) Matrix[T] {
	if min(row, column, rows, columns) < 0 || row+rows > m.Rows || column+columns > m.Columns {
		panic("blas: a block is out of range")
	}
	var data []T
	if rows > 0 && columns > 0 {
		data = m.Data[row*m.RowStride+column*m.ColumnStride:]
	}
	return Matrix[T]{data, rows, columns, m.RowStride, m.ColumnStride}
}

// From returns the view of all that lies below and to the right of an element, with it.
func (m Matrix[T]) From(row, column int) Matrix[T] {
	return m.Block(row, column, m.Rows-row, m.Columns-column)
}

// At returns one element.
func (m Matrix[T]) At(row, column int) T { return m.Data[row*m.RowStride+column*m.ColumnStride] }

// Set changes one element.
func (m Matrix[T]) Set(row, column int, v T) { m.Data[row*m.RowStride+column*m.ColumnStride] = v }

// Row returns one row of a matrix whose ColumnStride is 1.
func (m Matrix[T]) Row(row int) []T { return m.Data[row*m.RowStride:][:m.Columns] }

// Clear sets every element to 0.
func (m Matrix[T]) Clear() {
	if m.ColumnStride != 1 {
		m = m.T()
	}
	for row := 0; row < m.Rows && m.Columns > 0; row++ {
		clear(m.Row(row))
	}
}

// SetIdentity puts ones on the diagonal, and zeros elsewhere.
func (m Matrix[T]) SetIdentity() {
	m.Clear()
	for i := range min(m.Rows, m.Columns) {
		m.Set(i, i, 1)
	}
}
