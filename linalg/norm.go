package linalg

import "github.com/tenon-ml/tenon"

// Norm is a kind of matrix norm.
type Norm int

// The norms, with NumPy's ord for each.
const (
	Frobenius    Norm = iota // "fro": the root of the sum of squares
	OneNorm                  // 1: the greatest sum of magnitudes in a column
	InfinityNorm             // inf: the greatest sum of magnitudes in a row
	Spectral                 // 2: the largest singular value
	Nuclear                  // "nuc": the sum of the singular values
)

// MatrixNorm returns a norm of each matrix, and drops the last two axes. That of an empty matrix is 0.
// No square overflows or underflows on the way, and the gradient is finite everywhere.
func MatrixNorm(a tenon.Tensor, kind Norm) tenon.Tensor {
	const op = "MatrixNorm"
	err := checkMatrices(op, a)
	if err == nil && (kind < Frobenius || kind > Nuclear) {
		err = refuse(op, tenon.ErrValue, "%d is not a kind of norm", kind)
	}
	switch {
	case err != nil:
		return tenon.Failed(op, err)
	case isEmptyMatrix(a):
		return a.Sum(-2, -1)
	case kind == OneNorm:
		return a.Abs().Sum(-2).Max(-1)
	case kind == InfinityNorm:
		return a.Abs().Sum(-1).Max(-1)
	case kind == Spectral:
		return singularValues(op, a).Max(-1)
	case kind == Nuclear:
		return singularValues(op, a).Sum(-1)
	}
	return a.Norm(2, -2, -1)
}
