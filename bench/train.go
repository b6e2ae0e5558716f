package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
)

// A training workload is one step of AdamW on a batch of inputs and labels. Its constants are
// the first weights. Its result is the loss, which in the call that is checked follows an update.
// Its flops are each product's, forward and for both gradients, but for the gradient of the first layer's
// input. Causal attention counts half of its scores, and nothing that is computed again counts twice.
var trainingWorkloads = []workload{
	{
		name: "train-mlp", trains: true, inputs: []filler{normal(128, 784), labels(10, 128)},
		constants: slices.Concat(dense(784, 512), dense(512, 512), dense(512, 10)),
		flops:     2 * 128 * (2*784*512 + 3*512*512 + 3*512*10),
	},
	{
		name: "train-cnn", trains: true, inputs: []filler{normal(64, 1, 28, 28), labels(10, 64)},
		constants: slices.Concat(filters(1, 32), filters(32, 64), dense(64*7*7, 128), dense(128, 10)),
		flops:     2 * 64 * (2*28*28*9*32 + 3*14*14*9*32*64 + 3*64*7*7*128 + 3*128*10),
	},
	transformerWorkload(4, 8, 128, 128, 256),
}

const headWidth = 32

func transformerWorkload(layers, batch, length, width, vocabulary int) workload {
	norm := []filler{scaled(0.1, 1, width), scaled(0.1, 0, width)}
	layer := slices.Concat(
		norm, dense(width, 3*width), dense(width, width), // attention
		norm, dense(width, 4*width), dense(4*width, width), // MLP
	)
	embeddings := []filler{normal(vocabulary, width), normal(length, width)}
	return workload{
		name:      "train-transformer",
		trains:    true,
		inputs:    []filler{labels(vocabulary, batch, length), labels(vocabulary, batch, length)},
		constants: slices.Concat(embeddings, slices.Repeat(layer, layers), norm, dense(width, vocabulary)),
		flops:     float64(6 * batch * length * width * (layers*(12*width+length) + vocabulary)),
	}
}

func dense(in, out int) []filler {
	return []filler{scaled(1/math.Sqrt(float64(in)), 0, out, in), scaled(0.1, 0, out)}
}

func filters(in, out int) []filler {
	return []filler{scaled(1/math.Sqrt(float64(9*in)), 0, out, in, 3, 3), scaled(0.1, 0, out)}
}

func scaled(deviation, mean float64, sizes ...int) filler {
	return func(random *rand.Rand) wire.Array {
		a := normal(sizes...)(random)
		for i, v := range a.Floats {
			a.Floats[i] = float32(mean + deviation*float64(v))
		}
		return a
	}
}

func labels(classes int, sizes ...int) filler {
	return func(random *rand.Rand) wire.Array {
		values := make([]int64, wire.Count(sizes))
		for i := range values {
			values[i] = random.Int64N(int64(classes))
		}
		return wire.Array{Sizes: sizes, Ints: values}
	}
}

// weights hands out a network's parameters in the order of its workload's constants.
type weights []tenon.Tensor

func (w *weights) next() tenon.Tensor {
	first := (*w)[0]
	*w = (*w)[1:]
	return first
}

func (w *weights) dense(x tenon.Tensor) tenon.Tensor {
	return nn.Linear{Weight: w.next(), Bias: w.next()}.Apply(x)
}

func (w *weights) norm(x tenon.Tensor) tenon.Tensor {
	return x.LayerNorm(-1, 1e-5).Mul(w.next()).Add(w.next())
}

func mlp(w *weights, x tenon.Tensor) tenon.Tensor {
	return w.dense(w.dense(w.dense(x).Relu()).Relu())
}

func cnn(w *weights, x tenon.Tensor) tenon.Tensor {
	for range 2 {
		x = x.Conv(w.next(), tenon.ConvOptions{Padding: []int{1}}).Add(w.next().Reshape(tenon.Auto, 1, 1))
		x = x.Relu().MaxPool([]int{2, 2}, tenon.PoolOptions{})
	}
	return w.dense(w.dense(x.Reshape(x.Size(0), tenon.Auto)).Relu())
}

func transformer(w *weights, tokens tenon.Tensor) tenon.Tensor {
	const weightsAfterLayers = 4
	x := w.next().Take(0, tokens).Add(w.next())
	batch, length, width := x.Size(0), x.Size(1), x.Size(2)
	for len(*w) > weightsAfterLayers {
		qkv := w.dense(w.norm(x)).Split(-1, width, width, width)
		for i := range qkv {
			qkv[i] = qkv[i].Reshape(batch, length, tenon.Auto, headWidth)
		}
		heads := tenon.Attention(qkv[0], qkv[1], qkv[2], 1, 1, -1, tenon.AttentionOptions{Causal: true})
		x = x.Add(w.dense(heads.Reshape(batch, length, width)))
		x = x.Add(w.dense(w.dense(w.norm(x)).Gelu()))
	}
	return w.dense(w.norm(x))
}

type trainingState struct {
	Weights weights
	Adam    optim.Adam[weights]
}

type trainingStep struct {
	State          trainingState
	Inputs, Labels tenon.Tensor
}

type trainingResult struct {
	State trainingState
	Loss  tenon.Tensor
}

func training(network func(w *weights, x tenon.Tensor) tenon.Tensor) loader {
	return func(_ wire.Task, inputs, constants []tenon.Tensor) (wire.Variant, error) {
		step := tenon.Compile(func(in trainingStep) trainingResult {
			loss, grads := tenon.Grad(func(w weights) tenon.Tensor {
				return nn.CrossEntropy(network(&w, in.Inputs), in.Labels, -1, nn.CrossEntropyOptions{})
			}, in.State.Weights)
			updated, adam := in.State.Adam.Update(in.State.Weights, grads, tenon.Scalar[float32](1e-3))
			return trainingResult{trainingState{updated, adam}, loss}
		})
		state := trainingState{constants, optim.NewAdamW(weights(constants), 0.01)}
		return variantOf(func() (tenon.Tensor, error) {
			out, err := step.Call(context.Background(), trainingStep{tenon.Donate(state), inputs[0], inputs[1]})
			state = out.State
			return out.Loss, err
		}), nil
	}
}
