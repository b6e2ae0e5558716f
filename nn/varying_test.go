package nn_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
	"github.com/tenon-ml/tenon/tenontest"
)

// batchesAndSteps lie on both sides of powers of two.
var batchesAndSteps = [][2]int{{2, 9}, {3, 11}, {5, 13}, {4, 16}, {7, 17}, {6, 10}, {9, 33}}

// checkTwoTraces runs f on inputs {batch, steps, 8}, and compares it with a function compiled for each.
// The first call has an exact trace, and one more must serve the rest.
func checkTwoTraces[Out any](t *testing.T, f func(x tenon.Tensor) Out) {
	t.Helper()
	traces, rng := 0, tenon.NewRNG(1)
	shared := tenon.Compile(func(x tenon.Tensor) Out { traces++; return f(x) })
	for _, sizes := range batchesAndSteps {
		x := nn.Normal(&rng, tenon.NewShape(tenon.F32, sizes[0], sizes[1], 8), 1)
		got, err := shared.Call(t.Context(), x)
		if err != nil {
			t.Fatal(err)
		}
		want, err := tenon.Compile(f).Call(t.Context(), x)
		if err != nil {
			t.Fatal(err)
		}
		wanted := leavesOf(t, want)
		for i, leaf := range leavesOf(t, got) {
			tenontest.Within(t, leaf.Tensor, wanted[i].Tensor, tenontest.Tolerance{Abs: 2e-5, Rel: 1e-4})
		}
	}
	if traces != 2 && engine.ServesManySizes() {
		t.Errorf("traced %d times", traces)
	}
}

func TestLayersAndLossesLeaveSizesFree(t *testing.T) {
	rng, width := tenon.NewRNG(2), tenon.Unnamed.Of(8)
	linear, attention := nn.NewLinear(&rng, width, width), nn.NewAttention(&rng, width, 2)
	lstm, gru := nn.NewLSTM(&rng, width, width), nn.NewGRU(&rng, width, width)
	table, window := nn.NewEmbedding(&rng, width, width), []int{3}
	conv := nn.NewConv(&rng, width, width, window, tenon.ConvOptions{Padding: []int{1}})
	spread := nn.NewConvTranspose(&rng, width, width, window, tenon.ConvOptions{Stride: []int{2}})
	stacked := nn.NewStackedLSTM(&rng, width, width, nn.StackOptions{Layers: 2, Bidirectional: true, Dropout: 0.2})
	type tensor = tenon.Tensor
	for name, f := range map[string]func(x tensor) tensor{
		"Linear":        linear.Apply,
		"LayerNorm":     nn.NewLayerNorm(width).Apply,
		"RMSNorm":       nn.NewRMSNorm(width).Apply,
		"Embedding":     func(x tensor) tensor { return table.Apply(x.ArgMax(2)).Mul(x) },
		"Conv":          func(x tensor) tensor { return conv.Apply(x.MoveLast(1)) },
		"ConvTranspose": func(x tensor) tensor { return spread.Apply(x.MoveLast(1)) },
		"Attention":     func(x tensor) tensor { return attention.Apply(x, x, 1, 1, tenon.AttentionOptions{Causal: true}) },
		"LSTM":          func(x tensor) tensor { y, last := lstm.Apply(x, 1, nn.LSTMState{}); return y.Add(last.Cell.Mean()) },
		"GRU":           func(x tensor) tensor { _, last := gru.Apply(x, 1, tensor{}); return last },
		"Dropout":       func(x tensor) tensor { rng := tenon.NewRNG(4); return nn.Dropout{Rate: 0.3}.Apply(x, &rng) },
		"Positions": func(x tensor) tensor { // the gradient of a table that is cut to the steps
			_, g := tenon.Grad(func(table tensor) tensor {
				start, steps := tenon.FixedSize(2), x.SymbolicSize(1)
				first := table.SliceSized(0, start, start.Add(steps), 1)
				even := table.SliceSized(0, tenon.FixedSize(0), steps.Add(steps), 2)
				return x.Mul(first).Add(even).Sin().Sum()
			}, tenon.Ones(tenon.F32, 70, 8))
			return g
		},
		"GroupNorm": func(x tensor) tensor { return nn.NewGroupNorm(width, 2).Apply(x.MoveLast(1)) },
		"StackedLSTM": func(x tensor) tensor {
			o := nn.RecurrentOptions{Lengths: x.Index(2, 0).ArgMax(1), RNG: new(tenon.NewRNG(4))}
			return first(stacked.Apply(x, 1, nil, o))
		},
		"AttentionDropout": func(x tensor) tensor {
			return attention.Apply(x, x, 1, 1, tenon.AttentionOptions{Causal: true, Dropout: 0.3, RNG: new(tenon.NewRNG(4))})
		},
		"Philox": func(x tensor) tensor { return nn.Dropout{Rate: 0.3}.Apply(x, new(tenon.NewRNG128(tenon.Philox, 1, 2))) },
		"BatchNorm": func(x tensor) tensor {
			y, trained := nn.NewBatchNorm(width).Train(x.MoveLast(1))
			return trained.Apply(y)
		},
		"MSE":    func(x tensor) tensor { return nn.MSE(x, x.Tanh(), nn.Mean) },
		"Huber":  func(x tensor) tensor { return nn.Huber(x, x.Neg(), 1, nn.Each) },
		"Binary": func(x tensor) tensor { return nn.BinaryCrossEntropy(x, x.Sigmoid(), nn.Mean) },
		"Labels": func(x tensor) tensor {
			return nn.CrossEntropy(x, x.ArgMin(2), 2, nn.CrossEntropyOptions{Ignore: []int{3}})
		},
		"Classes": func(x tensor) tensor {
			return nn.CrossEntropy(x, x.ArgMin(1), 1, nn.CrossEntropyOptions{Smoothing: 0.1})
		},
		"Probabilities": func(x tensor) tensor {
			return nn.CrossEntropy(x, x.Neg().Softmax(2), 2, nn.CrossEntropyOptions{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkTwoTraces(t, func(x tensor) [2]tensor {
				y, back := tenon.VJP(f, x)
				return [2]tensor{y, back(y.Cos())}
			})
		})
	}
}

func TestATrainingStepLeavesSizesFree(t *testing.T) {
	type model struct {
		Attention nn.Attention
		Memory    nn.GRU
		Shift     tenon.Tensor // of the input's sizes
	}
	rng, width := tenon.NewRNG(3), tenon.Unnamed.Of(8)
	attention, memory := nn.NewAttention(&rng, width, 2), nn.NewGRU(&rng, width, width)
	checkTwoTraces(t, func(x tenon.Tensor) model {
		m := model{attention, memory, x.Sin()}
		_, grads := tenon.Grad(func(m model) tenon.Tensor {
			y, _ := m.Memory.Apply(m.Attention.Apply(x.Add(m.Shift), x, 1, 1, tenon.AttentionOptions{}), 1, tenon.Tensor{})
			return nn.CrossEntropy(y, x.ArgMax(2), 2, nn.CrossEntropyOptions{})
		}, m)
		grads, _ = optim.ClipNorm(grads, 0.1)
		m, _ = optim.NewSGD(m, 0.9).Update(m, grads, tenon.Scalar(0.5))
		m.Shift, _ = optim.NewAdam(m.Shift).Update(m.Shift, x, tenon.Scalar(0.1))
		return m
	})
}

func leavesOf(t *testing.T, tree any) []tenon.Leaf {
	t.Helper()
	leaves, err := tenon.Leaves(tree)
	if err != nil {
		t.Fatal(err)
	}
	return leaves
}

func TestADonatedStateLeavesTheBatchFree(t *testing.T) {
	type state struct {
		Layer nn.Linear
		Adam  optim.Adam[nn.Linear]
		RNG   tenon.RNG
	}
	type input struct {
		State state
		X     tenon.Tensor
	}
	train := func(in input) state {
		s := in.State
		x := nn.Dropout{Rate: 0.2}.Apply(in.X, &s.RNG)
		_, grads := tenon.Grad(func(l nn.Linear) tenon.Tensor { return nn.MSE(l.Apply(x), in.X, nn.Mean) }, s.Layer)
		s.Layer, s.Adam = s.Adam.Update(s.Layer, grads, tenon.Scalar(0.01))
		return s
	}
	start := func() state {
		rng, width := tenon.NewRNG(5), tenon.Unnamed.Of(8)
		layer := nn.NewLinear(&rng, width, width)
		return state{layer, optim.NewAdam(layer), rng}
	}
	traces, rng := 0, tenon.NewRNG(6)
	step := tenon.Compile(func(in input) state { traces++; return train(in) })
	got, want := start(), start()
	for _, sizes := range batchesAndSteps {
		x := nn.Normal(&rng, tenon.NewShape(tenon.F32, sizes[0], sizes[1], 8), 1)
		var err error
		if got, err = step.Call(t.Context(), input{tenon.Donate(got), x}); err != nil {
			t.Fatal(err)
		}
		want = train(input{want, x})
		tenontest.Close(t, got.Layer.Weight, want.Layer.Weight)
	}
	if traces != 2 && engine.ServesManySizes() {
		t.Errorf("traced %d times", traces)
	}
}
