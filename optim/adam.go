package optim

import (
	"cmp"
	"math"

	"github.com/tenon-ml/tenon"
)

// Adam is the optimiser Adam or AdamW for parameters of the type P. Its settings may be changed after it is made.
type Adam[P any] struct {
	Beta1, Beta2 float64 // how much of Mean and of Square each step keeps
	Eps          float64 // added to the root of Square
	WeightDecay  float64
	// Decoupled shrinks each parameter by rate × WeightDecay, as AdamW does.
	// Otherwise WeightDecay × the parameter is added to its gradient.
	Decoupled bool
	// DecayMatricesOnly spares parameters of rank 0 or 1, such as biases and the weights of norms.
	DecayMatricesOnly bool

	Steps        tenon.Tensor // the number of updates so far, an I64
	Mean, Square P            // running averages of the gradients and of their squares
}

// NewAdam returns Adam with betas of 0.9 and 0.999, an Eps of 1e-8 and no weight decay.
func NewAdam[P any](params P) Adam[P] {
	return Adam[P]{
		Beta1: 0.9, Beta2: 0.999, Eps: 1e-8,
		Steps: tenon.Scalar(0), Mean: zerosLike(params), Square: zerosLike(params),
	}
}

// NewAdamW is [NewAdam] with decoupled weight decay, for which PyTorch's default is 0.01.
func NewAdamW[P any](params P, weightDecay float64) Adam[P] {
	a := NewAdam(params)
	a.WeightDecay, a.Decoupled = weightDecay, true
	return a
}

// Update returns the parameters and the optimiser after one step. The learning rate is a float of rank 0.
func (a Adam[P]) Update(params, grads P, rate tenon.Tensor) (P, Adam[P]) {
	a.Steps = a.Steps.AddScalar(1)
	err := cmp.Or(a.Steps.Err(), within("Beta1", a.Beta1, 1), within("Beta2", a.Beta2, 1),
		within("Eps", a.Eps, math.Inf(1)), within("WeightDecay", a.WeightDecay, math.Inf(1)))
	if err == nil {
		err = update(&params, grads, rate, a.rule(), &a.Mean, &a.Square)
	}
	if err != nil {
		a.Steps = tenon.Failed("Adam", err)
		return spoilt(params, a.Steps), spoilt(a, a.Steps)
	}
	return params, a
}

func (a Adam[P]) rule() rule {
	// The averages start at 0, so they lack a share of beta^steps. In F32, 1 - 0.999 has only four digits right.
	steps := a.Steps.Cast(tenon.F64)
	filled := func(beta float64) tenon.Tensor { return steps.Const(1).Sub(steps.Const(beta).Pow(steps)) }
	meanScale, rootScale := steps.Const(1).Div(filled(a.Beta1)), filled(a.Beta2).Rsqrt()

	return func(p, g, rate tenon.Tensor, averages []tenon.Tensor) tenon.Tensor {
		switch {
		case a.WeightDecay == 0 || a.DecayMatricesOnly && p.Rank() < 2:
		case a.Decoupled:
			p = p.Mul(rate.MulScalar(-a.WeightDecay).AddScalar(1))
		default:
			g = g.Add(p.MulScalar(a.WeightDecay))
		}
		mean := averages[0].MulScalar(a.Beta1).Add(g.MulScalar(1 - a.Beta1))
		square := averages[1].MulScalar(a.Beta2).Add(g.Mul(g).MulScalar(1 - a.Beta2))
		averages[0], averages[1] = mean, square
		root := square.Sqrt().Mul(rootScale.Cast(p.DType())).AddScalar(a.Eps)
		return p.Sub(mean.Mul(rate.Mul(meanScale.Cast(p.DType()))).Div(root))
	}
}
