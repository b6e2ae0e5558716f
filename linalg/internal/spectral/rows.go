package spectral

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// lineStart returns the first element of the line that holds a given one.
func lineStart[T blas.Float](element int) int { return element &^ (kernel.LineLength[T]() - 1) }

// newMatrix returns zeros in scratch memory, with rows padded to whole lines.
func newMatrix[T blas.Float](c *blas.Context, rows, columns int) blas.Matrix[T] {
	m := blas.NewMatrix[T](c, rows, tiling.RoundUp(columns, kernel.LineLength[T]()))
	eachRow(c, m, func(_ *blas.Context, i int) { clear(m.Row(i)) })
	return m.Block(0, 0, rows, columns)
}

func paddedRow[T blas.Float](m blas.Matrix[T], row int) []T {
	return m.Data[row*m.RowStride:][:lineStart[T](m.Columns+kernel.LineLength[T]()-1)]
}

// eachRange shares out the numbers up to count, in ranges of a length.
func eachRange(c *blas.Context, count, length, cycles int, body func(c *blas.Context, from, to int)) {
	c.Parallel(tiling.CeilDiv(count, length), cycles, func(c *blas.Context, task int) {
		body(c, task*length, min((task+1)*length, count))
	})
}

// eachRow shares out light work on the rows of a matrix.
func eachRow[T blas.Float](c *blas.Context, m blas.Matrix[T], body func(c *blas.Context, row int)) {
	const rowsPerTask = 64
	eachRange(c, m.Rows, rowsPerTask, m.Rows*m.Columns, func(c *blas.Context, from, to int) {
		for row := from; row < to; row++ {
			body(c, row)
		}
	})
}

const mostTasks = 8

// tasksFor divides a pass over so many elements. Each task has its own sums, so only the size may decide.
func tasksFor[T blas.Float](elements int) (tasks, cycles int) {
	const cyclesPerLine, leastTaskCycles = 3, 8_000
	cycles = elements / kernel.LineLength[T]() * cyclesPerLine
	// Adding up the tasks' sums is serial, so the count grows as the root of the work.
	tasks = 1
	for tasks < mostTasks && cycles >= 2*tasks*tasks*tasks*leastTaskCycles {
		tasks *= 2
	}
	return tasks, cycles
}

// subtractPanel subtracts row i of factorsᵀ panel, of which so many rows are in use, from the line of element i on.
func subtractPanel[T blas.Float](c *blas.Context, row []T, panel, factors blas.Matrix[T], used, i int, weights []T) {
	for l := range used {
		weights[l] = -factors.Data[l*factors.RowStride+i]
	}
	kernel.Combine(c, row, panel, 0, lineStart[T](i), weights[:used])
}

func negate[T blas.Float](x []T) {
	for i := range x {
		x[i] = -x[i]
	}
}

func fill[T blas.Float](x []T, value T) {
	for i := range x {
		x[i] = value
	}
}

func isF32[T blas.Float]() bool { return blas.TypeOf[T]() == dtype.F32 }

func roundoff[T blas.Float]() float64 {
	if isF32[T]() {
		return 0x1p-24
	}
	return 0x1p-53
}

// unitScale returns the power of two that takes a magnitude to between 1 and 2, or as near as a normal number can.
func unitScale(magnitude float64) float64 {
	const fractionBits, highestField = 52, 2046
	field := math.Float64bits(magnitude) >> fractionBits & 0x7ff
	return math.Float64frombits((highestField - min(field, highestField-1)) << fractionBits)
}

// normalize scales a matrix so that no square overflows, and none that matters underflows.
func normalize[T blas.Float](c *blas.Context, a blas.Matrix[T]) (scale float64, finite bool) {
	var largest T
	for i := range a.Rows {
		largest = max(largest, blas.MaxAbs(c, a.Row(i)))
	}
	scale = unitScale(float64(largest))
	if isF32[T]() {
		scale = min(max(scale, 0x1p-126), 0x1p126)
	}
	squares := 0.0
	for i := range a.Rows {
		blas.Scale(c, T(scale), a.Row(i), a.Row(i))
		squares += float64(blas.Dot(c, a.Row(i), a.Row(i)))
	}
	return scale, squares <= math.MaxFloat64
}
