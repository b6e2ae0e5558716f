package linalg

import (
	"cmp"

	"github.com/tenon-ml/tenon"
)

// LeastSquares returns the x that minimises the length of a x - b, and the shortest such x if a is wide or
// rank-deficient. Singular values of at most max(m, n) epsilons times the largest count as 0, as in NumPy.
// b has matrices in its last two axes, or is one vector. The axes before those broadcast.
//
// The gradient is the one at constant rank.
func LeastSquares(a, b tenon.Tensor) tenon.Tensor {
	const op = "LeastSquares"
	matrices, sides, solution, err := alignSystem(op, a, b)
	if err != nil {
		return tenon.Failed(op, err)
	}
	if isEmptyMatrix(matrices) || isEmptyMatrix(sides) {
		return transposed(matrices).MatMul(sides).ReshapeTo(solution)
	}
	if a.Rank() == 2 {
		matrices = unnamed(a) // one decomposition serves the whole batch
	}
	return tenon.CustomGradient(solveLeastSquares, pullLeastSquares)(leastSquares{matrices, sides}).ReshapeTo(solution)
}

type leastSquares struct{ A, B tenon.Tensor }

// solveLeastSquares applies the factors in turn. Multiplying by the pseudo-inverse would leave a larger residual.
func solveLeastSquares(p leastSquares) tenon.Tensor {
	f := truncatedSVD("LeastSquares", p.A, 0)
	return transposed(f.vt).MatMul(f.divide(transposed(f.u).MatMul(p.B)))
}

// pullLeastSquares follows Golub and Pereyra's derivative of the pseudo-inverse, as pullPseudoInverse does.
func pullLeastSquares(p leastSquares, x, ofX tenon.Tensor) leastSquares {
	inverse := pseudoInverse("LeastSquares", p.A, 0)
	ofB := transposed(inverse).MatMul(ofX)
	residual, unseen := p.B.Sub(p.A.MatMul(x)), ofX.Sub(transposed(p.A).MatMul(ofB))
	size := sizeOfElements(inverse) // keeps a product with two inverses in range
	ofA := residual.Mul(size).MatMul(transposed(inverse.Div(size).MatMul(ofB)))
	ofA = ofA.Add(transposed(inverse).MatMul(x).MatMul(transposed(unseen))).Sub(ofB.MatMul(transposed(x)))
	for ofA.Rank() > p.A.Rank() {
		ofA = ofA.Sum(0)
	}
	return leastSquares{ofA, ofB}
}

// PseudoInverseOptions changes [PseudoInverse].
type PseudoInverseOptions struct {
	// Cutoff is the share of the largest singular value at or below which one counts as 0.
	// The default is max(m, n) epsilons, as in PyTorch.
	Cutoff float64
}

// PseudoInverse returns the Moore-Penrose inverse of each matrix. Its last two axes are a's, exchanged.
// The gradient is the one at constant rank.
func PseudoInverse(a tenon.Tensor, o PseudoInverseOptions) tenon.Tensor {
	const op = "PseudoInverse"
	err := checkMatrices(op, a)
	if err == nil && !(o.Cutoff >= 0) {
		err = refuse(op, tenon.ErrValue, "the cutoff is %v, and must be at least 0", o.Cutoff)
	}
	switch {
	case err != nil:
		return tenon.Failed(op, err)
	case isEmptyMatrix(a):
		return transposed(a)
	}
	return pseudoInverse(op, unnamed(a), o.Cutoff).ReshapeTo(transposed(a).SymbolicShape())
}

func pseudoInverse(op string, a tenon.Tensor, cutoff float64) tenon.Tensor {
	return tenon.CustomGradient(func(a tenon.Tensor) tenon.Tensor {
		f := truncatedSVD(op, a, cutoff)
		return transposed(f.divide(f.vt)).MatMul(transposed(f.u))
	}, pullPseudoInverse)(a)
}

// pullPseudoInverse makes no square of the longer side.
func pullPseudoInverse(a, inverse, ofInverse tenon.Tensor) tenon.Tensor {
	if a.Size(-2) < a.Size(-1) {
		return transposed(pullPseudoInverse(transposed(a), transposed(inverse), transposed(ofInverse)))
	}
	inner, size := inverse.MatMul(transposed(ofInverse)), sizeOfElements(inverse)
	beyondColumns := transposed(ofInverse).Sub(a.MatMul(inner)).Mul(size)
	beyondRows := inner.Sub(inner.MatMul(inverse.MatMul(a)))
	pulled := transposed(inverse).MatMul(beyondRows.Sub(transposed(inner)))
	return pulled.Add(beyondColumns.MatMul(inverse.Div(size).MatMul(transposed(inverse))))
}

// sizeOfElements returns each matrix's largest magnitude, or 1 for zeros, as a constant.
func sizeOfElements(a tenon.Tensor) tenon.Tensor {
	largest := tenon.StopGradient(a).MaxAbs(-2, -1, tenon.Keep)
	return tenon.Where(largest.EqualScalar(0), largest.Const(1), largest)
}

// truncated is the SVD of a matrix times shrink, with the values as a column.
type truncated struct {
	singularFactors
	negligible, shrink tenon.Tensor
}

func truncatedSVD(op string, a tenon.Tensor, cutoff float64) truncated {
	// The largest singular value of a finite matrix may itself overflow.
	const huge, shrinkHuge = 0x1p100, 0x1p-24
	shrink := tenon.Where(sizeOfElements(a).GreaterScalar(huge), a.Const(shrinkHuge), a.Const(1))
	u, s, vt := svd(op, a.Mul(shrink))
	s = s.Unsqueeze(-1)
	cutoff = cmp.Or(cutoff, float64(max(a.Size(-2), a.Size(-1)))*epsilonOf(a))
	return truncated{singularFactors{u, s, vt}, s.LessEqual(s.Slice(-2, 0, 1).MulScalar(cutoff)), shrink}
}

// divide divides each row of x by its singular value, or zeroes it if that is negligible.
func (f truncated) divide(x tenon.Tensor) tenon.Tensor {
	return quotient(x, f.s, f.negligible).Mul(f.shrink)
}
