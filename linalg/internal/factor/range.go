// Package factor has the blocked factorisations of one matrix: LU, Householder QR and triangular solves.
// Nearly all their arithmetic is in products. They divide their work by the sizes alone, never by the threads.
package factor

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// Range is the magnitudes at which some work is safe, and the powers of two that bring others there.
type Range struct{ Least, Greatest, Up, Down float64 }

// MatrixRange is for the largest element of a matrix. It leaves room for elements to grow, and to cancel.
// Going down loses the smallest ones, so it goes no further than it must.
func MatrixRange(dt dtype.DType) Range {
	if dt == dtype.F32 {
		return Range{0x1p-63, 0x1p103, 0x1p63, 0x1p-24}
	}
	return Range{0x1p-511, 0x1p999, 0x1p511, 0x1p-24}
}

// SquaresRange is for the largest element of a vector whose squares are summed.
func SquaresRange(dt dtype.DType) Range {
	if dt == dtype.F32 {
		return Range{0x1p-40, 0x1p40, 0x1p90, 0x1p-90}
	}
	return Range{0x1p-400, 0x1p400, 0x1p700, 0x1p-700}
}

// Scale returns the factor that brings a magnitude into the range.
func (r Range) Scale(magnitude float64) float64 {
	switch {
	case magnitude < r.Least:
		return r.Up
	case magnitude > r.Greatest:
		return r.Down
	}
	return 1
}

// Load copies a blas.RowMajor matrix, times the power of two that it returns, which keeps a factorisation in range.
func Load[T blas.Float](c *blas.Context, to, from blas.Matrix[T]) (scale T) {
	const elementsPerTask, elementsPerCycle = 1 << 13, 2
	bands := tiling.Evenly(from.Rows, elementsPerTask/from.Columns, blas.MostLanes)
	largest := blas.Alloc[T](c, bands.Count)
	c.Parallel(bands.Count, len(from.Data)/elementsPerCycle, func(c *blas.Context, band int) {
		first, rows := bands.At(band)
		largest[band] = blas.MaxAbs(c, from.Data[first*from.Columns:][:rows*from.Columns])
		blas.Copy(c, to.Block(first, 0, rows, to.Columns), from.Block(first, 0, rows, to.Columns))
	})
	scale = T(MatrixRange(blas.TypeOf[T]()).Scale(float64(slices.Max(largest))))
	Rescale(c, scale, to)
	return scale
}

// Rescale multiplies a matrix by a number.
func Rescale[T blas.Float](c *blas.Context, scale T, m blas.Matrix[T]) {
	if m.ColumnStride != 1 {
		m = m.T()
	}
	for row := 0; row < m.Rows && scale != 1; row++ {
		blas.Scale(c, scale, m.Row(row), m.Row(row))
	}
}

// NewColumns returns a matrix in scratch memory whose columns are contiguous.
func NewColumns[T blas.Float](c *blas.Context, rows, columns int) blas.Matrix[T] {
	return blas.NewMatrix[T](c, columns, rows).T()
}

// columnOf returns one column of such a matrix.
func columnOf[T blas.Float](m blas.Matrix[T], column int) []T {
	return m.Data[column*m.ColumnStride:][:m.Rows]
}

// leafWidth is the columns or rows at which recursion ends.
const leafWidth = 8

// half returns where to split so many columns or rows, between leaves.
func half(width int) int { return (width + 2*leafWidth - 1) / (2 * leafWidth) * leafWidth }

// blocking returns the width of a panel, and of the columns that one task updates by it.
// Wide panels make better products, but leave more work to one thread.
func blocking(side int) (panel, task int) {
	const leastForWide = 512
	if side < leastForWide {
		return 32, 64
	}
	return 64, 128
}
