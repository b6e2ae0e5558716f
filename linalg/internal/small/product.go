package small

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// AddProduct adds a b to out. All are square.
func AddProduct[T blas.Float](c *blas.Context, a, b, out Batch[T]) {
	blas.Call[T](c, productKernel, a.Rows-1,
		uint64(a.Groups), blas.Address(a.Data), blas.Address(b.Data), blas.Address(out.Data))
}

var productKernel = blas.NewKernel(4, LongestSide, func(of blas.Writer, variant int) {
	const mostSums = 12
	w, n := writer{of}, variant+1
	a, b, out := w.Variable(1), w.Variable(2), w.Variable(3)
	w.Repeat(w.Argument(0), func() {
		w.Times(n, func() {
			pieces := (n + mostSums - 1) / mostSums
			for piece := range pieces {
				first := piece * n / pieces
				count := ((piece+1)*n/pieces - first) * w.Lanes
				at := vm.At(out, first*w.Machine.VectorBytes)
				sums, row := w.Load(w.Type, at, count), w.Locate(vm.At(b, at.Offset))
				w.each(a, 0, n, func(element vm.Scalar) {
					factor := w.get(element, 0)
					for j := range sums.Parts {
						sums.Part(j).Update(vm.MulAdd, factor, w.get(row, j), sums.Part(j))
					}
					w.step(row, n)
				})
				w.Store(w.Type, at, count, sums)
			}
			w.step(a, n)
			w.step(out, n)
		})
		w.step(b, n*n)
	})
})

// The rest also takes one matrix of any size, as a batch with one lane.

// RowNorms returns the greatest sum of magnitudes in a row of each square matrix, times a scale. NaN wins.
func RowNorms[T blas.Float](c *blas.Context, a Batch[T], scale T) Batch[T] {
	norms := a.Like(c, 1, 1)
	if a.Lanes > 1 {
		blas.Call[T](c, normKernel, a.Rows-1,
			uint64(a.Groups), blas.Address(a.Data), blas.Address(norms.Data), blas.Bits(scale))
		return norms
	}
	norms.Data[0] = 0
	for row := range slices.Chunk(a.Data, a.Columns) {
		var sum T
		for _, v := range row {
			sum += T(math.Abs(float64(v))) * scale
		}
		norms.Data[0] = max(norms.Data[0], sum)
	}
	return norms
}

var normKernel = blas.NewKernel(4, LongestSide, func(of blas.Writer, variant int) {
	w, n := writer{of}, variant+1
	a, norms, scale := w.Variable(1), w.Variable(2), w.Number(3)
	w.Repeat(w.Argument(0), func() {
		largest := w.Zeros(1)
		w.Times(n, func() {
			sum := w.number(0)
			for j := range n {
				sum = blas.Abs(w.get(a, j)).MulAdd(scale, sum)
			}
			largest.Set(sum.NotEqual(sum).Select(sum, sum.Max(largest)))
			w.step(a, n)
		})
		w.set(norms, 0, largest)
		w.step(norms, 1)
	})
})

// Scale multiplies each matrix by its own number.
func (b Batch[T]) Scale(c *blas.Context, scales Batch[T]) {
	if b.Lanes == 1 {
		blas.Scale(c, scales.Data[0], b.Data, b.Data)
		return
	}
	blas.Call[T](c, scaleKernel, 0,
		uint64(b.Groups), uint64(b.Rows*b.Columns), blas.Address(b.Data), blas.Address(scales.Data))
}

var scaleKernel = blas.NewKernel(4, 1, func(of blas.Writer, _ int) {
	w := writer{of}
	at, scales := w.Variable(2), w.Variable(3)
	w.Repeat(w.Argument(0), func() {
		scale := w.get(scales, 0)
		w.Repeat(w.Argument(1), func() {
			w.set(at, 0, w.get(at, 0).Mul(scale))
			w.step(at, 1)
		})
		w.step(scales, 1)
	})
})

// CopyMatrix copies one matrix from the same place in another batch.
func (b Batch[T]) CopyMatrix(from Batch[T], matrix int) {
	size := b.Rows * b.Columns * b.Lanes
	first := matrix / b.Lanes * size
	for at := first + matrix%b.Lanes; at < first+size; at += b.Lanes {
		b.Data[at] = from.Data[at]
	}
}
