package main

import (
	"context"

	"github.com/tenon-ml/tenon"
)

// The axes of the tensors.
var (
	Example, In = tenon.Name("example"), tenon.Name("in")
	Hidden, Out = tenon.Name("hidden"), tenon.Name("out")
)

// Network has two layers: {in, hidden} and {hidden, out}.
type Network struct{ Up, Down tenon.Tensor }

// Batch is inputs {example, in} and the outputs {example, out} that are wanted for them.
type Batch struct{ X, Y tenon.Tensor }

// newProblem returns a random network, and a smooth function for it to learn.
func newProblem() (Network, Batch) {
	rng := tenon.NewRNG(1)
	normal := func(std float64, a, b tenon.Axis, sizes ...int) (x tenon.Tensor) {
		x, rng = rng.Normal(tenon.NewShape(tenon.F32, sizes...).Named(a, b), 0, std)
		return x
	}
	x := normal(1, Example, In, 64, 16)
	y := x.Dot(normal(0.25, In, Out, 16, 8), In).Sin()
	return Network{normal(0.25, In, Hidden, 16, 128), normal(0.1, Hidden, Out, 128, 8)}, Batch{x, y}
}

type state struct {
	Model Network
	Batch Batch
	Loss  tenon.Tensor
}

const learningRate = 0.5

func step(s state) state {
	loss, grads := tenon.Grad(func(n Network) tenon.Tensor {
		miss := s.Batch.X.Dot(n.Up, In).Gelu().Dot(n.Down, Hidden).Sub(s.Batch.Y)
		return miss.Mul(miss).Mean()
	}, s.Model)
	descend := func(weight, grad tenon.Tensor) tenon.Tensor { return weight.Sub(grad.MulScalar(learningRate)) }
	return state{Model: Network{descend(s.Model.Up, grads.Up), descend(s.Model.Down, grads.Down)}, Loss: loss}
}

// train returns the model after so many steps, and the loss before the last.
func train(ctx context.Context, model Network, batch Batch, steps int) (_ Network, loss float32, err error) {
	compiled, last := tenon.Compile(step), state{Model: model}
	for i := range steps {
		if i > 0 { // the first model is the caller's
			last.Model = tenon.Donate(last.Model)
		}
		last, err = compiled.Call(ctx, state{Model: last.Model, Batch: batch})
		if err != nil {
			return Network{}, 0, err
		}
	}
	loss, err = tenon.Item[float32](last.Loss)
	return last.Model, loss, err
}
