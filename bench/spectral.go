package main

import (
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/linalg"
)

func eighProgram(x, _ []tenon.Tensor) []tenon.Tensor {
	values, vectors := linalg.Eigh(x[0])
	return []tenon.Tensor{values, vectors}
}

func svdProgram(x, _ []tenon.Tensor) []tenon.Tensor {
	u, s, vt := linalg.SVD(x[0])
	return []tenon.Tensor{u, s, vt}
}

// comparableResults returns the values of a spectral decomposition, and the first row of its factors' product.
// The vectors themselves differ in sign among contenders, and in more than that where values lie close together.
func comparableResults(program string, results []wire.Array) []wire.Array {
	var left, values, right wire.Array
	switch {
	case program == "eigh" && len(results) == 2:
		values, left, right = results[0], results[1], results[1]
	case program == "svd" && len(results) == 3:
		left, values, right = results[0], results[1], results[2]
	default:
		return results
	}
	n := values.Sizes[len(values.Sizes)-1]
	valueStride, columnStride := n, 1
	if program == "eigh" {
		valueStride, columnStride = 1, n
	}
	ofLeft, ofRight := left.Widened(), right.Widened()
	row := wire.Array{Sizes: slices.Clone(values.Sizes), Doubles: make([]float64, wire.Count(values.Sizes))}
	for i, value := range values.Widened() {
		entry, k := i/n, i%n
		for j := range n {
			row.Doubles[entry*n+j] += ofLeft[entry*n*n+k] * value * ofRight[entry*n*n+k*valueStride+j*columnStride]
		}
	}
	return []wire.Array{values, row}
}
