package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// descent is what one tensor's step in an optimiser starts from.
type descent struct {
	rate, count tensor // the learning rate, and how many steps came before
	x, gradient tensor // the gradient includes that of the penalty on the norm
	states      []tensor
}

// optimizer applies update to each tensor. The inputs are the rate, the count, all the tensors, all their
// gradients, and then each kind of state. The outputs are the tensors and the states, in the same order.
func optimizer(a *attributes, states int, update func(d descent) []tensor) function {
	const first = 2
	penalty, listed := a.float("norm_coefficient", 0), len(a.node.inputs)-first
	n := listed / (2 + states)
	if listed%(2+states) != 0 {
		fail("it has %d inputs after the rate and the count, but takes %d for each tensor", listed, 2+states)
	}
	return func(c *call) tensor {
		for i := range n {
			x := c.in(first + i)
			d := descent{rate: c.in(0).Reshape().Cast(x.DType()), count: c.in(1).Reshape().Cast(x.DType()), x: x}
			d.gradient = x.MulScalar(penalty).Add(c.in(first + n + i))
			for kind := range states {
				d.states = append(d.states, c.in(first+(2+kind)*n+i))
			}
			for kind, t := range update(d) {
				c.set(kind*n+i, t)
			}
		}
		return tensor{}
	}
}

func adagrad(a *attributes) function {
	decay, epsilon := a.float("decay_factor", 0), a.float("epsilon", 1e-6)
	return optimizer(a, 1, func(d descent) []tensor {
		squares := d.states[0].Add(d.gradient.Mul(d.gradient))
		rate := d.rate.Div(line(d.count, decay, 1))
		return []tensor{d.x.Sub(rate.Mul(d.gradient).Div(squares.Sqrt().AddScalar(epsilon))), squares}
	})
}

func adam(a *attributes) function {
	alpha, beta := a.float("alpha", 0.9), a.float("beta", 0.999)
	epsilon, shrinkage := a.float("epsilon", 1e-6), a.float("norm_coefficient_post", 0)
	return optimizer(a, 2, func(d descent) []tensor {
		means := d.states[0].MulScalar(alpha).Add(d.gradient.MulScalar(1 - alpha))
		squares := d.states[1].MulScalar(beta).Add(d.gradient.Mul(d.gradient).MulScalar(1 - beta))
		filled := func(decay float64) tensor { return d.count.MulScalar(math.Log(decay)).Expm1().Neg() }
		rate := tenon.Where(d.count.GreaterScalar(0), d.rate.Mul(filled(beta).Sqrt()).Div(filled(alpha)), d.rate)
		x := d.x.Sub(rate.Mul(means).Div(squares.Sqrt().AddScalar(epsilon)))
		return []tensor{x.MulScalar(1 - shrinkage), means, squares}
	})
}

func momentum(a *attributes) function {
	alpha, beta := a.require("alpha").float("alpha", 0), a.require("beta").float("beta", 0)
	looksAhead := a.choice("mode", "standard", "nesterov") == "nesterov"
	return optimizer(a, 1, func(d descent) []tensor {
		pushed := tenon.Where(d.count.GreaterScalar(0), d.gradient.MulScalar(beta), d.gradient)
		velocity := d.states[0].MulScalar(alpha).Add(pushed)
		direction := velocity
		if looksAhead {
			direction = d.gradient.Add(velocity.MulScalar(alpha))
		}
		return []tensor{d.x.Sub(d.rate.Mul(direction)), velocity}
	})
}
