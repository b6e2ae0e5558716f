package optim

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

// ClipNorm scales gradients down so that, taken as one vector, they are no longer than limit.
// It also returns their length before, as an F32, or an F64 if any of them is.
func ClipNorm[P any](grads P, limit float64) (clipped P, norm tenon.Tensor) {
	leaves, err := tenon.Leaves(grads)
	if err == nil {
		err = requireLimit(limit)
	}
	if err != nil {
		norm = tenon.Failed("ClipNorm", err)
		return spoilt(grads, norm), norm
	}
	squares := tenon.Zeros(tenon.F32)
	for _, leaf := range leaves {
		if leaf.Tensor.DType() == tenon.F64 {
			squares = squares.Cast(tenon.F64)
		}
		g := leaf.Tensor.Cast(squares.DType())
		squares = squares.Add(g.Mul(g).Sum())
	}
	norm = squares.Sqrt()
	scale := norm.Const(limit).Div(norm.AddScalar(1e-6)).MinimumScalar(1)
	shrink := func(g tenon.Tensor) tenon.Tensor { return g.Cast(scale.DType()).Mul(scale).Cast(g.DType()) }
	return mapped(grads, shrink), norm
}

// ClipValue limits each element of the gradients to between -limit and limit.
func ClipValue[P any](grads P, limit float64) P {
	if err := requireLimit(limit); err != nil {
		return spoilt(grads, tenon.Failed("ClipValue", err))
	}
	return mapped(grads, func(g tenon.Tensor) tenon.Tensor { return g.ClampScalar(-limit, limit) })
}

func requireLimit(limit float64) error {
	if !(limit >= 0) {
		return fmt.Errorf("the limit must be 0 or more, not %v: %w", limit, tenon.ErrValue)
	}
	return nil
}
