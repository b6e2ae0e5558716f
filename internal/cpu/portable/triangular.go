package portable

import (
	"math"
	"math/cmplx"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// These kernels see only small triangles: the rewriter turns the rest into matrix products.

type inexact interface{ float64 | complex128 }

// matrices is an array seen as a batch of matrices in its last two axes.
type matrices struct {
	array             // the first element of each
	rows, columns     int
	down, alongTheRow int // strides
}

func matricesOf(a array) matrices {
	last := len(a.dims) - 1
	return matrices{a.only(ir.Span(0, last-1)), a.dims[last-1], a.dims[last], a.strides[last-1], a.strides[last]}
}

func (m *matrices) reverseRows() { m.start, m.down = m.start+(m.rows-1)*m.down, -m.down }

func (m *matrices) reverseColumns() {
	m.start, m.alongTheRow = m.start+(m.columns-1)*m.alongTheRow, -m.alongTheRow
}

// loadTriangle reads the lower triangle of one matrix, and leaves the rest of to as it is.
func loadTriangle[T inexact](to []T, m *matrices, batch int) {
	for i, start := 0, m.offset(batch); i < m.rows; i++ {
		load(to[i*m.rows:][:i+1], &m.array, start+i*m.down, m.alongTheRow)
	}
}

// inGroups is forRanges for work that needs so many values of scratch memory.
func inGroups[T inexact](f *run.Frame, count, work, values int, body func(scratch []T, item int)) error {
	size := max(workPerChunk/max(work, 1), 1)
	return f.Parallel((count+size-1)/size, func(w *run.Worker, chunk int) {
		scratch := memory.As[T](w.Scratch(values * dtype.C128.Size()))
		for item := chunk * size; item < min(count, (chunk+1)*size); item++ {
			body(scratch, item)
		}
	})
}

func cholesky(f *run.Frame, def *ir.Def, args []array, out array) error {
	if def.DType.Is(dtype.Complex) {
		complexPivot := func(v complex128) complex128 { return complex(pivot(real(v)), 0) }
		return choleskyAs(f, args[0], out, cmplx.Conj, complexPivot)
	}
	return choleskyAs(f, args[0], out, func(v float64) float64 { return v }, pivot)
}

func pivot(square float64) float64 {
	if square <= 0 || math.IsNaN(square) {
		fault.Raise(fault.ErrValue, "a matrix is not positive definite")
	}
	return math.Sqrt(square)
}

func choleskyAs[T inexact](f *run.Frame, arg, out array, conjugate, root func(T) T) error {
	from, to := matricesOf(arg), matricesOf(out)
	n := to.rows
	return inGroups(f, ir.Product(to.dims), n*n*(n/4+1), n*n+n, func(scratch []T, batch int) {
		l := scratch[:n*n]
		clear(l)
		loadTriangle(l, &from, batch)
		for j := range n {
			conjugated := scratch[n*n:][:j]
			for k := range conjugated {
				conjugated[k] = conjugate(l[j*n+k])
			}
			diagonal := root(lessInner(l[j*n+j], l[j*n:], conjugated))
			l[j*n+j] = diagonal
			for i := j + 1; i < n; i++ {
				l[i*n+j] = lessInner(l[i*n+j], l[i*n:], conjugated) / diagonal
			}
		}
		store(&out, to.offset(batch), 1, l)
	})
}

// lessInner returns v less the inner product of b with the start of a.
func lessInner[T inexact](v T, a, b []T) T {
	for k, x := range a[:len(b)] {
		v -= x * b[k]
	}
	return v
}

func triangularSolve(f *run.Frame, def *ir.Def, args []array, out array) error {
	if def.DType.Is(dtype.Complex) {
		return solveAs[complex128](f, def.Triangle(), args, out)
	}
	return solveAs[float64](f, def.Triangle(), args, out)
}

// solvedTogether is the most columns that one task takes.
const solvedTogether = 64

func solveAs[T inexact](f *run.Frame, t ir.Triangle, args []array, out array) error {
	a, b, x := matricesOf(args[0]), matricesOf(args[1]), matricesOf(out)
	if t.Upper {
		a.reverseColumns()
		a.reverseRows()
		b.reverseRows()
		x.reverseRows()
	}
	n, most := a.rows, min(b.columns, solvedTogether)
	strips := (b.columns + most - 1) / most
	return inGroups(f, ir.Product(x.dims)*strips, n*n*most/2, n*(n+most), func(scratch []T, task int) {
		batch, first := task/strips, task%strips*most
		l, solved, width := scratch[:n*n], scratch[n*n:], min(most, b.columns-first)
		loadTriangle(l, &a, batch)
		from, to := b.offset(batch)+first*b.alongTheRow, x.offset(batch)+first*x.alongTheRow
		for i := range n {
			row := solved[i*width:][:width]
			load(row, &b.array, from+i*b.down, b.alongTheRow)
			subtractRows(row, l[i*n:][:i], solved)
			for j := 0; j < width && !t.Unit; j++ {
				row[j] /= l[i*n+i]
			}
			store(&x.array, to+i*x.down, x.alongTheRow, row)
		}
	})
}

// subtractRows takes from row a multiple of each of the first rows, four in one pass.
func subtractRows[T inexact](row, multiples, rows []T) {
	width := len(row)
	for ; len(multiples) >= 4; multiples, rows = multiples[4:], rows[4*width:] {
		m0, m1, m2, m3 := multiples[0], multiples[1], multiples[2], multiples[3]
		r0, r1, r2, r3 := rows[:width], rows[width:][:width], rows[2*width:][:width], rows[3*width:][:width]
		for j := range row {
			row[j] -= m0*r0[j] + m1*r1[j] + (m2*r2[j] + m3*r3[j])
		}
	}
	for k, m := range multiples {
		for j, v := range rows[k*width:][:width] {
			row[j] -= m * v
		}
	}
}
