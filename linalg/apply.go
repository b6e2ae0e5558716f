package linalg

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
)

// apply records a routine whose arguments are batches of matrices. If one of those is empty, the results are zeros.
func apply(op string, r routine.Routine, args []tenon.Tensor, shapes ...tenon.Shape) (results []tenon.Tensor) {
	for _, arg := range args {
		if arg.Err() != nil || arg.Size(-2) > 0 && arg.Size(-1) > 0 {
			continue
		}
		for _, s := range shapes {
			results = append(results, fullBeside(arg, s, 0))
		}
		return results
	}
	return r.Apply(op, args[0].Rank()-2, args, shapes...)
}

// fullBeside returns a constant on the device of an empty tensor.
func fullBeside(empty tenon.Tensor, s tenon.Shape, v float64) tenon.Tensor {
	return empty.Sum().AddScalar(v).BroadcastTo(s)
}

// innerAxis is the axis between the thin factors of a.
func innerAxis(a tenon.Tensor) tenon.Dim { return tenon.Unnamed.Of(min(a.Size(-2), a.Size(-1))) }

// orZeros fills in a cotangent that is absent.
func orZeros(cotangent, result tenon.Tensor) tenon.Tensor {
	if cotangent == (tenon.Tensor{}) {
		return tenon.Full(result.SymbolicShape(), 0)
	}
	return cotangent
}

// perMatrix gives a number for each matrix two more axes, so that it broadcasts over that.
func perMatrix(x tenon.Tensor) tenon.Tensor { return x.Unsqueeze(-1).Unsqueeze(-1) }

// positions returns the I64 numbers of x's rows or columns, shaped to broadcast over it.
func positions(x tenon.Tensor, axis tenon.Axis) tenon.Tensor {
	return tenon.Iota(tenon.NewShape(tenon.I64, 1, 1).Resize(axis, x.Size(axis)), axis)
}

// identityLike returns ones on the diagonal of one matrix with the sizes of x's.
func identityLike(x tenon.Tensor) tenon.Tensor {
	return positions(x, -2).Equal(positions(x, -1)).Cast(x.DType())
}

// blockedCycles estimates the time of a blocked factorisation, whose panels are slower than its products.
func blockedCycles[T blas.Float](call *routine.Call, products int) int {
	const perElement = 4
	return blas.Cycles[T](call.Context, products) + perElement*len(routine.Entry[T](call.Args[0], 0))
}
