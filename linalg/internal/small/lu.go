package small

import (
	"math"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
)

// Eliminated is matrices after Gaussian elimination with partial pivoting.
type Eliminated[T blas.Float] struct {
	Batch[T]          // U on and above the diagonal, and multipliers below
	Pivots   Batch[T] // the row that each step swapped with its own
	Scales   Batch[T] // the power of two by which each matrix was multiplied first
}

// Eliminate works in place. With finishesLower the multipliers are swapped too, and so are L.
func Eliminate[T blas.Float](c *blas.Context, a Batch[T], finishesLower bool) Eliminated[T] {
	e, variant := Eliminated[T]{a, a.Like(c, min(a.Rows, a.Columns), 1), a.Like(c, 1, 1)}, a.shape()
	if finishesLower {
		variant += shapes
	}
	blas.Call[T](c, eliminateKernel, variant,
		uint64(a.Groups), blas.Address(a.Data), blas.Address(e.Pivots.Data), blas.Address(e.Scales.Data))
	return e
}

var eliminateKernel = blas.NewKernel(4, 2*shapes, func(of blas.Writer, variant int) {
	w := writer{of}
	rows, columns := sizesOf(variant)
	a, pivots, scales := w.Variable(1), w.Variable(2), w.Variable(3)
	w.Repeat(w.Argument(0), func() {
		w.set(scales, 0, w.balance(a, rows, columns))
		for k := range min(rows, columns) {
			s := elimination{writer: w, k: k, rows: rows, columns: columns}
			w.set(pivots, k, s.choosePivot(a))
			w.each(a, k+1, columns-k-1, func(column vm.Scalar) {
				s.swap(column, func(i int, v, top vm.Value) vm.Value { return s.multipliers[i].Apply(vm.NegMulAdd, top, v) })
			})
			if variant >= shapes {
				w.each(a, 0, k, func(column vm.Scalar) {
					s.swap(column, func(_ int, v, _ vm.Value) vm.Value { return v })
				})
			}
		}
		w.step(a, rows*columns)
		w.step(pivots, min(rows, columns))
		w.step(scales, 1)
	})
})

// elimination is step k. Its lists are by row.
type elimination struct {
	writer
	k, rows, columns     int
	isPivot, multipliers [LongestSide]vm.Value
}

// choosePivot finds the first of the largest elements in column k, and eliminates the others.
func (s *elimination) choosePivot(a vm.Scalar) (row vm.Value) {
	column := s.Copy(a)
	s.step(column, s.k)
	largest, row := blas.Abs(s.get(column, s.k*s.columns)), s.number(float64(s.k))
	for i := s.k + 1; i < s.rows; i++ {
		size := blas.Abs(s.get(column, i*s.columns))
		row = largest.Less(size).Select(s.number(float64(i)), row)
		largest = size.Max(largest)
	}
	for i := s.k + 1; i < s.rows; i++ {
		s.isPivot[i] = row.Equal(s.number(float64(i)))
	}
	var divisor vm.Value
	s.swap(column, func(i int, v, top vm.Value) vm.Value {
		if i == s.k+1 {
			divisor = top.Equal(s.number(0)).Select(s.number(1), top)
		}
		s.multipliers[i] = v.Div(divisor)
		return s.multipliers[i]
	})
	return row
}

// swap brings the pivot's row to row k in one column, and updates the elements below that.
func (s *elimination) swap(column vm.Scalar, update func(i int, v, top vm.Value) vm.Value) {
	old := s.get(column, s.k*s.columns)
	top := old
	for i := s.k + 1; i < s.rows; i++ {
		top = s.isPivot[i].Select(s.get(column, i*s.columns), top)
	}
	s.set(column, s.k*s.columns, top)
	for i := s.k + 1; i < s.rows; i++ {
		s.set(column, i*s.columns, update(i, s.isPivot[i].Select(old, s.get(column, i*s.columns)), top))
	}
}

// Solve replaces b by the x with a x = b, for square matrices that were eliminated without finishesLower.
func (e Eliminated[T]) Solve(c *blas.Context, b Batch[T]) {
	blas.Call[T](c, solveKernel, b.shape(), uint64(b.Groups),
		blas.Address(e.Data), blas.Address(e.Pivots.Data), blas.Address(e.Scales.Data), blas.Address(b.Data))
}

var solveKernel = blas.NewKernel(5, shapes, func(of blas.Writer, variant int) {
	w := writer{of}
	n, sides := sizesOf(variant)
	a, pivots, scales, b := w.Variable(1), w.Variable(2), w.Variable(3), w.Variable(4)
	w.Repeat(w.Argument(0), func() {
		w.each(b, 0, sides, func(column vm.Scalar) {
			x, scale := make([]vm.Value, n), w.get(scales, 0)
			for i := range x {
				x[i] = w.get(column, i*sides).Mul(scale)
			}
			for k := range n - 1 {
				row, old := w.get(pivots, k), x[k]
				for i := k + 1; i < n; i++ {
					isPivot := row.Equal(w.number(float64(i)))
					x[k], x[i] = isPivot.Select(x[i], x[k]), isPivot.Select(old, x[i])
				}
				for i := k + 1; i < n; i++ {
					x[i] = w.get(a, i*n+k).Apply(vm.NegMulAdd, x[k], x[i])
				}
			}
			for k := n - 1; k >= 0; k-- {
				x[k] = x[k].Div(w.get(a, k*n+k))
				w.set(column, k*sides, x[k])
				for i := k - 1; i >= 0; i-- {
					x[i] = w.get(a, i*n+k).Apply(vm.NegMulAdd, x[k], x[i])
				}
			}
		})
		w.step(a, n*n)
		w.step(pivots, n)
		w.step(scales, 1)
		w.step(b, n*sides)
	})
})

// Unscale makes U that of the matrices as they were given.
func (e Eliminated[T]) Unscale() {
	for matrix, scale := range e.Scales.Data {
		for i := 0; i < e.Rows && scale != 1; i++ {
			for j := i; j < e.Columns; j++ {
				e.Vector(matrix/e.Lanes, i, j)[matrix%e.Lanes] /= scale
			}
		}
	}
}

// Order returns the row of each matrix that each of its rows came from.
func (e Eliminated[T]) Order(c *blas.Context) Batch[T] {
	order := e.Like(c, e.Rows, 1)
	for group := range e.Groups {
		own := order.Data[group*e.Rows*e.Lanes:]
		for i := range e.Rows {
			for lane := range e.Lanes {
				own[i*e.Lanes+lane] = T(i)
			}
		}
		for i := range e.Pivots.Rows {
			for lane, pivot := range e.Pivots.Vector(group, i, 0) {
				here, there := i*e.Lanes+lane, int(pivot)*e.Lanes+lane
				own[here], own[there] = own[there], own[here]
			}
		}
	}
	return order
}

// Determinants multiplies the pivots of square matrices. It gives NaN where the product came near to leaving T's range.
func (e Eliminated[T]) Determinants(c *blas.Context) Batch[T] {
	products := e.Like(c, 1, 1)
	blas.Call[T](c, determinantKernel, e.Rows-1, uint64(e.Groups),
		blas.Address(e.Data), blas.Address(e.Pivots.Data), blas.Address(e.Scales.Data), blas.Address(products.Data))
	return products
}

var determinantKernel = blas.NewKernel(5, LongestSide, func(of blas.Writer, variant int) {
	w, n := writer{of}, variant+1
	a, pivots, scales, products := w.Variable(1), w.Variable(2), w.Variable(3), w.Variable(4)
	safe := factor.MatrixRange(w.Type)
	w.Repeat(w.Argument(0), func() {
		product, inRange := w.number(1), w.get(scales, 0).Equal(w.number(1))
		for i := range n {
			pivot, swapped := w.get(a, i*n+i), w.get(pivots, i).NotEqual(w.number(float64(i)))
			product = product.Mul(swapped.Select(pivot.Xor(pivot.SignBit()), pivot))
			size := blas.Abs(product)
			inRange = inRange.And(w.number(safe.Least).Less(size)).And(size.Less(w.number(safe.Greatest)))
		}
		w.set(products, 0, inRange.Select(product, w.number(math.NaN())))
		w.step(a, n*n)
		w.step(pivots, n)
		w.step(scales, 1)
		w.step(products, 1)
	})
})
