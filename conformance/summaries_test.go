package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

// secondOrder returns the gradients of the sum of sin(f), and then the product of its Hessian and cos(inputs).
func secondOrder(f func(in tensors) tenon.Tensor) func(...tenon.Tensor) tensors {
	gradients := func(in tensors) tensors {
		_, grads := tenon.Grad(func(in tensors) tenon.Tensor { return f(in).Sin().Sum() }, in)
		return grads
	}
	return func(in ...tenon.Tensor) tensors {
		first, second := tenon.JVP(gradients, in, must(tenon.Map(in, tenon.Tensor.Cos)))
		return append(first, second...)
	}
}

func TestSummaries(t *testing.T) {
	layer := func(in tensors) tensors { return tensors{in[0].MatMul(in[1]).Tanh(), in[1].Erfc().Sum()} }
	spread := func(in tensors) tensors { return tensors{in[0].Unsqueeze(-1).Mul(in[1].Sin()), in[1].Erfc()} }
	loss := func(in tensors) tenon.Tensor { return layer(in)[0].Exp().Sum().Mul(layer(in)[1]) }
	all := functions{
		"NormGradient": func(x tenon.Tensor, p float64) tenon.Tensor {
			return slopeOf(func(x tenon.Tensor) tenon.Tensor { return x.Norm(p, 1) })(x)
		},
		"QuantileSecondOrder": secondOrder(func(in tensors) tenon.Tensor {
			return in[0].Quantile(0.3, tenon.QuantileOptions{}, 1)
		}),
		"SegmentSumSecondOrder": secondOrder(func(in tensors) tenon.Tensor {
			return in[0].SegmentSum(0, tenon.FromSlice([]int{2, 0, 2, 3, 0}), 4)
		}),
		"JacobianOfFew":  func(in ...tenon.Tensor) tensors { return slices.Concat(tenon.Jacobian(layer, in)...) },
		"JacobianOfMany": func(in ...tenon.Tensor) tensors { return slices.Concat(tenon.Jacobian(spread, in)...) },
		"Hessian":        func(in ...tenon.Tensor) tensors { return slices.Concat(tenon.Hessian(loss, in)...) },
	}
	for name, p := range map[string]float64{"Norm1": 1, "Norm2": 2, "Norm3": 3, "NormInf": math.Inf(1)} {
		all[name+"SecondOrder"] = secondOrder(func(in tensors) tenon.Tensor { return in[0].Norm(p, 1) })
	}
	replay(t, "summaries", all)
}
