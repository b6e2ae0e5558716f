package linalg

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
	"github.com/tenon-ml/tenon/linalg/internal/small"
)

// LU factors each m×n matrix as p l u, with partial pivoting. p is an m×m permutation, l has k = min(m, n) columns
// with ones on the diagonal and zeros above, and u is upper triangular. The new axes have no names.
// A singular matrix has factors too, but no gradient.
func LU(a tenon.Tensor) (p, l, u tenon.Tensor) {
	if err := checkMatrices("LU", a); err != nil {
		return tenon.Failed("LU", err), tenon.Failed("LU", err), tenon.Failed("LU", err)
	}
	plain, rows, inner := unnamed(a), tenon.Unnamed.Of(a.Size(-2)), innerAxis(a)
	results := apply("LU", luRoutine, []tenon.Tensor{plain}, plain.SymbolicShape(), batchOf(plain, rows))
	order := results[1]
	if a.Size(-1) == 0 {
		order = order.Add(tenon.Iota(order.SymbolicShape(), -1))
	}
	l, u = triangles(results[0])
	p = permutation(order).ReshapeTo(batchOf(a, dimOf(a, -2), rows))
	return p, l.ReshapeTo(batchOf(a, rows, inner)), u.ReshapeTo(batchOf(a, inner, dimOf(a, -1)))
}

// triangles parts the factors that one matrix holds.
func triangles(packed tenon.Tensor) (l, u tenon.Tensor) {
	steps := min(packed.Size(-2), packed.Size(-1))
	l = packed.Slice(-1, 0, steps)
	return l.Tril(-1).Add(identityLike(l)), packed.Slice(-2, 0, steps).Triu(0)
}

// permutation returns the matrix that puts rows back, given where each came from.
func permutation(order tenon.Tensor) tenon.Tensor {
	rows := tenon.Iota(tenon.NewShape(order.DType(), order.Size(-1), 1), 0)
	return rows.Equal(order.Unsqueeze(-2)).Cast(order.DType())
}

// luRoutine gives both triangles in one matrix, and the row of a that each of its rows came from, as a float.
var luRoutine routine.Routine

func init() {
	luRoutine = routine.New(routine.Definition{
		F32: runLU[float32], F64: runLU[float64], Pull: pullLU, Decompose: decomposeLU,
	})
}

func runLU[T blas.Float](call *routine.Call) {
	rows, columns := call.Args[0].Dims[0], call.Args[0].Dims[1]
	steps := min(rows, columns)
	products := rows * columns * steps / 2
	if small.Takes(call) {
		small.Each(call, 2*products, func(c *blas.Context, args []small.Batch[T]) []small.Batch[T] {
			e := small.Eliminate(c, args[0], true)
			e.Unscale()
			return []small.Batch[T]{e.Batch, e.Order(c)}
		})
		return
	}
	call.Each(call.Count, blockedCycles[T](call, products), func(c *blas.Context, entry int) {
		a, order := blas.NewMatrix[T](c, rows, columns), routine.Entry[T](call.Results[1], entry)
		scale := factor.Load(c, a, routine.Matrix[T](call.Args[0], entry))
		pivots := factor.Eliminate(c, a, steps)
		factor.FinishLower(c, a, pivots)
		for i := range order {
			order[i] = T(i)
		}
		for i, pivot := range pivots {
			order[i], order[pivot] = order[pivot], order[i]
			factor.Rescale(c, 1/scale, a.Block(i, i, 1, columns-i))
		}
		blas.Copy(c, routine.Matrix[T](call.Results[0], entry), a)
	})
}

func pullLU(_, results, cotangents []tenon.Tensor) []tenon.Tensor {
	packed, ofPacked := results[0], orZeros(cotangents[0], results[0])
	rows, columns := packed.Size(-2), packed.Size(-1)
	steps := min(rows, columns)
	ofSquare := ofPacked.Slice(-2, 0, steps).Slice(-1, 0, steps)
	l, u := triangles(packed.Slice(-2, 0, steps).Slice(-1, 0, steps))
	overL := func(x tenon.Tensor) tenon.Tensor { return solveUpper(transposed(l), x) }
	overU := func(x tenon.Tensor) tenon.Tensor { return transposed(solveUpper(u, transposed(x))) }
	square := func(ofL, ofU tenon.Tensor) tenon.Tensor {
		below, above := transposed(l).MatMul(ofL.Tril(-1)), ofU.Triu(0).MatMul(transposed(u))
		return overL(overU(below.Tril(-1).Add(above.Triu(0))))
	}
	var ofRows tenon.Tensor
	switch {
	case rows > columns:
		ofRest := overU(ofPacked.Slice(-2, steps, rows))
		ofU := ofSquare.Sub(transposed(packed.Slice(-2, steps, rows)).MatMul(ofRest))
		ofRows = tenon.Concat(-2, square(ofSquare, ofU), ofRest)
	case rows < columns:
		ofRest := overL(ofPacked.Slice(-1, steps, columns))
		ofL := ofSquare.Sub(ofRest.MatMul(transposed(packed.Slice(-1, steps, columns))))
		ofRows = tenon.Concat(-1, square(ofL, ofSquare), ofRest)
	default:
		ofRows = square(ofSquare, ofSquare)
	}
	return []tenon.Tensor{permutation(results[1]).MatMul(ofRows)}
}
