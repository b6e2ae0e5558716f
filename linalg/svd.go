package linalg

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
	"github.com/tenon-ml/tenon/linalg/internal/spectral"
)

// SVD returns the thin singular value decomposition a = u diag(s) vt. For m by n matrices and k = min(m, n), u is
// m by k, vt is k by n, and s descends. The vectors are orthonormal at any rank. The largest element of each one
// in vt is positive, or in u if a is wide. A matrix with a NaN or an infinity gives NaN.
//
// The rows of u and the columns of vt keep their names, and the axis that counts the values has none.
func SVD(a tenon.Tensor) (u, s, vt tenon.Tensor) {
	const op = "SVD"
	if err := checkMatrices(op, a); err != nil {
		return tenon.Failed(op, err), tenon.Failed(op, err), tenon.Failed(op, err)
	}
	return svd(op, a)
}

func svd(op string, a tenon.Tensor) (u, s, vt tenon.Tensor) {
	count := innerAxis(a)
	results := apply(op, svdRoutine, []tenon.Tensor{a},
		batchOf(a, count), batchOf(a, dimOf(a, -2), count), batchOf(a, count, dimOf(a, -1)))
	return results[1], results[0], results[2]
}

// SingularValues returns the s of [SVD], to within rounding, and computes no vectors.
func SingularValues(a tenon.Tensor) tenon.Tensor {
	const op = "SingularValues"
	if err := checkMatrices(op, a); err != nil {
		return tenon.Failed(op, err)
	}
	return singularValues(op, a)
}

func singularValues(op string, a tenon.Tensor) tenon.Tensor {
	return apply(op, singularValuesRoutine, []tenon.Tensor{a}, batchOf(a, innerAxis(a)))[0]
}

// Both give s first, and then any u and vt.
var svdRoutine, singularValuesRoutine routine.Routine

func init() {
	svdRoutine = routine.New(routine.Definition{
		F32: runSVD[float32], F64: runSVD[float64],
		Pull: func(_, results, cotangents []tenon.Tensor) []tenon.Tensor {
			of := singularFactors{results[1], results[0], results[2]}
			return []tenon.Tensor{pullSVD(of, singularFactors{cotangents[1], cotangents[0], cotangents[2]})}
		},
		Decompose: func(args []tenon.Tensor) []tenon.Tensor { return svdByJacobi(args[0], true) },
	})
	singularValuesRoutine = routine.New(routine.Definition{
		F32: runSVD[float32], F64: runSVD[float64],
		Pull: func(args, _, cotangents []tenon.Tensor) []tenon.Tensor {
			u, s, vt := SVD(args[0])
			return []tenon.Tensor{pullSVD(singularFactors{u, s, vt}, singularFactors{s: asFunctionOf(s, cotangents[0])})}
		},
		Decompose: func(args []tenon.Tensor) []tenon.Tensor { return svdByJacobi(args[0], false) },
	})
}

func runSVD[T blas.Float](call *routine.Call) {
	spectral.SVD(call.Context, call.Count, func(i int) spectral.Problem[T] {
		p := spectral.Problem[T]{A: routine.Matrix[T](call.Args[0], i), Values: routine.Entry[T](call.Results[0], i)}
		if len(call.Results) > 1 {
			p.Left, p.Right = routine.Matrix[T](call.Results[1], i).T(), routine.Matrix[T](call.Results[2], i)
		}
		if p.A.Rows >= p.A.Columns {
			p.A, p.Left, p.Right = p.A.T(), p.Right, p.Left
		}
		return p
	})
}
