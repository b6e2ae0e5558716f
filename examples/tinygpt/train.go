package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
)

type state struct {
	Model Model
	Adam  optim.Adam[Model]
	RNG   tenon.RNG
	Loss  tenon.Tensor
}

// train takes each batch from random places in text, which is longer than the model's context.
func train(
	ctx context.Context, model Model, text tenon.Tensor, rng tenon.RNG, o options, progress io.Writer,
) (Model, error) {
	length := model.context()
	schedule := optim.Warmup(o.steps/10, optim.Cosine(o.rate, o.rate/10, o.steps-o.steps/10))
	step := tenon.Compile(func(s state) state {
		var starts tenon.Tensor
		starts, s.RNG = s.RNG.Uniform(tenon.NewShape(tenon.I64, o.batch).Named(Batch), 0, float64(text.Size(0)-length))
		starts = starts.Expand(Seq.Of(length))
		places := starts.Add(tenon.Iota(starts.Shape(), Seq))
		tokens, next := text.Take(0, places), text.Take(0, places.AddScalar(1))

		loss, grads := tenon.Grad(func(m Model) tenon.Tensor {
			return nn.CrossEntropy(m.Logits(tokens), next, Token, nn.CrossEntropyOptions{})
		}, s.Model)
		grads, _ = optim.ClipNorm(grads, 1)
		s.Model, s.Adam = s.Adam.Update(s.Model, grads, schedule(s.Adam.Steps))
		s.Loss = loss
		return s
	})

	s := state{model, optim.NewAdamW(model, 0.1), rng, tenon.Zeros(tenon.F32)}
	s.Adam.Beta2, s.Adam.DecayMatricesOnly = 0.99, true
	bar := progressbar.NewOptions(o.steps,
		progressbar.OptionSetWriter(progress), progressbar.OptionThrottle(200*time.Millisecond))
	defer fmt.Fprintln(progress)
	for range o.steps {
		var err error
		s, err = step.Call(ctx, tenon.Donate(s))
		if err != nil {
			return Model{}, err
		}
		bar.Describe(fmt.Sprintf("loss %.3f", s.Loss))
		_ = bar.Add(1) // a bar that cannot be drawn is no reason to stop
	}
	return s.Model, nil
}
