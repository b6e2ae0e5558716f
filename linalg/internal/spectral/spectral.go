// Package spectral finds eigenvalues and singular values on the CPU.
//
// A large matrix is reduced to two diagonals by Householder reflections, and that is solved by divide and conquer.
// Small ones are rotated by Jacobi's method, one in each lane of a vector. In F64, QL steps do most of that work
// for the larger ones. A matrix that is not finite gives NaN.
package spectral

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// Problem is one matrix, and where its results go. The vectors have no Data if only the values are wanted.
// In a batch, each of these is dense, and the next problem's follows it within the capacity of its slice.
type Problem[T blas.Float] struct {
	// A has no more rows than columns. Of a symmetric one, only the upper triangle is read.
	A      blas.Matrix[T]
	Values []T
	// Left and Right have a vector in each row. Eigenvectors are left ones.
	Left, Right blas.Matrix[T]
}

// Eigh decomposes a batch of symmetric matrices of one size. The values ascend.
func Eigh[T blas.Float](c *blas.Context, count int, entry func(int) Problem[T]) {
	decompose(c, count, entry, true, eigh[T])
}

// SVD decomposes a batch of matrices of one shape. The values descend.
func SVD[T blas.Float](c *blas.Context, count int, entry func(int) Problem[T]) {
	decompose(c, count, entry, false, svd[T])
}

func decompose[T blas.Float](
	c *blas.Context, count int, entry func(int) Problem[T], symmetric bool, one func(*blas.Context, Problem[T]),
) {
	a := entry(0).A
	if fitsLanes(c, a) {
		rotateBatch(c, count, entry, symmetric)
		return
	}
	const cyclesPerElement = 200 // of the steps that are not products
	cycles := a.Rows * a.Columns * (a.Rows + cyclesPerElement)
	c.Each(count, cycles, func(c *blas.Context, i int) { one(c, entry(i)) })
}

func (p *Problem[T]) wantsVectors() bool { return p.Left.Data != nil }

func (p *Problem[T]) fillWithNaN() {
	nan := T(math.NaN())
	fill(p.Values, nan)
	for _, m := range []blas.Matrix[T]{p.Left, p.Right} {
		for i := range m.Rows {
			for j := range m.Columns {
				m.Set(i, j, nan)
			}
		}
	}
}

func eigh[T blas.Float](c *blas.Context, p Problem[T]) {
	n := p.A.Rows
	a := newMatrix[T](c, n, n)
	blas.Copy(c, a, p.A)
	eachRow(c, a, func(_ *blas.Context, i int) {
		clear(a.Row(i)[:i])
		for j := lineStart[T](i); j < i; j++ {
			a.Set(i, j, p.A.At(j, i))
		}
	})
	scale, finite := normalize(c, a)
	if !finite {
		p.fillWithNaN()
		return
	}
	diagonal, beside, h := tridiagonalize(c, a)
	solved := solveTridiagonal[T](c, diagonal, beside, p.wantsVectors())
	order := p.putValues(solved.values, scale, 1)
	if p.wantsVectors() {
		vectors := gatherRows(c, solved.right.Matrix, order, n)
		h.applyTo(c, vectors)
		chooseSigns(c, vectors, blas.Matrix[T]{})
		blas.Copy(c, p.Left, vectors)
	}
}

// From this ratio of its sides, a matrix is first reduced to a square by QR.
// That turns passes over it into products, which are only quicker as generated code.
const slenderRatio = 1.5

func svd[T blas.Float](c *blas.Context, p Problem[T]) {
	a := newMatrix[T](c, p.A.Rows, p.A.Columns)
	blas.Copy(c, a, p.A)
	scale, finite := normalize(c, a)
	if !finite {
		p.fillWithNaN()
		return
	}
	var q factor.Reflectors[T]
	slender := c.Machine != nil && float64(a.Columns) >= slenderRatio*float64(a.Rows)
	if slender {
		q = factor.QR(c, a.T())
		a = lowerTriangle(c, a)
	}
	diagonal, beside, ofRows, ofColumns := bidiagonalize(c, a)
	solved := solveBidiagonal[T](c, diagonal, beside, p.wantsVectors())
	order := p.putValues(solved.values, scale, -1)
	if !p.wantsVectors() {
		return
	}
	// It was the transpose that became bidiagonal, so the sides change places.
	left := gatherRows(c, solved.right.Matrix, order, a.Rows)
	right := gatherRows(c, solved.left.Matrix, order, p.A.Columns)
	ofColumns.applyTo(c, left)
	ofRows.applyTo(c, right.Block(0, 0, a.Rows, a.Columns))
	if slender {
		q.Apply(c, right.T())
	}
	chooseSigns(c, left, right)
	blas.Copy(c, p.Left, left)
	blas.Copy(c, p.Right, right)
}

func lowerTriangle[T blas.Float](c *blas.Context, wide blas.Matrix[T]) blas.Matrix[T] {
	square := newMatrix[T](c, wide.Rows, wide.Rows)
	for i := range wide.Rows {
		copy(square.Row(i), wide.Row(i)[:i+1])
	}
	return square
}

// putValues sorts the values upwards if direction is 1, or downwards if it is -1. It returns where each came from.
func (p *Problem[T]) putValues(values []float64, scale float64, direction int) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return direction * cmp.Compare(values[i], values[j]) })
	for i, from := range order {
		p.Values[i] = T(values[from] / scale)
	}
	return order
}

// gatherRows cuts each row to a length, or pads it with zeros.
func gatherRows[T blas.Float](c *blas.Context, from blas.Matrix[T], order []int, length int) blas.Matrix[T] {
	to := blas.NewMatrix[T](c, len(order), length)
	eachRow(c, to, func(_ *blas.Context, i int) {
		row := to.Row(i)
		clear(row[copy(row, from.Row(order[i])):])
	})
	return to
}

// NearlyLargest is the share of a vector's largest magnitude that counts as a tie. The first such element is made
// positive, so that every method gives the same sign, also where symmetry makes two elements equal.
const NearlyLargest = kernel.NearlyLargest

func signOf[T blas.Float](vector []T, largest T) T {
	limit := float64(largest) * NearlyLargest
	for _, element := range vector {
		if math.Abs(float64(element)) >= limit {
			return T(math.Copysign(1, float64(element)))
		}
	}
	return 1
}

func chooseSigns[T blas.Float](c *blas.Context, left, right blas.Matrix[T]) {
	eachRow(c, left, func(c *blas.Context, i int) {
		if signOf(left.Row(i), blas.MaxAbs(c, left.Row(i))) > 0 {
			return
		}
		blas.Scale(c, -1, left.Row(i), left.Row(i))
		if right.Data != nil {
			blas.Scale(c, -1, right.Row(i), right.Row(i))
		}
	})
}
