package linalg

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
	"github.com/tenon-ml/tenon/linalg/internal/spectral"
)

// Eigh returns the eigenvalues of symmetric matrices in ascending order, and their unit eigenvectors as columns.
// It reads only the lower triangle, and its gradient is symmetric. The largest element of each vector is positive.
// A matrix with a NaN or an infinity gives NaN.
//
// The rows of vectors keep their name, and the axis that counts the values has none.
func Eigh(a tenon.Tensor) (values, vectors tenon.Tensor) {
	const op = "Eigh"
	if err := checkSquare(op, a); err != nil {
		return tenon.Failed(op, err), tenon.Failed(op, err)
	}
	count := tenon.Unnamed.Of(a.Size(-1))
	results := apply(op, eighRoutine, []tenon.Tensor{a}, batchOf(a, count), batchOf(a, dimOf(a, -2), count))
	return results[0], results[1]
}

// EighValues returns the values of [Eigh], to within rounding, and computes no vectors.
func EighValues(a tenon.Tensor) tenon.Tensor {
	const op = "EighValues"
	if err := checkSquare(op, a); err != nil {
		return tenon.Failed(op, err)
	}
	return apply(op, eighValuesRoutine, []tenon.Tensor{a}, batchOf(a, tenon.Unnamed.Of(a.Size(-1))))[0]
}

func isEmptyMatrix(a tenon.Tensor) bool { return a.Size(-2) == 0 || a.Size(-1) == 0 }

var eighRoutine, eighValuesRoutine routine.Routine

func init() {
	eighRoutine = routine.New(routine.Definition{
		F32: runEigh[float32], F64: runEigh[float64],
		Pull: func(_, results, cotangents []tenon.Tensor) []tenon.Tensor {
			return []tenon.Tensor{pullEigh(results[0], results[1], cotangents[0], cotangents[1])}
		},
		Decompose: func(args []tenon.Tensor) []tenon.Tensor { return eighByJacobi(args[0], true) },
	})
	eighValuesRoutine = routine.New(routine.Definition{
		F32: runEigh[float32], F64: runEigh[float64],
		Pull: func(args, _, cotangents []tenon.Tensor) []tenon.Tensor {
			values, vectors := Eigh(args[0])
			return []tenon.Tensor{pullEigh(values, vectors, asFunctionOf(values, cotangents[0]), tenon.Tensor{})}
		},
		Decompose: func(args []tenon.Tensor) []tenon.Tensor { return eighByJacobi(args[0], false) },
	})
}

func runEigh[T blas.Float](call *routine.Call) {
	spectral.Eigh(call.Context, call.Count, func(i int) spectral.Problem[T] {
		lower := routine.Matrix[T](call.Args[0], i)
		p := spectral.Problem[T]{A: lower.T(), Values: routine.Entry[T](call.Results[0], i)}
		if len(call.Results) > 1 {
			p.Left = routine.Matrix[T](call.Results[1], i).T()
		}
		return p
	})
}
