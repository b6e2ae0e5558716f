package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// mostGrading is the ratio of the rows' sizes past which a matrix is left to Jacobi's method,
// which finds the small values of a graded matrix to more digits.
const mostGrading = 16

// mostStepsPerValue bounds the QL steps. Two or three are usual.
const mostStepsPerValue = 30

// Diagonalize reduces symmetric F64 matrices to three diagonals by Householder reflections, and then to one by
// implicit QL steps. It needs Vectors. Sweeps must follow, for graded matrices, close values and any lane that has not
// converged.
//
// The rows of other matrices are turned by the eigenvectors of their Gram matrix. That is an orthogonal
// change, so squaring costs no accuracy, and it leaves the sweeps little to do.
func (s *Sweeper[T]) Diagonalize(c *blas.Context) {
	blas.Call[T](c, qlKernel, s.variant(), blas.Address(s.elements), blas.Address(s.state), blas.Address(s.scratch))
}

// qlWriter works on a full copy of the matrix, and on the vectors in place.
type qlWriter struct {
	groupWriter
	elements, state, square vm.Scalar
	diagonal, beside        vm.Scalar // Rows of each; the last beside is 0
	weights, product        vm.Scalar // a reflector is I - weight u uᵀ, and u lies in a row of square
}

// qlVectors is the scratch memory that qlKernel takes.
func (k Sweep) qlVectors() int { return (k.Rows + 4) * k.Rows }

var qlKernel = newGroupKernel(3, func(g groupWriter) {
	b, n := g.b, g.Rows
	square := b.Copy(b.Argument(2))
	w := qlWriter{
		groupWriter: g, elements: b.Copy(b.Argument(0)), state: b.Copy(b.Argument(1)), square: square,
		diagonal: g.at(square, n*n), beside: g.at(square, (n+1)*n),
		weights: g.at(square, (n+2)*n), product: g.at(square, (n+3)*n),
	}
	takes := w.copyIn()
	for k := range n - 2 {
		w.reduce(k, takes)
	}
	for k := range n {
		w.store(w.diagonal, k, w.load(square, k*n+k))
	}
	w.store(w.beside, n-2, w.load(square, (n-2)*n+n-1))
	w.store(w.beside, n-1, w.number(0))
	for k := n - 3; k >= 0; k-- {
		w.accumulate(k)
	}
	budget := takes.Select(w.number(float64(mostStepsPerValue*n)), w.number(0)).Variable(1)
	for top := range n - 1 {
		w.deflate(top, budget)
	}
	w.orthogonalize()
	if w.Symmetric {
		w.project()
		w.refine(w.number(0).Less(budget))
	} else {
		w.multiply(w.vectors(), w.Stride(), w.elements, w.Columns, func(_, product vm.Value) vm.Value { return product })
		// Otherwise many pairs would be left only just within the tolerance.
		w.store(w.state, stateTolerance, takes.Select(w.number(0), w.squaredTolerance()))
	}
})

func (w qlWriter) vectors() vm.Scalar { return w.at(w.elements, w.Columns) }

// gram fills the square with the dot products of rows of so many elements.
func (w qlWriter) gram(rows vm.Scalar, length int) {
	for i := range w.Rows {
		own, across, down := w.at(rows, i*w.Stride()), w.at(w.square, i*(w.Rows+1)), w.at(w.square, i*(w.Rows+1))
		w.eachRow(own, w.Rows-i, w.Stride(), func(other vm.Scalar) {
			product := w.dot(own, other, length)
			w.store(across, 0, product)
			w.store(down, 0, product)
			w.step(across, 1)
			w.step(down, w.Rows)
		})
	}
}

// multiply combines each element of so many columns with that of their product with a square on the left.
func (w qlWriter) multiply(
	left vm.Scalar, stride int, columns vm.Scalar, count int, combine func(old, product vm.Value) vm.Value,
) {
	w.eachRow(columns, count, 1, func(column vm.Scalar) {
		for i := range w.Rows {
			w.store(w.product, i, w.load(column, i*w.Stride()))
		}
		to := w.b.Copy(column)
		w.eachRow(left, w.Rows, stride, func(row vm.Scalar) {
			w.store(to, 0, combine(w.load(to, 0), w.dot(row, w.product, w.Rows)))
			w.step(to, w.Stride())
		})
	})
}

// orthogonalize removes what rounding has left in the vectors, by a step of Newton and Schulz: Z - (Z Zᵀ - I) Z / 2.
func (w qlWriter) orthogonalize() {
	w.gram(w.vectors(), w.Rows)
	w.eachRow(w.square, w.Rows, w.Rows+1, func(at vm.Scalar) { w.store(at, 0, w.load(at, 0).Sub(w.number(1))) })
	w.multiply(w.square, w.Rows, w.vectors(), w.Rows, func(old, product vm.Value) vm.Value {
		return product.MulAdd(w.number(-0.5), old)
	})
}

// project replaces the matrix with Z A Zᵀ, which shows the errors of the QL steps off its diagonal.
func (w qlWriter) project() {
	w.mirror()
	for i := range w.Rows {
		own, inProduct := w.at(w.elements, i*w.Stride()+w.Columns), w.b.Copy(w.product)
		w.eachRow(w.square, w.Rows, w.Rows, func(row vm.Scalar) {
			w.store(inProduct, 0, w.dot(row, own, w.Rows))
			w.step(inProduct, 1)
		})
		to := w.at(w.elements, i*(w.Stride()+1))
		w.eachRow(own, w.Rows-i, w.Stride(), func(other vm.Scalar) {
			w.store(to, 0, w.dot(other, w.product, w.Rows))
			w.step(to, 1)
		})
	}
}

// refine applies at once all of Jacobi's rotations that are so small that they commute. Those between
// close values are left to the sweeps.
func (w qlWriter) refine(converged vm.Value) {
	const greatestAngle = 0x1p-32 // its square is far below the roundoff
	n, zero := w.Rows, w.number(0)
	for i := range n {
		w.store(w.square, i*n+i, zero)
		own, other := w.load(w.elements, i*(w.Stride()+1)), w.at(w.elements, (i+1)*(w.Stride()+1))
		across, down := w.at(w.square, i*n+i+1), w.at(w.square, (i+1)*n+i)
		w.eachRow(w.at(w.elements, i*w.Stride()+i+1), n-i-1, 1, func(at vm.Scalar) {
			off, gap := w.load(at, 0), own.Sub(w.load(other, 0))
			isSmall := blas.Abs(off).Less(blas.Abs(gap).Mul(w.number(greatestAngle))).And(converged)
			angle := isSmall.Select(off.Div(gap), zero)
			w.store(at, 0, isSmall.Select(zero, off))
			w.store(across, 0, angle)
			w.store(down, 0, zero.Sub(angle))
			w.step(other, w.Stride()+1)
			w.step(across, 1)
			w.step(down, n)
		})
	}
	w.multiply(w.square, n, w.vectors(), n, vm.Value.Add)
}

func (w qlWriter) mirror() {
	for i := range w.Rows {
		for j := i; j < w.Rows; j++ {
			element := w.load(w.elements, i*w.Stride()+j)
			w.store(w.square, i*w.Rows+j, element)
			w.store(w.square, j*w.Rows+i, element)
		}
	}
}

// copyIn returns the mask of the lanes that are not graded.
func (w qlWriter) copyIn() vm.Value {
	n, grading := w.Rows, float64(mostGrading)
	if w.Symmetric {
		w.mirror()
	} else {
		w.gram(w.elements, w.Columns)
		grading *= mostGrading
	}
	least, greatest := w.number(math.Inf(1)).Variable(1), w.number(0).Variable(1)
	w.eachRow(w.square, n, n, func(row vm.Scalar) {
		size := w.largest(row, 0, n)
		least.Set(size.Min(least))
		greatest.Set(size.Max(greatest))
	})
	return greatest.Less(least.Mul(w.number(grading)))
}

func (w qlWriter) dot(x, y vm.Scalar, count int) vm.Value {
	sums := [2]vm.Value{w.number(0), w.number(0)}
	for j := range count {
		sums[j%2] = w.load(x, j).MulAdd(w.load(y, j), sums[j%2])
	}
	return sums[0].Add(sums[1])
}

// reduce reflects both sides of the matrix, so that row k ends beside the diagonal.
func (w qlWriter) reduce(k int, takes vm.Value) {
	n, count := w.Rows, w.Rows-k-1
	u, corner := w.at(w.square, k*n+k+1), w.at(w.square, (k+1)*(n+1))
	first, rest := w.load(u, 0), w.at(u, 1)
	squares := w.dot(rest, rest, count-1)
	reflects := w.load(w.state, stateNegligible).Less(squares).And(takes)
	length := first.MulAdd(first, squares).Apply(vm.Sqrt).Xor(first.And(first.SignBit()))
	head := first.Add(length)
	weight := reflects.Select(w.number(2).Div(head.MulAdd(head, squares)), w.number(0))
	w.store(u, 0, head)
	w.store(w.weights, k, weight)
	w.store(w.beside, k, reflects.Select(length.Xor(length.SignBit()), first))

	to := w.b.Copy(w.product)
	w.eachRow(corner, count, n, func(row vm.Scalar) {
		w.store(to, 0, w.dot(row, u, count).Mul(weight))
		w.step(to, 1)
	})
	along := w.dot(w.product, u, count).Mul(weight).Mul(w.number(0.5))
	for j := range count {
		w.store(w.product, j, along.Apply(vm.NegMulAdd, w.load(u, j), w.load(w.product, j)))
	}
	inU, inProduct := w.b.Copy(u), w.b.Copy(w.product)
	w.eachRow(corner, count, n, func(row vm.Scalar) {
		ofU, ofProduct := w.load(inU, 0), w.load(inProduct, 0)
		for j := range count {
			// Without fusing, the two triangles round alike.
			change := ofU.Mul(w.load(w.product, j)).Add(ofProduct.Mul(w.load(u, j)))
			w.store(row, j, w.load(row, j).Sub(change))
		}
		w.step(inU, 1)
		w.step(inProduct, 1)
	})
}

// accumulate applies the reflector of row k to the vectors.
func (w qlWriter) accumulate(k int) {
	count, u, weight := w.Rows-k-1, w.at(w.square, k*w.Rows+k+1), w.load(w.weights, k)
	w.eachRow(w.at(w.elements, (k+1)*(w.Stride()+1)+w.Columns), count, w.Stride(), func(row vm.Scalar) {
		along := w.dot(row, u, count).Mul(weight)
		for j := range count {
			w.store(row, j, along.Apply(vm.NegMulAdd, w.load(u, j), w.load(row, j)))
		}
	})
}

// couples returns the mask of the lanes in which the element beside row i is not negligible.
func (w qlWriter) couples(i int) vm.Value {
	off := w.load(w.beside, i)
	size := blas.Abs(w.load(w.diagonal, i).Mul(w.load(w.diagonal, i+1)))
	return size.MulAdd(w.number(w.roundoff()*w.roundoff()), w.load(w.state, stateNegligible)).Less(off.Mul(off))
}

// deflate takes QL steps until the top row is uncoupled, in each lane whose budget of steps lasts.
func (w qlWriter) deflate(top int, budget vm.Value) {
	zero, one := w.number(0), w.number(1)
	pending := func() vm.Value { return w.couples(top).And(zero.Less(budget)) }
	pending().While(func(active vm.Value) vm.Value {
		bottom := w.number(float64(w.Rows - 1))
		for i := w.Rows - 2; i > top; i-- {
			bottom = w.couples(i).Select(bottom, w.number(float64(i)))
		}
		w.chase(top, active.Select(bottom, zero), w.shift(top))
		budget.Set(budget.Sub(active.Select(one, zero)))
		return pending()
	})
}

// shift is Wilkinson's: the eigenvalue of the leading two rows that is nearer to the first.
func (w qlWriter) shift(top int) vm.Value {
	first, off := w.load(w.diagonal, top), w.load(w.beside, top)
	half, squared := w.load(w.diagonal, top+1).Sub(first).Mul(w.number(0.5)), off.Mul(off)
	root := half.MulAdd(half, squared).Apply(vm.Sqrt).Xor(half.And(half.SignBit()))
	return first.Sub(squared.Div(half.Add(root)))
}

// chase is one QL step, which moves a bulge from each lane's own bottom row up to the top.
// Rows below the bottom are left as they are, and so is a lane whose bottom is 0.
func (w qlWriter) chase(top int, bottom, shift vm.Value) {
	const leastSquare = 0x1p-900 // of a pair that can be normalised
	zero, one, last := w.number(0), w.number(1), w.Rows-1
	sine, cosine, moved := one.Variable(1), one.Variable(1), zero.Variable(1)
	pivot, below := w.load(w.diagonal, last).Sub(shift).Variable(1), w.number(float64(last)).Variable(1)
	diagonal, vectors := w.at(w.diagonal, last-1), w.at(w.elements, (last-1)*w.Stride()+w.Columns)
	beside := w.Rows // from the diagonal
	w.b.Times(last-top, func() {
		inside := below.LessEqual(bottom)
		upper, lower, off := w.load(diagonal, 0), w.load(diagonal, 1), w.load(diagonal, beside)
		bulge, kept := sine.Mul(off), cosine.Mul(off)
		squared := pivot.MulAdd(pivot, bulge.Mul(bulge))
		turns := w.number(leastSquare).Less(squared).And(inside)
		length := squared.Apply(vm.Sqrt).Xor(pivot.And(pivot.SignBit()))
		tau := turns.Select(bulge.Div(length.Add(pivot)), zero) // for Rutishauser's form, as in the sweeps
		s, c := turns.Select(bulge.Div(length), zero), turns.Select(pivot.Div(length), one)
		ended := below.Less(bottom).Select(length, zero)
		w.store(diagonal, beside+1, inside.Select(ended, w.load(diagonal, beside+1)))

		reduced := lower.Sub(moved)
		mixed := upper.Sub(reduced).MulAdd(s, c.Mul(kept.Add(kept)))
		moved.Set(s.Mul(mixed))
		w.store(diagonal, 1, inside.Select(reduced.Add(moved), lower))
		pivot.Set(inside.Select(c.Apply(vm.MulSub, mixed, kept), upper.Sub(shift)))
		sine.Set(inside.Select(s, one))
		cosine.Set(c)

		for j := range w.Rows {
			x, y := w.load(vectors, j), w.load(vectors, w.Stride()+j)
			w.store(vectors, j, s.Apply(vm.NegMulAdd, tau.MulAdd(x, y), x))
			w.store(vectors, w.Stride()+j, s.MulAdd(tau.Apply(vm.NegMulAdd, y, x), y))
		}
		below.Set(below.Sub(one))
		w.step(diagonal, -1)
		w.step(vectors, -w.Stride())
	})
	active, first := zero.Less(bottom), w.load(w.diagonal, top)
	w.store(w.diagonal, top, active.Select(first.Sub(moved), first))
	w.store(w.beside, top, active.Select(pivot, w.load(w.beside, top)))
}
