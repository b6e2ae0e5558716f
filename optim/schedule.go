package optim

import (
	"fmt"
	"math"

	"github.com/tenon-ml/tenon"
)

// A Schedule gives the learning rate, as an F64, for the number of steps taken so far, such as
// [Adam.Steps]. It works on tensors so that it can be part of a compiled step.
type Schedule func(steps tenon.Tensor) tenon.Tensor

// Constant is always rate.
func Constant(rate float64) Schedule {
	return func(steps tenon.Tensor) tenon.Tensor { return tenon.Full(steps.Shape().WithDType(tenon.F64), rate) }
}

// Linear goes from first to last in a straight line over so many steps, and stays there.
func Linear(first, last float64, length int) Schedule {
	return func(steps tenon.Tensor) tenon.Tensor {
		return periods("Linear", steps, length).MinimumScalar(1).MulScalar(last - first).AddScalar(first)
	}
}

// Cosine goes from first to last along half a cosine over so many steps, and stays there.
func Cosine(first, last float64, length int) Schedule {
	return func(steps tenon.Tensor) tenon.Tensor {
		angle := periods("Cosine", steps, length).MinimumScalar(1).MulScalar(math.Pi)
		return angle.Cos().AddScalar(1).MulScalar((first - last) / 2).AddScalar(last)
	}
}

// Staircase starts at first, and is multiplied by factor every so many steps.
func Staircase(first, factor float64, every int) Schedule {
	return func(steps tenon.Tensor) tenon.Tensor {
		stairs := periods("Staircase", steps, every).Floor()
		return stairs.Const(factor).Pow(stairs).MulScalar(first)
	}
}

// Warmup rises in a straight line for so many steps, which may be 0, to the first rate of then, and follows
// that from its start. The first step has 1/(length+1) of that rate, so none is wasted on a rate of 0.
func Warmup(length int, then Schedule) Schedule {
	return func(steps tenon.Tensor) tenon.Tensor {
		if length < 0 || then == nil {
			err := fmt.Errorf("it needs a schedule and a length of 0 or more: %w", tenon.ErrValue)
			return tenon.Failed("Warmup", err)
		}
		steps = steps.Cast(tenon.I64)
		share := periods("Warmup", steps.AddScalar(1), length+1).MinimumScalar(1)
		return then(steps.SubScalar(float64(length)).MaximumScalar(0)).Cast(tenon.F64).Mul(share)
	}
}

// periods returns steps / length.
func periods(op string, steps tenon.Tensor, length int) tenon.Tensor {
	if length < 1 {
		return tenon.Failed(op, fmt.Errorf("the number of steps must be positive, not %d: %w", length, tenon.ErrValue))
	}
	return steps.Cast(tenon.F64).DivScalar(float64(length))
}
