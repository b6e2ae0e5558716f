package linalg

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/factor"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
	"github.com/tenon-ml/tenon/linalg/internal/small"
)

// QR factors each m×n matrix as q r, where q has k = min(m, n) orthonormal columns and r is upper triangular.
// The signs are LAPACK's, so r's diagonal may be negative. The new axis has no name.
// The gradient exists only where the first k columns are independent.
func QR(a tenon.Tensor) (q, r tenon.Tensor) {
	if err := checkMatrices("QR", a); err != nil {
		return tenon.Failed("QR", err), tenon.Failed("QR", err)
	}
	inner := innerAxis(a)
	results := apply("QR", qrRoutine, []tenon.Tensor{a}, batchOf(a, dimOf(a, -2), inner), batchOf(a, inner, dimOf(a, -1)))
	return results[0], results[1]
}

var qrRoutine routine.Routine

func init() {
	qrRoutine = routine.New(routine.Definition{
		F32: runQR[float32], F64: runQR[float64], Pull: pullQR, Decompose: decomposeQR,
	})
}

func runQR[T blas.Float](call *routine.Call) {
	rows, columns := call.Args[0].Dims[0], call.Args[0].Dims[1]
	products := 2 * rows * columns * min(rows, columns)
	if small.Takes(call) {
		small.Each(call, products, func(c *blas.Context, args []small.Batch[T]) []small.Batch[T] {
			q, r := small.QR(c, args[0])
			return []small.Batch[T]{q, r}
		})
		return
	}
	call.Each(call.Count, blockedCycles[T](call, products), func(c *blas.Context, entry int) {
		a, r := factor.NewColumns[T](c, rows, columns), routine.Matrix[T](call.Results[1], entry)
		scale := factor.Load(c, a, routine.Matrix[T](call.Args[0], entry))
		factor.QR(c, a).Form(c, routine.Matrix[T](call.Results[0], entry))
		blas.Copy(c, r, a.Block(0, 0, r.Rows, columns))
		for i := range r.Rows {
			clear(r.Row(i)[:i])
		}
		factor.Rescale(c, 1/scale, r)
	})
}

func pullQR(args, results, cotangents []tenon.Tensor) []tenon.Tensor {
	a, q, r := args[0], results[0], results[1]
	ofQ, ofR := orZeros(cotangents[0], q), orZeros(cotangents[1], r)
	steps, columns := r.Size(-2), r.Size(-1)
	if steps == columns {
		return []tenon.Tensor{pullTallQR(q, r, ofQ, ofR)}
	}
	// The columns past the square are qᵀ times a's.
	ofRest := ofR.Slice(-1, steps, columns)
	ofQ = ofQ.Add(a.Slice(-1, steps, columns).MatMul(transposed(ofRest)))
	ofSquare := pullTallQR(q, r.Slice(-1, 0, steps), ofQ, ofR.Slice(-1, 0, steps))
	return []tenon.Tensor{tenon.Concat(-1, ofSquare, q.MatMul(ofRest))}
}

func pullTallQR(q, r, ofQ, ofR tenon.Tensor) tenon.Tensor {
	m := r.MatMul(transposed(ofR.Triu(0))).Sub(transposed(ofQ).MatMul(q))
	symmetric := m.Tril(0).Add(transposed(m.Tril(-1)))
	return transposed(solveUpper(r, transposed(ofQ.Add(q.MatMul(symmetric)))))
}
