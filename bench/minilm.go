package main

import (
	"context"
	"math/rand/v2"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/models/bert"
)

const (
	miniLMName   = "sentence-transformers/all-MiniLM-L6-v2"
	miniLMLayers = 6
	miniLMWidth  = 384
	miniLMWords  = 30522
	// miniLMWeights counts those in the layers' matrices, which every token meets.
	miniLMWeights = miniLMLayers * 12 * miniLMWidth * miniLMWidth
)

// miniLM goes from ids and a mask to the last layer's states. Its sequences' lengths fall
// evenly from longest to shortest, and padding does not count as work.
func miniLM(name string, batch, longest, shortest int) workload {
	w := workload{name: name, program: "minilm", model: miniLMName, bytes: 4 * miniLMWeights, apart: shortest < longest}
	mask := wire.Array{Sizes: []int{batch, longest}, Ints: make([]int64, batch*longest)}
	for row := range batch {
		length := longest - (longest-shortest)*row/max(batch-1, 1)
		for i := range length {
			mask.Ints[row*longest+i] = 1
		}
		w.flops += float64(length) * float64(2*miniLMWeights+4*miniLMLayers*length*miniLMWidth)
	}
	w.inputs = []filler{tokens(batch, longest), func(*rand.Rand) wire.Array { return mask }}
	w.clearUndefined = func(results []wire.Array) {
		for _, states := range results {
			for i := range min(len(states.Floats), len(mask.Ints)*miniLMWidth) {
				if mask.Ints[i/miniLMWidth] == 0 {
					states.Floats[i] = 0
				}
			}
		}
	}
	return w
}

func tokens(batch, length int) filler {
	return func(random *rand.Rand) wire.Array {
		ids := make([]int64, batch*length)
		for i := range ids {
			ids[i] = random.Int64N(miniLMWords)
		}
		return wire.Array{Sizes: []int{batch, length}, Ints: ids}
	}
}

func openBERT(task wire.Task) (*bert.Model, error) {
	var options bert.Options
	if task.Precision != 0 {
		options.Compile = []tenon.Option{tenon.Precision(tenon.DType(task.Precision))}
	}
	return bert.Load(context.Background(), task.Model, options)
}

func loadBERT(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	model, err := openBERT(task)
	if err != nil {
		return wire.Variant{}, err
	}
	return encoding(model, inputs[0], inputs[1])
}

// The batch whose lengths are drawn for each call.
const mixedTexts, shortestText, longestText = 32, 8, 128

// loadMixedBERT checks the given mask, but draws new lengths for each timed call, and so pays for any new shape.
// The peers keep the mask, since they compute the padding whatever it says.
func loadMixedBERT(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	model, err := openBERT(task)
	if err != nil {
		return wire.Variant{}, err
	}
	variant, err := encoding(model, inputs[0], inputs[1])
	random := rand.New(rand.NewPCG(3, 4))
	variant.Call = variantOf(func() (tenon.Tensor, error) {
		lengths := make([]int32, mixedTexts)
		for i := range lengths {
			lengths[i] = shortestText + random.Int32N(longestText-shortestText+1)
		}
		return model.Encode(context.Background(), bert.Input{IDs: inputs[0], Lengths: tenon.Wrap(lengths)})
	}).Call
	return variant, err
}

func encoding(model *bert.Model, ids, mask tenon.Tensor) (wire.Variant, error) {
	ctx := context.Background()
	// Tenon takes lengths where the peers take a mask; a tokenizer gives either.
	in := bert.Input{IDs: ids, Lengths: mask.Sum(-1).Cast(tenon.I32)}
	return variantOf(func() (tenon.Tensor, error) { return model.Encode(ctx, in) }), tenon.Eval(ctx, in)
}
