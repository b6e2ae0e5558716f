package spectral

import (
	"math"

	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// problem is a tridiagonal or bidiagonal matrix, which is solved by divide and conquer down to single elements.
// Nearly all the work is in matrix products, and every loop has a bound.
//
// A bidiagonal matrix is upper, and each part of it has one more column than rows. The whole gets a column of zeros.
type problem[T blas.Float] struct {
	bidiagonal bool
	values     []float64 // the diagonal; a solved part has its values here, in no order
	beside     []float64 // the other diagonal, and then a 0
	right      basis[T]  // the eigenvectors, or the right singular vectors and the null vector
	left       basis[T]  // absent unless the left singular vectors are wanted
}

// basis has a vector in each row. Those of a solved part are zero outside its columns.
type basis[T blas.Float] struct {
	blas.Matrix[T]
	endsOnly bool // there are two columns, for each part's first and last, which is all that the values depend on
}

func newBasis[T blas.Float](c *blas.Context, size int, whole bool) basis[T] {
	if !whole {
		ends := basis[T]{newMatrix[T](c, size, 2), true}
		for i := range size {
			ends.Row(i)[0], ends.Row(i)[1] = 1, 1
		}
		return ends
	}
	identity := basis[T]{Matrix: newMatrix[T](c, size, size)}
	for i := range size {
		identity.Row(i)[i] = 1
	}
	return identity
}

// solveTridiagonal leaves the eigenvalues in place of the diagonal.
func solveTridiagonal[T blas.Float](c *blas.Context, diagonal, beside []float64, vectors bool) *problem[T] {
	p := &problem[T]{values: diagonal, beside: beside, right: newBasis[T](c, len(diagonal), vectors)}
	for i, b := range beside[:len(diagonal)-1] {
		diagonal[i] -= math.Abs(b)
		diagonal[i+1] -= math.Abs(b)
	}
	solve(c, p)
	return p
}

// solveBidiagonal leaves the singular values in place of the diagonal.
func solveBidiagonal[T blas.Float](c *blas.Context, diagonal, beside []float64, vectors bool) *problem[T] {
	p := &problem[T]{bidiagonal: true, values: diagonal, beside: beside}
	p.right = newBasis[T](c, len(diagonal)+1, vectors)
	if vectors {
		p.left = newBasis[T](c, len(diagonal), true)
	}
	solve(c, p)
	return p
}

// part is a range of rows.
type part struct{ from, to int }

func (p part) size() int { return p.to - p.from }

// halves leaves out the middle row of a bidiagonal matrix, which joins them.
func (p *problem[T]) halves(whole part) (first, second part) {
	middle := whole.from + whole.size()/2
	if p.bidiagonal {
		return part{whole.from, middle}, part{middle + 1, whole.to}
	}
	return part{whole.from, middle}, part{middle, whole.to}
}

// divide visits the largest parts of at most a size, and appends the larger ones in an order to merge them in.
func (p *problem[T]) divide(whole part, size int, visit func(part), merges []part) []part {
	if whole.size() <= size {
		visit(whole)
		return merges
	}
	first, second := p.halves(whole)
	merges = p.divide(first, size, visit, merges)
	return append(p.divide(second, size, visit, merges), whole)
}

// A thread takes a whole part of up to this size. Larger merges are themselves shared.
const ownPartSize = 128

func solve[T blas.Float](c *blas.Context, p *problem[T]) {
	solvedSize := 1
	if p.bidiagonal {
		solvedSize = 0
	}
	var parts []part
	whole := part{0, len(p.values)}
	size := min(max(whole.size()/2, ownPartSize/4), ownPartSize)
	large := p.divide(whole, size, func(own part) { parts = append(parts, own) }, nil)
	c.Parallel(len(parts), whole.size()*size*cyclesPerPole, func(c *blas.Context, i int) {
		mergeAll(c, p, p.divide(parts[i], solvedSize, func(part) {}, nil))
	})
	mergeAll(c, p, large)
}
