// Package kernel has the inner loops, generated and in plain Go, of the eigenvalue and singular value decompositions.
package kernel

import (
	"unsafe"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// lineBytes is what one turn of a kernel's loop covers. Rows are padded to whole lines, so no kernel has a tail.
const lineBytes = 64

// groupRows is the number of rows that share each load of a vector.
const groupRows = 4

// The arguments of rowsKernel.
const (
	rowsMatrix = iota
	rowsStride // in bytes
	rowsGroups
	rowsRest // the rows after the last group
	rowsLines
	rowsX
	rowsDots
	rowsWeights
	rowsY
	rowsArguments
)

// The variants of rowsKernel, for a matrix A. With both products it is a symv: the first line of each row is then on
// the diagonal, and serves only the dots.
const (
	withDots    = 1 << iota // dots = A x
	withCombine             // y += Aᵀ weights
)

var rowsKernel = blas.NewKernel(rowsArguments, withDots|withCombine+1, func(b blas.Writer, variant int) {
	w := rowsWriter{
		DType: b.Type, Dots: variant&withDots != 0, Combine: variant&withCombine != 0, b: b.Builder,
		next: b.Variable(rowsMatrix), dots: b.Variable(rowsDots), weights: b.Variable(rowsWeights),
	}
	b.Repeat(b.Argument(rowsGroups), func() { w.group(groupRows) })
	b.Repeat(b.Argument(rowsRest), func() { w.group(1) })
})

// LineLength returns the elements in a line.
func LineLength[T blas.Float]() int { return lineBytes / int(unsafe.Sizeof(T(0))) }

// Dots sets each of dots to the product of a row of a and x, from a row and a column on.
// Here the column starts a line, and the vectors and a's rows are padded.
func Dots[T blas.Float](c *blas.Context, dots []T, a blas.Matrix[T], row, column int, x []T) {
	if c.Machine != nil {
		callRows(c, withDots, a, row, column, len(dots), x[column:], dots, nil, x[column:])
		return
	}
	for r := range dots {
		// A sum of short sums rounds as little as the lanes of a vector do.
		const run = 16
		own, sum := a.Row(row+r), 0.0
		for from := column; from < len(own); from += run {
			sum += float64(blas.Dot(c, own[from:min(from+run, len(own))], x[from:]))
		}
		dots[r] = T(sum)
	}
}

// Combine adds to y a multiple of each of a's rows, from a row and a column on.
func Combine[T blas.Float](c *blas.Context, y []T, a blas.Matrix[T], row, column int, weights []T) {
	if c.Machine != nil {
		callRows(c, withCombine, a, row, column, len(weights), y[column:], nil, weights, y[column:])
		return
	}
	for r, weight := range weights {
		blas.Axpy(c, weight, a.Row(row + r)[column:], y[column:])
	}
}

// SymmetricStrip reads up to a line of rows of a symmetric matrix, from its diagonal on. It sets dots to their
// products with x, and adds to y what their mirror image below the diagonal gives.
func SymmetricStrip[T blas.Float](c *blas.Context, dots, y []T, a blas.Matrix[T], row int, x []T) {
	if c.Machine != nil {
		callRows(c, withDots|withCombine, a, row, row, len(dots), x[row:], dots, x[row:], y[row:])
		return
	}
	Dots(c, dots, a, row, row, x)
	if next := row + LineLength[T](); next < a.Columns {
		Combine(c, y, a, row, next, x[row:next])
	}
}

func callRows[T blas.Float](
	c *blas.Context, variant int, a blas.Matrix[T], row, column, rows int, x, dots, weights, y []T,
) {
	if rows == 0 {
		return
	}
	_ = a.Data[(row+rows-1)*a.RowStride+column+len(x)-1]
	lines := len(x) / LineLength[T]()
	if variant == withDots|withCombine {
		lines--
	}
	blas.Call[T](c, rowsKernel, variant,
		blas.Address(a.Data[row*a.RowStride+column:]), blas.Bytes[T](a.RowStride),
		uint64(rows/groupRows), uint64(rows%groupRows), uint64(lines),
		blas.Address(x), blas.Address(dots), blas.Address(weights), blas.Address(y))
}

type rowsWriter struct {
	DType               dtype.DType
	Dots, Combine       bool
	b                   *vm.Builder
	next, dots, weights vm.Scalar
}

func (w rowsWriter) group(height int) {
	b, size, vectorBytes := w.b, w.DType.Size(), w.b.Machine.VectorBytes
	rows, sums, weights := make([]vm.Scalar, height), make([]vm.Value, height), make([]vm.Value, height)
	chains := 1 // of sums in each row; alone, the dots need more of them to hide the latency
	if !w.Combine {
		chains = min(2, lineBytes/vectorBytes)
	}
	for r := range rows {
		rows[r] = b.Copy(w.next)
		b.AdvanceBy(w.next, b.Argument(rowsStride))
		if w.Dots {
			sums[r] = b.Const(w.DType, 0).Variable(chains)
		}
		if w.Combine {
			weights[r] = b.Broadcast(w.DType, vm.At(w.weights, r*size))
		}
	}
	x, y := b.Copy(b.Argument(rowsX)), b.Copy(b.Argument(rowsY))
	line := func(combine bool) {
		for part := range lineBytes / vectorBytes {
			offset := part * vectorBytes
			var ofX, ofY vm.Value
			if w.Dots {
				ofX = b.Load(w.DType, vm.At(x, offset), b.Lanes)
			}
			if combine {
				ofY = b.Load(w.DType, vm.At(y, offset), b.Lanes)
			}
			for r, row := range rows {
				element := b.Load(w.DType, vm.At(row, offset), b.Lanes)
				if w.Dots {
					sum := sums[r].Part(part % chains)
					sum.Update(vm.MulAdd, ofX, element, sum)
				}
				if combine {
					ofY = weights[r].MulAdd(element, ofY)
				}
			}
			if combine {
				b.Store(w.DType, vm.At(y, offset), b.Lanes, ofY)
			}
		}
		advance(b, lineBytes, rows...)
		advance(b, lineBytes, x, y)
	}
	if w.Dots && w.Combine {
		line(false)
	}
	b.Repeat(b.Argument(rowsLines), func() { line(w.Combine) })
	if w.Dots {
		for r, sum := range sums {
			b.Store(w.DType, vm.At(w.dots, r*size), 1, sum.Fold(vm.Value.Add))
		}
	}
	advance(b, height*size, w.dots, w.weights)
}

func advance(b *vm.Builder, bytes int, addresses ...vm.Scalar) {
	for _, address := range addresses {
		b.Advance(address, bytes)
	}
}
