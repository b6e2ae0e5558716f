package main

import (
	"context"
	"fmt"
	"os"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
	"github.com/tenon-ml/tenon/pjrt"
)

const weightDecay = 0.01 // of AdamW, as in peers/device_models.py

type (
	variants = map[string]wire.Variant
	weights  = map[string]tenon.Tensor
)

// A runner is Tenon's side of the workloads. Its calls return once the device has finished, as all of Tenon's do.
type runner struct {
	ctx       context.Context
	device    tenon.Device
	precision tenon.DType
}

// serveTenon is a process whose arguments are a device and a precision.
func serveTenon(args []string) error {
	device, err := pjrt.Open(args[0])
	if err != nil {
		return err
	}
	r := runner{context.Background(), device, tenon.F32}
	if args[1] == bf16.name {
		r.precision = tenon.BF16
	}
	version := fmt.Sprintf("%s on %v", commit, device)
	if device == tenon.DefaultDevice() {
		explanation, err := tenon.Explain(tenon.Ones(tenon.F32, 1))
		if err != nil {
			return err
		}
		version = fmt.Sprintf("%s on %s", commit, explanation.Backend)
	}
	return wire.Serve(os.Stdin, os.Stdout, version, r.load)
}

func (r runner) options() []tenon.Option {
	return []tenon.Option{tenon.OnDevice(r.device), tenon.Precision(r.precision)}
}

func (r runner) load(task wire.Task, arrays, _ []wire.Array) (variants, error) {
	if task.Program == "decoder" {
		return r.decoder(task.Model, narrowed(arrays[0]), narrowed(arrays[1]))
	}
	model, err := bert.Load(r.ctx, task.Model, bert.Options{Compile: r.options()})
	if err != nil {
		return nil, err
	}
	byToken := func(a wire.Array) tenon.Tensor {
		return tenon.FromSlice(narrowed(a), a.Sizes...).Named(bert.Batch, bert.Seq).To(r.device)
	}
	ids := byToken(arrays[0])
	if task.Program == "encoder" {
		encode := func() (any, error) { return model.Encode(r.ctx, bert.Input{IDs: ids}) }
		return variants{"batch": r.variant(encode)}, tenon.Eval(r.ctx, ids)
	}
	first, err := tenon.Map(model.Weights(), func(w tenon.Tensor) tenon.Tensor { return w.To(r.device) })
	if err != nil {
		return nil, err
	}
	state := learning{Weights: first, IDs: ids, Labels: byToken(arrays[1])}
	if task.Program == "gradients" {
		return r.gradients(model, state)
	}
	return r.training(model, state, arrays[2].Floats[0])
}

func narrowed(a wire.Array) (ids []int32) {
	for _, id := range a.Ints {
		ids = append(ids, int32(id))
	}
	return ids
}

// variant is for a call that leaves a tree of tensors on the device.
func (r runner) variant(call func() (any, error)) wire.Variant {
	return wire.Variant{
		Call: func() error {
			results, err := call()
			tenon.Release(results)
			return err
		},
		Results: func() ([]wire.Array, error) {
			results, err := call()
			if err != nil {
				return nil, err
			}
			return r.fetch(results)
		},
	}
}

// fetch refuses a result that was computed anywhere but on the device.
func (r runner) fetch(tree any) (arrays []wire.Array, err error) {
	leaves, err := tenon.Leaves(tree)
	if err != nil {
		return nil, err
	}
	for _, leaf := range leaves {
		if where := leaf.Tensor.Device(); where != r.device {
			return nil, fmt.Errorf("a result is on %v, not on %v", where, r.device)
		}
		values, err := tenon.Data[float32](leaf.Tensor)
		if err != nil {
			return nil, err
		}
		arrays = append(arrays, wire.Array{Sizes: leaf.Tensor.Shape().Sizes(), Floats: values})
	}
	return arrays, nil
}

func (r runner) decoder(folder string, prompt, following []int32) (variants, error) {
	// A prompt that the cache had seen would cost nothing.
	model, err := llama.Load(r.ctx, folder, lm.Options{Compile: r.options(), Cache: lm.CacheOptions{NoReuse: true}})
	if err != nil {
		return nil, err
	}
	reading := func(sequence *lm.Sequence, ids []int32, step int) wire.Variant {
		before := sequence.Len()
		read := func() (all []wire.Array, err error) {
			sequence.Truncate(before)
			for at := 0; at < len(ids); at += step {
				logits, err := sequence.Append(r.ctx, ids[at:at+step]...)
				if err != nil {
					return nil, err
				}
				arrays, err := r.fetch(logits)
				if err != nil {
					return nil, err
				}
				tenon.Release(logits)
				all = append(all, arrays...)
			}
			return all, nil
		}
		return wire.Variant{Results: read, Call: func() error {
			_, err := read()
			return err
		}}
	}
	prompted := model.NewSequence()
	_, err = prompted.Append(r.ctx, prompt...)
	return variants{
		"prompt": reading(model.NewSequence(), prompt, len(prompt)),
		"steps":  reading(prompted, following, 1),
	}, err
}

// learning is the argument of a gradient.
type learning struct {
	Weights     weights
	IDs, Labels tenon.Tensor
}

func (l learning) gradients(model *bert.Model) (loss tenon.Tensor, gradients weights) {
	return tenon.Grad(func(w weights) tenon.Tensor {
		states := model.Apply(w, bert.Input{IDs: l.IDs}, nil).States
		return nn.CrossEntropy(states, l.Labels, bert.D, nn.CrossEntropyOptions{})
	}, l.Weights)
}

func (r runner) gradients(model *bert.Model, in learning) (variants, error) {
	differentiate := tenon.Compile(func(in learning) weights {
		_, gradients := in.gradients(model)
		return gradients
	}, r.options()...)
	call := func() (any, error) { return differentiate.Call(r.ctx, in) }
	return variants{"batch": r.variant(call)}, tenon.Eval(r.ctx, in)
}

// trainingState is both the argument and the result of a step.
type trainingState struct {
	Learning learning
	Adam     optim.Adam[weights]
	Losses   [2]tenon.Tensor // of the last two steps
}

func (r runner) training(model *bert.Model, first learning, rate float32) (variants, error) {
	update := tenon.Compile(func(s trainingState) trainingState {
		loss, gradients := s.Learning.gradients(model)
		s.Learning.Weights, s.Adam = s.Adam.Update(s.Learning.Weights, gradients, tenon.Scalar(rate))
		s.Losses = [2]tenon.Tensor{s.Losses[1], loss}
		return s
	}, r.options()...)
	state := trainingState{first, optim.NewAdamW(first.Weights, weightDecay), [2]tenon.Tensor{
		tenon.Scalar[float32](0), tenon.Scalar[float32](0),
	}}
	// With all of it on the device from the start, the second step needs no program of its own.
	state, err := tenon.Map(state, func(t tenon.Tensor) tenon.Tensor { return t.To(r.device) })
	if err != nil {
		return nil, err
	}
	step := func() (err error) {
		state, err = update.Call(r.ctx, tenon.Donate(state))
		return err
	}
	losses := func() ([]wire.Array, error) {
		if err := step(); err != nil {
			return nil, err
		}
		return r.fetch(state.Losses)
	}
	return variants{"step": {Call: step, Results: losses}}, nil
}
