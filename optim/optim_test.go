package optim_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

type pair = [2]tenon.Tensor

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stored reads what tools/reference/training_cases.py wrote.
func stored[T any](t *testing.T, name, prefix string) (tree T) {
	t.Helper()
	file, err := safetensors.Open("testdata/" + name + ".safetensors")
	mustSucceed(t, err)
	defer file.Close()
	mustSucceed(t, file.Load(&tree, safetensors.LoadOptions{Prefix: prefix}))
	return tree
}

func gradientsAt(t *testing.T, step int) pair {
	all := stored[pair](t, "updates", "grads")
	return pair{all[0].Index(0, step), all[1].Index(0, step)}
}

func requireStored(t *testing.T, name string, got pair) {
	t.Helper()
	for i, want := range stored[pair](t, "updates", name) {
		tenontest.Close(t, got[i], want)
	}
}

type optimiser[O any] interface {
	Update(params, grads pair, rate tenon.Tensor) (pair, O)
}

func followsPyTorch[O optimiser[O]](t *testing.T, name string, first O) {
	t.Run(name, func(t *testing.T) {
		enginetest.EachBackend(t, func(t *testing.T) {
			params, o := stored[pair](t, "updates", "start"), first
			for step := range 8 {
				params, o = o.Update(params, gradientsAt(t, step), tenon.Scalar(0.1))
				mustSucceed(t, tenon.Eval(t.Context(), params, o))
			}
			requireStored(t, name, params)
		})
	})
}

func TestUpdatesFollowPyTorch(t *testing.T) {
	start := stored[pair](t, "updates", "start")
	momentum, nesterov := optim.NewSGD(start, 0.9), optim.NewSGD(start, 0.8)
	momentum.WeightDecay, nesterov.Nesterov = 0.01, true
	followsPyTorch(t, "sgd", optim.NewSGD(start, 0))
	followsPyTorch(t, "momentum", momentum)
	followsPyTorch(t, "nesterov", nesterov)

	coupled, matrices := optim.NewAdam(start), optim.NewAdamW(start, 0.01)
	coupled.Beta1, coupled.Beta2, coupled.Eps, coupled.WeightDecay = 0, 0.9, 1e-3, 0.1
	matrices.DecayMatricesOnly = true
	followsPyTorch(t, "adam", optim.NewAdam(start))
	followsPyTorch(t, "adam_l2", coupled)
	followsPyTorch(t, "adamw", optim.NewAdamW(start, 0.2))
	followsPyTorch(t, "adamw_matrices", matrices)
}

func TestClipping(t *testing.T) {
	for name, limit := range map[string]float64{"clipped": 2, "unclipped": 100} {
		clipped, norm := optim.ClipNorm(gradientsAt(t, 0), limit)
		requireStored(t, name, clipped)
		tenontest.Close(t, norm, stored[tenon.Tensor](t, "updates", "norm"))
	}
	tenontest.Equal(t, optim.ClipValue(tenon.FromSlice([]float32{-3, 1, 3}), 2), tenon.FromSlice([]float32{-2, 1, 2}))
}

func TestSchedulesFollowPyTorch(t *testing.T) {
	steps := tenon.Arange(tenon.I64, 0, 12, 1)
	for name, schedule := range map[string]optim.Schedule{
		"linear":        optim.Linear(0.1, 0.02, 7),
		"staircase":     optim.Staircase(0.1, 0.5, 3),
		"warmup_cosine": optim.Warmup(3, optim.Cosine(0.1, 0.01, 8)),
	} {
		tenontest.Close(t, schedule(steps), stored[tenon.Tensor](t, "schedules", name))
	}
	tenontest.Equal(t, optim.Cosine(1, 0, 5)(tenon.Scalar(10)), tenon.Scalar(0.0))
	tenontest.Equal(t, optim.Warmup(0, optim.Constant(2))(tenon.Scalar(0)), tenon.Scalar(2.0))
}

func TestFrozenParametersStay(t *testing.T) {
	type model struct {
		Norms map[string]*nn.BatchNorm
		Count tenon.Tensor
	}
	params := model{map[string]*nn.BatchNorm{}, tenon.Scalar(3)}
	for _, name := range []string{"a", "ab"} {
		params.Norms[name] = new(nn.NewBatchNorm(tenon.Unnamed.Of(1)))
	}
	_, grads := tenon.Grad(func(m model) tenon.Tensor { return m.Norms["a"].Weight.Add(m.Norms["ab"].Weight).Sum() }, params)
	adam := optim.NewAdamW(optim.Freeze(params, "Norms.a"), 1)
	next, _ := adam.Update(params, optim.Freeze(grads, "Norms.a"), tenon.Scalar(0.25))
	one := tenon.Ones(tenon.F32, 1)
	tenontest.Close(t, next.Norms["ab"].Weight, one.MulScalar(0.5)) // a quarter decays, and Adam's first step is the rate
	tenontest.Equal(t, next.Norms["ab"].Variance, one)
	tenontest.Equal(t, next.Norms["a"].Weight, one)
	tenontest.Equal(t, next.Count, tenon.Scalar(3))
	tenontest.Equal(t, params.Norms["ab"].Weight, one)
}

func TestStaticValuesMayHoldACycle(t *testing.T) {
	type class struct{ Parent, Child *class }
	type model struct {
		Weight  tenon.Tensor
		Classes *class
	}
	params := model{tenon.Scalar(1.0), &class{}}
	params.Classes.Child = &class{Parent: params.Classes}
	next, _ := optim.NewSGD(params, 0).Update(params, params, tenon.Scalar(0.25))
	tenontest.Equal(t, next.Weight, tenon.Scalar(0.75))
}

func TestNarrowParametersHaveWideAverages(t *testing.T) {
	p := tenon.Ones(tenon.F16, 2)
	p, adam := optim.NewAdam(p).Update(p, p.MulScalar(1e-4), tenon.Scalar(0.5)) // the square is 0 in F16
	tenontest.Close(t, p, tenon.Full(p.Shape(), 0.5))
	if adam.Square.DType() != tenon.F32 {
		t.Errorf("the average is %v", adam.Square.Shape())
	}
}

func TestMistakesAreErrors(t *testing.T) {
	x, rate := tenon.Ones(tenon.F32, 2), tenon.Scalar(0.1)
	updated := func(adam optim.Adam[pair], params, grads pair, rate tenon.Tensor) tenon.Tensor {
		params, _ = adam.Update(params, grads, rate)
		return params[0]
	}
	both, one := pair{x, x}, pair{x}
	adam, stuck := optim.NewAdam(both), optim.NewAdam(both)
	stuck.Beta2 = 1
	for want, result := range map[string]tenon.Tensor{
		`the gradient at "1" has no parameter`:       updated(adam, one, both, rate),
		`the gradient at "1" has no optimiser state`: updated(optim.NewAdam(one), both, both, rate),
		`is {1,f32}, but its parameter is {2,f32}`:   updated(adam, both, pair{x, x.Slice(0, 0, 1)}, rate),
		"must have rank 0":                           updated(adam, both, both, x),
		"must be a float":                            updated(adam, both, both, tenon.Scalar(1)),
		"Beta2 must be":                              updated(stuck, both, both, rate),
		"Reshape":                                    updated(adam, both, pair{x, x.Reshape(3)}, rate),
		`no tensor at "2"`:                           updated(adam, both, optim.Freeze(both, "2"), rate),
		"steps must be positive":                     updated(adam, both, both, optim.Cosine(1, 0, 0)(adam.Steps)),
		"the limit must be":                          optim.ClipValue(x, -1),
	} {
		err, ok := errors.AsType[*tenon.Error](result.Err())
		if !ok || !strings.HasPrefix(err.Error(), "optim_test.go:") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", result.Err(), want)
		}
	}
}
