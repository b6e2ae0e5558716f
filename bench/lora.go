package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/optim"
)

// loraWorkloads are a step of AdamW on an adapter of rank 8 for all of SmolLM2's linear layers. The inputs are rows
// of tokens, and for each its first target and its length. No peer trains over Q8_0.
func loraWorkloads() []workload {
	const longest = 128
	step := func(name, program string, spans ...int64) workload {
		ranges := func(*rand.Rand) wire.Array { return wire.Array{Sizes: []int{len(spans) / 2, 2}, Ints: spans} }
		return workload{
			name: name, program: program, model: smolLMName, trains: true, apart: true,
			inputs: []filler{labels(smolVocabulary, len(spans)/2, longest), ranges}, flops: loraFLOPs(spans),
		}
	}
	chats := []int64{64, 128, 48, 96, 32, 64, 48, 96}
	return []workload{
		step("lora-chats", "lora", chats...),
		step("lora-text", "lora", slices.Repeat([]int64{1, longest}, 4)...),
		step("lora-chats-q8_0", "lora-q8_0", chats...),
	}
}

const smolVocabulary = 49152

// loraFLOPs counts the frozen products forward and transposed, and the others for both gradients too.
func loraFLOPs(spans []int64) (flops float64) {
	const layers, width, keys, hidden, rank = 30, 576, 192, 1536, 8
	const attending = width * (width + 2*keys) // whose input needs no gradient in the first layer
	const frozen = attending + width*(width+3*hidden)
	const adapted = rank * (9*width + 2*keys + 3*hidden)
	for span := range slices.Chunk(spans, 2) {
		length, targets := float64(span[1]), float64(span[1]-span[0])
		flops += length*(layers*(4*frozen+6*adapted+6*length*width)-2*attending) + targets*4*width*smolVocabulary
	}
	return flops
}

func loraBatch(model *lm.Model, inputs []tenon.Tensor) (lm.Batch, error) {
	ids, err := tenon.Data[int32](inputs[0].Cast(tenon.I32))
	if err != nil {
		return lm.Batch{}, err
	}
	spans, err := tenon.Data[int](inputs[1])
	if err != nil {
		return lm.Batch{}, err
	}
	var examples []lm.Example
	for row := range slices.Chunk(ids, inputs[0].Size(1)) {
		first, length := spans[2*len(examples)], spans[2*len(examples)+1]
		targets := append(make([]bool, first), slices.Repeat([]bool{true}, length-first)...)
		examples = append(examples, lm.Example{IDs: row[:length], Targets: targets})
	}
	return model.NewBatch(examples...)
}

func loadLoRA(format tenon.BlockFormat) loader {
	type state struct {
		Adapter lora.Adapter
		Adam    optim.Adam[lora.Adapter]
		Loss    tenon.Tensor
	}
	type input struct {
		State state
		Batch lm.Batch
	}
	return func(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
		ctx, rng := context.Background(), tenon.NewRNG(1)
		model, err := llama.Load(ctx, task.Model, lm.Options{Quantize: format})
		if err != nil {
			return wire.Variant{}, err
		}
		batch, err := loraBatch(model, inputs)
		if err != nil {
			return wire.Variant{}, err
		}
		adapter, err := model.NewAdapter(&rng, lora.Config{Alpha: 16})
		if err != nil {
			return wire.Variant{}, err
		}
		for name, w := range adapter.Weights {
			if strings.Contains(name, "lora_A") { // the peer starts from the same
				count := tenon.Arange(tenon.F32, 0, float64(w.Shape().Count()), 1)
				adapter.Weights[name] = count.Sin().MulScalar(0.03).ReshapeTo(w.Shape())
			}
		}
		step := tenon.Compile(func(in input) state {
			s := in.State
			loss, grads := tenon.Grad(func(a lora.Adapter) tenon.Tensor { return model.Loss(a, in.Batch, nil) }, s.Adapter)
			adapter, adam := s.Adam.Update(s.Adapter, grads, tenon.Scalar[float32](1e-4))
			return state{adapter, adam, loss}
		})
		s := state{adapter, optim.NewAdamW(adapter, 0.01), tenon.Scalar[float32](0)}
		return variantOf(func() (tenon.Tensor, error) {
			s, err = step.Call(ctx, input{tenon.Donate(s), batch})
			loss := s.Loss
			s.Loss = tenon.Scalar[float32](0) // since the caller releases it
			return loss, err
		}), nil
	}
}
