package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/linalg"
)

// linalgPrograms is Tenon's side. The peers' are in peers/linear_algebra.py and peers/gonum.
var linalgPrograms = map[string]loader{
	"solve":   compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return linalg.Solve(x[0], x[1]) }),
	"inverse": compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return linalg.Inverse(x[0]) }),
	"det":     compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return linalg.Det(x[0]) }),
	"qr": compiled(func(x, _ []tenon.Tensor) []tenon.Tensor {
		q, r := linalg.QR(x[0])
		return []tenon.Tensor{q, r}
	}),
	"cholesky": compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return x[0].Cholesky(tenon.CholeskyOptions{}) }),
	"eigh":     compiled(eighProgram),
	"svd":      compiled(svdProgram),
}

// matrices is the sizes of one matrix, or of a batch and its matrices' side.
type matrices []int

var (
	largeMatrices = []matrices{{256}, {1024}}
	smallMatrices = []matrices{{4096, 3}, {4096, 4}, {4096, 8}, {4096, 16}}
	allMatrices   = append(largeMatrices[:2:2], smallMatrices...)
)

func (m matrices) side() int { return m[len(m)-1] }

// with returns the sizes of arrays with so many columns.
func (m matrices) with(columns int) []int { return append(m[:len(m):len(m)], columns) }

func (m matrices) String() string {
	if len(m) == 1 {
		return fmt.Sprint(m[0])
	}
	return fmt.Sprintf("%dx%d", m[0], m[1])
}

func linalgWorkloads() (all []workload) {
	add := func(program string, sizes []matrices, inputs func(m matrices) []filler) {
		for _, m := range sizes {
			w := workload{name: fmt.Sprint(program, "-", m), program: program, inputs: inputs(m), apart: true}
			all = append(all, w)
			w.name, w.doubles = w.name+"-f64", true
			all = append(all, w)
		}
	}
	one := func(m matrices) []filler { return []filler{regular(m)} }
	add("solve", allMatrices, func(m matrices) []filler { return []filler{regular(m), normal(m.with(1)...)} })
	add("inverse", allMatrices, one)
	add("det", smallMatrices, one)
	add("qr", allMatrices, one)
	add("cholesky", allMatrices, func(m matrices) []filler { return []filler{definite(m)} })
	general := func(m matrices) []filler { return []filler{normal(m.with(m.side())...)} }
	add("eigh", allMatrices, general)
	add("svd", allMatrices, general)
	return all
}

// dominance is the size of one entry in each row, beside normal ones over the root of the side.
// It keeps matrices so well conditioned that all contenders must agree closely.
const dominance = 6

// regular returns matrices whose large entries lie along a random permutation, so that they need pivoting.
func regular(m matrices) filler {
	return func(random *rand.Rand) wire.Array {
		a, n := noise(m, random), m.side()
		for first := 0; first < len(a.Floats); first += n * n {
			for row, column := range random.Perm(n) {
				a.Floats[first+row*n+column] += dominance
			}
		}
		return a
	}
}

// definite returns symmetric positive definite matrices.
func definite(m matrices) filler {
	return func(random *rand.Rand) wire.Array {
		a, n := noise(m, random), m.side()
		for first := 0; first < len(a.Floats); first += n * n {
			for row := range n {
				for column := range row {
					a.Floats[first+column*n+row] = a.Floats[first+row*n+column]
				}
				a.Floats[first+row*n+row] += dominance
			}
		}
		return a
	}
}

func noise(m matrices, random *rand.Rand) wire.Array {
	a := normal(m.with(m.side())...)(random)
	for i := range a.Floats {
		a.Floats[i] /= float32(math.Sqrt(float64(m.side())))
	}
	return a
}
