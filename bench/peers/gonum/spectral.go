package main

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
)

func eighSizes(inputs matrices) [][]int {
	n := inputs[0].Rows
	return [][]int{{n}, {n, n}}
}

func svdSizes(inputs matrices) [][]int {
	n := inputs[0].Rows
	return [][]int{{n, n}, {n}, {n, n}}
}

func eigh(inputs matrices) runner {
	n := inputs[0].Rows
	work := workspace(2 * n)
	return func(inputs matrices, results [][]float64) {
		copy(results[1], inputs[0].Data)
		a := blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: results[1]}
		lapack64.Syev(lapack.EVCompute, a, results[0], work, len(work))
	}
}

func svd(inputs matrices) runner {
	n := inputs[0].Rows
	room, work := make([]float64, n*n), workspace(3*n)
	return func(inputs matrices, results [][]float64) {
		u, vt := inputs[0], inputs[0]
		u.Data, vt.Data = results[0], results[2]
		lapack64.Gesvd(lapack.SVDStore, lapack.SVDStore, copyTo(room, inputs[0]), u, vt, results[1], work, len(work))
	}
}
