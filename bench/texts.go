package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// textWorkloads go from texts to vectors or scores. The first of those to rerank is the query.
var textWorkloads = []workload{
	{name: "embed-1000", program: "embed", model: miniLMName, apart: true, inputs: []filler{lines(1000, 4, 160)}},
	{
		name: "rerank-50", program: "rerank", model: "cross-encoder/ms-marco-MiniLM-L6-v2", apart: true,
		inputs: []filler{lines(1, 8, 8), lines(50, 20, 160)},
	},
}

var words = strings.Fields(`the of and a to in is was for on that with as by at from river city market engine
	winter school doctor garden, report. opened carried measured quickly northern unexpected
	harbourside 1987 tokenizer`)

// lines makes the bytes of so many texts, a line each. Their numbers of words are uniform in the logarithm.
func lines(count int, fewest, most float64) filler {
	return func(random *rand.Rand) wire.Array {
		texts := make([]string, count)
		for i := range texts {
			text := make([]string, int(fewest*math.Pow(most/fewest, random.Float64())))
			for j := range text {
				text[j] = words[random.IntN(len(words))]
			}
			texts[i] = strings.Join(text, " ")
		}
		var values []int64
		for _, b := range []byte(strings.Join(texts, "\n")) {
			values = append(values, int64(b))
		}
		return wire.Array{Sizes: []int{len(values)}, Ints: values}
	}
}

// textsOf returns the lines of all the inputs.
func textsOf(inputs []tenon.Tensor) (texts []string, err error) {
	for _, input := range inputs {
		data, err := tenon.Data[uint8](input.Cast(tenon.U8))
		if err != nil {
			return nil, err
		}
		texts = append(texts, strings.Split(string(data), "\n")...)
	}
	return texts, nil
}

func loadTexts(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	texts, err := textsOf(inputs)
	if err != nil {
		return wire.Variant{}, err
	}
	model, err := openBERT(task)
	if task.Program == "embed" {
		return variantOf(func() (tenon.Tensor, error) {
			vectors, err := model.Embed(context.Background(), texts)
			return tenon.Wrap(slices.Concat(vectors...), len(vectors), model.Width()), err
		}), err
	}
	return variantOf(func() (tenon.Tensor, error) {
		matches, err := model.Rerank(context.Background(), texts[0], texts[1:])
		scores := make([]float32, len(matches))
		for _, m := range matches {
			scores[m.Index] = m.Score
		}
		return tenon.Wrap(scores), err
	}), err
}
