package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/optim"
)

type state struct {
	Adapter lora.Adapter
	Adam    optim.Adam[lora.Adapter]
	Loss    tenon.Tensor
}

type input struct {
	State state
	Batch lm.Batch
}

func newStep(model *lm.Model, rate optim.Schedule) *tenon.Func[input, state] {
	return tenon.Compile(func(in input) state {
		s := in.State
		loss, grads := tenon.Grad(func(a lora.Adapter) tenon.Tensor { return model.Loss(a, in.Batch, nil) }, s.Adapter)
		grads, _ = optim.ClipNorm(grads, 1)
		adapter, adam := s.Adam.Update(s.Adapter, grads, rate(s.Adam.Steps))
		return state{adapter, adam, loss}
	})
}

// train returns the adapter and each step's loss. If ctx ends, it stops after the step that it is in.
func train(
	ctx context.Context, model *lm.Model, adapter lora.Adapter, examples []lm.Example, o options, log io.Writer,
) (_ lora.Adapter, losses []float32, _ error) {
	steps := o.epochs * ((len(examples)-1)/o.batch + 1)
	warmup := steps / 20
	step := newStep(model, optim.Warmup(warmup, optim.Cosine(o.rate, 0, steps-warmup)))
	s := state{adapter, optim.NewAdamW(adapter, 0), tenon.Scalar[float32](0)}
	random, start, tokens := rand.New(rand.NewPCG(1, 1)), time.Now(), 0
	for range o.epochs {
		random.Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
		for some := range slices.Chunk(examples, o.batch) {
			batch, err := model.NewBatch(some...)
			if err != nil {
				return adapter, nil, err
			}
			s, err = step.Call(context.WithoutCancel(ctx), input{tenon.Donate(s), batch})
			if err != nil {
				return adapter, nil, err
			}
			loss, err := tenon.Data[float32](s.Loss)
			if err != nil {
				return adapter, nil, err
			}
			losses, tokens = append(losses, loss[0]), tokens+batch.IDs.Size(0)
			if x := float64(loss[0]); math.IsNaN(x) || math.IsInf(x, 0) {
				return adapter, nil, fmt.Errorf("the loss is %v at step %d; try a lower -rate", x, len(losses))
			}
			spent := time.Since(start)
			left := spent / time.Duration(len(losses)) * time.Duration(steps-len(losses))
			fmt.Fprintf(log, "step %d/%d  loss %.4f  %.0f tokens/s  %v left\n",
				len(losses), steps, loss[0], float64(tokens)/spent.Seconds(), left.Round(time.Second))
			if ctx.Err() != nil {
				return s.Adapter, losses, nil
			}
		}
	}
	return s.Adapter, losses, nil
}
