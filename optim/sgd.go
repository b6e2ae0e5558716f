package optim

import (
	"cmp"
	"math"

	"github.com/tenon-ml/tenon"
)

// SGD is stochastic gradient descent for parameters of the type P.
type SGD[P any] struct {
	Momentum    float64 // how much of Velocity each step keeps
	Nesterov    bool    // step by the gradient plus Momentum × the new Velocity
	WeightDecay float64 // times the parameter, is added to its gradient

	Steps    tenon.Tensor // the number of updates so far, an I64
	Velocity P            // has no tensors if the optimiser was made with a momentum of 0
}

// NewSGD returns SGD with a momentum, which may be 0, and no weight decay.
func NewSGD[P any](params P, momentum float64) SGD[P] {
	s := SGD[P]{Momentum: momentum, Steps: tenon.Scalar(0)}
	if momentum != 0 {
		s.Velocity = zerosLike(params)
	}
	return s
}

// Update returns the parameters and the optimiser after one step. The learning rate is a float of rank 0.
func (s SGD[P]) Update(params, grads P, rate tenon.Tensor) (P, SGD[P]) {
	s.Steps = s.Steps.AddScalar(1)
	var averages []*P
	if s.Momentum != 0 {
		averages = []*P{&s.Velocity}
	}
	err := cmp.Or(
		s.Steps.Err(),
		within("Momentum", s.Momentum, math.Inf(1)),
		within("WeightDecay", s.WeightDecay, math.Inf(1)),
	)
	if err == nil {
		err = update(&params, grads, rate, s.rule, averages...)
	}
	if err != nil {
		s.Steps = tenon.Failed("SGD", err)
		return spoilt(params, s.Steps), spoilt(s, s.Steps)
	}
	return params, s
}

func (s SGD[P]) rule(p, g, rate tenon.Tensor, averages []tenon.Tensor) tenon.Tensor {
	if s.WeightDecay != 0 {
		g = g.Add(p.MulScalar(s.WeightDecay))
	}
	if s.Momentum == 0 {
		return p.Sub(g.Mul(rate))
	}
	averages[0] = averages[0].MulScalar(s.Momentum).Add(g)
	if s.Nesterov {
		return p.Sub(g.Add(averages[0].MulScalar(s.Momentum)).Mul(rate))
	}
	return p.Sub(averages[0].Mul(rate))
}
