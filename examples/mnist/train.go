package main

import (
	"context"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/mpi"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
)

// Settings decide a run's every number, together with the data.
type Settings struct {
	Epochs, Batch int
	Rate          float64
	Seed          uint64
}

// State is all that a step changes, and all that a checkpoint needs.
type State struct {
	Settings Settings
	Model    Model
	Adam     optim.Adam[Model]
	RNG      tenon.RNG
	Losses   tenon.Tensor // one for each step of the run
}

func newState(settings Settings, data dataset, classes int) State {
	rng := tenon.NewRNG(settings.Seed).Split(2)[0]
	model := newModel(&rng, data.Images.Size(Row), data.Images.Size(Column), classes)
	steps := settings.Epochs * (data.size() / settings.Batch)
	return State{settings, model, optim.NewAdamW(model, 0.01), rng, tenon.Zeros(tenon.F32, steps)}
}

// shuffled returns the indices of each step's examples, as {steps, batch}. They follow
// from the settings, so a run that resumes works them out again.
func shuffled(settings Settings, examples int) tenon.Tensor {
	rng := tenon.NewRNG(settings.Seed).Split(2)[1]
	epochs := make([]tenon.Tensor, settings.Epochs)
	for i := range epochs {
		epochs[i], rng = rng.Permutation(examples)
		epochs[i] = epochs[i].Slice(0, 0, examples-examples%settings.Batch)
	}
	return tenon.Concat(0, epochs...).SplitAxis(0, tenon.Unnamed.Of(tenon.Auto), Batch.Of(settings.Batch))
}

// halfway is a step between the gradients and the update.
type halfway struct {
	State   State
	Outcome Outcome
}

// Outcome is what a rank learns from its part of a batch.
type Outcome struct {
	Loss         tenon.Tensor
	Model, Grads Model // the first has the norms' new statistics
}

// newStep compiles everything from picking the batch to the optimiser's update: into
// one function, or into two if there are other ranks to average with in between.
func newStep(world *mpi.World, settings Settings, data dataset) func(context.Context, State) (State, error) {
	share := settings.Batch / world.Size()
	order := shuffled(settings, data.size()).Slice(Batch, world.Rank()*share, (world.Rank()+1)*share)
	steps := order.Size(0)
	schedule := optim.Warmup(steps/10, optim.Linear(settings.Rate, 0, steps-steps/10))
	learn := func(s State) halfway {
		picked := order.Take(0, s.Adam.Steps)
		images, labels := data.Images.Take(Batch, picked), data.Labels.Take(Batch, picked)
		loss, model, grads := tenon.GradAux(func(m Model) (tenon.Tensor, Model) {
			logits, m := m.Logits(images, &s.RNG)
			return nn.CrossEntropy(logits, labels, Class, nn.CrossEntropyOptions{}), m
		}, s.Model)
		s.Model = Model{}
		return halfway{s, Outcome{loss, model, grads}}
	}
	update := func(h halfway) State {
		s, step := h.State, h.State.Adam.Steps
		s.Model, s.Adam = s.Adam.Update(h.Outcome.Model, h.Outcome.Grads, schedule(step))
		s.Losses = s.Losses.DynamicUpdate(h.Outcome.Loss.Reshape(1), tenon.Axis(0).At(step))
		return s
	}
	if world.Size() == 1 {
		return tenon.Compile(func(s State) State { return update(learn(s)) }).Call
	}
	first, second := tenon.Compile(learn), tenon.Compile(update)
	return func(ctx context.Context, s State) (State, error) {
		h, err := first.Call(ctx, s)
		if err != nil {
			return s, err
		}
		h.Outcome, err = mpi.AllReduce(ctx, world, h.Outcome, mpi.Mean)
		if err != nil {
			return s, err
		}
		return second.Call(ctx, tenon.Donate(h))
	}
}

// accuracy returns the share of the images that the model classifies rightly.
func accuracy(ctx context.Context, model Model, data dataset) (float64, error) {
	const chunk = 250
	count := tenon.Compile(func(d dataset) tenon.Tensor {
		logits, _ := model.Logits(d.Images, nil)
		return logits.ArgMax(Class).Equal(d.Labels.Cast(tenon.I64)).Sum()
	})
	right := tenon.Scalar(0)
	for start := 0; start < data.size(); start += chunk {
		end := min(start+chunk, data.size())
		n, err := count.Call(ctx, dataset{data.Images.Slice(Batch, start, end), data.Labels.Slice(Batch, start, end)})
		if err != nil {
			return 0, err
		}
		right = right.Add(n)
	}
	return tenon.Item[float64](right.Cast(tenon.F64).DivScalar(float64(data.size())))
}
