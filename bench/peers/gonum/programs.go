package main

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
)

type (
	matrices = []blas64.General
	runner   = func(inputs matrices, results [][]float64)
)

var programs = map[string]program{
	"solve":    {likeInputs(1), solve},
	"inverse":  {likeInputs(0), inverse},
	"det":      {func(matrices) [][]int { return [][]int{nil} }, det},
	"qr":       {likeInputs(0, 0), qr},
	"cholesky": {likeInputs(0), cholesky},
	"eigh":     {eighSizes, eigh},
	"svd":      {svdSizes, svd},
}

// likeInputs gives each result the sizes of an input.
func likeInputs(numbers ...int) func(matrices) [][]int {
	return func(inputs matrices) (sizes [][]int) {
		for _, i := range numbers {
			sizes = append(sizes, []int{inputs[i].Rows, inputs[i].Cols})
		}
		return sizes
	}
}

// copyTo returns a copy of m in the given memory.
func copyTo(data []float64, m blas64.General) blas64.General {
	copy(data, m.Data)
	m.Data = data
	return m
}

// workspace is room for blocks of 64 columns, the most that any routine asks for.
func workspace(n int) []float64 { return make([]float64, 64*n) }

func solve(inputs matrices) runner {
	n := inputs[0].Rows
	room, pivots := make([]float64, n*n), make([]int, n)
	return func(inputs matrices, results [][]float64) {
		factors := copyTo(room, inputs[0])
		lapack64.Getrf(factors, pivots)
		lapack64.Getrs(blas.NoTrans, factors, copyTo(results[0], inputs[1]), pivots)
	}
}

func inverse(inputs matrices) runner {
	work, pivots := workspace(inputs[0].Rows), make([]int, inputs[0].Rows)
	return func(inputs matrices, results [][]float64) {
		factors := copyTo(results[0], inputs[0])
		lapack64.Getrf(factors, pivots)
		lapack64.Getri(factors, pivots, work, len(work))
	}
}

func det(inputs matrices) runner {
	n := inputs[0].Rows
	room, pivots := make([]float64, n*n), make([]int, n)
	return func(inputs matrices, results [][]float64) {
		lapack64.Getrf(copyTo(room, inputs[0]), pivots)
		product := 1.0
		for i, pivot := range pivots {
			product *= room[i*n+i]
			if pivot != i {
				product = -product
			}
		}
		results[0][0] = product
	}
}

func qr(inputs matrices) runner {
	n := inputs[0].Rows
	work, tau := workspace(n), make([]float64, n)
	return func(inputs matrices, results [][]float64) {
		q := copyTo(results[0], inputs[0])
		lapack64.Geqrf(q, tau, work, len(work))
		for i := range n {
			copy(results[1][i*n+i:(i+1)*n], q.Data[i*n+i:])
		}
		lapack64.Orgqr(q, tau, work, len(work))
	}
}

func cholesky(inputs matrices) runner {
	n := inputs[0].Rows
	return func(inputs matrices, results [][]float64) {
		for i := range n {
			copy(results[0][i*n:][:i+1], inputs[0].Data[i*n:])
		}
		lapack64.Potrf(blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: results[0]})
	}
}
