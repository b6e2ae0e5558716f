package spectral

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/small"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// MostSweeps is far more than Jacobi's method takes, since it converges quadratically.
const MostSweeps = 40

// Headroom is the size to which Jacobi's method scales a matrix.
const Headroom = kernel.Headroom

// leastRowsForQL is the size from which sweeps alone are too slow for F64 matrices.
const leastRowsForQL = 9

func fitsLanes[T blas.Float](c *blas.Context, a blas.Matrix[T]) bool {
	return c.Machine != nil && a.Rows <= kernel.MostSweepRows && a.Columns <= kernel.MostSweepColumns
}

// laneArray is one operand of a batch, with room for as many entries as a vector has lanes, interleaved.
type laneArray[T blas.Float] struct {
	blas.Matrix[T] // each element is a vector
	group          small.Batch[T]
	first          []T // its capacity covers the batch
}

func newLaneArray[T blas.Float](c *blas.Context, first blas.Matrix[T]) laneArray[T] {
	group := small.Batch[T]{Groups: 1, Lanes: blas.Lanes[T](c)}.Like(c, first.Rows, first.Columns)
	a := laneArray[T]{first, group, first.Data}
	a.Data = group.Data
	return a
}

func (a *laneArray[T]) entries(from, count int) []T {
	size := a.Rows * a.Columns
	return a.first[from*size : (from+count)*size]
}

func (a *laneArray[T]) store(c *blas.Context, from, count int) {
	if a.first != nil {
		a.group.Store(c, a.entries(from, count))
	}
}

func rotateBatch[T blas.Float](c *blas.Context, count int, entry func(int) Problem[T], symmetric bool) {
	const cyclesPerCube, taskCycles = 32, 300_000
	first, lanes := entry(0), blas.Lanes[T](c)
	shape := kernel.Sweep{
		Rows: first.A.Rows, Columns: first.A.Columns, Symmetric: symmetric, Vectors: first.wantsVectors(),
	}
	cycles := cyclesPerCube * (shape.Rows + 1) * (shape.Rows + 1) * shape.Columns
	perTask := lanes * tiling.CeilDiv(taskCycles, cycles)
	eachRange(c, count, perTask, cycles*min(count/lanes, taskCycles), func(c *blas.Context, from, to int) {
		s := kernel.NewSweeper[T](c, shape)
		a, values := newLaneArray(c, first.A), newLaneArray(c, blas.RowMajor(first.Values, 1, shape.Rows))
		left, right := newLaneArray(c, first.Left), newLaneArray(c, first.Right)
		for ; from < to; from += lanes {
			used := min(lanes, to-from)
			a.group.Load(c, a.entries(from, used))
			s.Begin(c, a.Matrix)
			if shape.Vectors && !isF32[T]() && shape.Rows >= leastRowsForQL {
				s.Diagonalize(c)
			}
			for range MostSweeps {
				if !s.Run(c) {
					break
				}
			}
			s.Finish(c, values.Data, left.Matrix, right.Matrix)
			values.store(c, from, used)
			left.store(c, from, used)
			right.store(c, from, used)
			for lane := 0; lane < used && right.first != nil; lane++ {
				for row := s.Rank(lane); row < shape.Rows; row++ {
					complete(entry(from+lane).Right, row)
				}
			}
		}
	})
}

// complete sets a row to a unit vector that is orthogonal to those before it, for a singular value that is negligible.
func complete[T blas.Float](m blas.Matrix[T], row int) {
	var storage [2][kernel.MostSweepColumns]float64
	covered, vector := storage[0][:m.Columns], storage[1][:m.Columns]
	for i := range row {
		for j := range covered {
			covered[j] += float64(m.At(i, j)) * float64(m.At(i, j))
		}
	}
	vector[slices.Index(covered, slices.Min(covered))] = 1
	for range 2 { // the second pass removes what rounding left
		for i := range row {
			along := 0.0
			for j, element := range vector {
				along += element * float64(m.At(i, j))
			}
			for j := range vector {
				vector[j] -= along * float64(m.At(i, j))
			}
		}
	}
	squares := 0.0
	for _, element := range vector {
		squares += element * element
	}
	for j, element := range vector {
		m.Set(row, j, T(element/math.Sqrt(squares)))
	}
}
