package small

import (
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
)

// QR returns the thin factors, by Householder's method. It overwrites a.
func QR[T blas.Float](c *blas.Context, a Batch[T]) (q, r Batch[T]) {
	steps := min(a.Rows, a.Columns)
	q, r = a.Like(c, a.Rows, steps), a.Like(c, steps, a.Columns)
	q.SetIdentity()
	clear(r.Data)
	blas.Call[T](c, qrKernel, a.shape(),
		uint64(a.Groups), blas.Address(a.Data), blas.Address(q.Data), blas.Address(r.Data))
	return q, r
}

var qrKernel = blas.NewKernel(4, shapes, func(of blas.Writer, variant int) {
	w := writer{of}
	rows, columns := sizesOf(variant)
	steps := min(rows, columns)
	a, q, r := w.Variable(1), w.Variable(2), w.Variable(3)
	w.Repeat(w.Argument(0), func() {
		unscale := w.number(1).Div(w.balance(a, rows, columns))
		// v and tau take the place of each column, from the diagonal down.
		reflector := func(k int) (v []vm.Value) {
			for i := k; i < rows; i++ {
				v = append(v, w.get(a, i*columns+k))
			}
			return v
		}
		for k := range steps {
			diagonal, v := k*columns+k, reflector(k)
			w.set(r, diagonal, w.reflect(v).Mul(unscale))
			for i, element := range v {
				w.set(a, diagonal+i*columns, element)
			}
			inR := w.Copy(r)
			w.each(a, diagonal+1, columns-k-1, func(column vm.Scalar) {
				w.set(inR, diagonal+1, w.applyReflector(v, column, columns).Mul(unscale))
				w.step(inR, 1)
			})
		}
		for k := min(steps, rows-1) - 1; k >= 0; k-- {
			v := reflector(k)
			w.each(q, k*steps+k, steps-k, func(column vm.Scalar) { w.set(column, 0, w.applyReflector(v, column, steps)) })
		}
		w.step(a, rows*columns)
		w.step(q, rows*steps)
		w.step(r, steps*columns)
	})
})

// reflect is factor.Reflect, but leaves tau in x[0].
func (w writer) reflect(x []vm.Value) (beta vm.Value) {
	if len(x) == 1 {
		return x[0]
	}
	zero, first := w.number(0), x[0]
	largest, squares := zero, zero
	for _, v := range x[1:] {
		largest = blas.Abs(v).Max(largest)
	}
	scale := w.scale(factor.SquaresRange(w.Type), blas.Abs(first).Max(largest))
	for i := range x {
		x[i] = x[i].Mul(scale)
		if i > 0 {
			squares = x[i].MulAdd(x[i], squares)
		}
	}
	alpha, reflects := x[0], largest.Add(squares).NotEqual(zero)
	length := alpha.MulAdd(alpha, squares).Apply(vm.Sqrt).Xor(alpha.Not().And(alpha.SignBit()))
	reciprocal := reflects.Select(w.number(1).Div(alpha.Sub(length)), zero)
	for i := range x[1:] {
		x[i+1] = x[i+1].Mul(reciprocal)
	}
	x[0] = reflects.Select(length.Sub(alpha).Div(length), zero)
	return reflects.Select(length.Div(scale), first)
}

// applyReflector reflects a column whose elements lie a stride apart. It returns the first, and stores the others.
func (w writer) applyReflector(v []vm.Value, column vm.Scalar, stride int) vm.Value {
	first := w.get(column, 0)
	if len(v) == 1 {
		return first
	}
	const fewestForTwoSums = 6
	sums := []vm.Value{first}
	if len(v) >= fewestForTwoSums {
		sums = append(sums, w.number(0))
	}
	for i := 1; i < len(v); i++ {
		sums[i%len(sums)] = w.get(column, i*stride).MulAdd(v[i], sums[i%len(sums)])
	}
	inner := sums[0]
	if len(sums) > 1 {
		inner = inner.Add(sums[1])
	}
	inner = inner.Mul(v[0])
	for i := 1; i < len(v); i++ {
		w.set(column, i*stride, v[i].Apply(vm.NegMulAdd, inner, w.get(column, i*stride)))
	}
	return first.Sub(inner)
}
