package main

import (
	"context"
	"math/rand/v2"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// One projection of a mixture of experts. Each token picks a few, and each call takes the next of several routings.
const (
	experts, expertsPerToken = 32, 4
	expertIn, expertOut      = 1024, 512
	routings                 = experts / expertsPerToken // so that decoding goes through the whole table
	expertPromptTokens       = 512
)

// expertWorkloads pairs each product with a "-fixed" one, which does as much arithmetic and reads as many
// weights, but knows its experts when it is compiled and has its rows grouped already.
func expertWorkloads() (all []workload) {
	phases := []struct {
		name   string
		tokens int
	}{{"decode", 1}, {"prompt", expertPromptTokens}}
	const weights = expertIn * expertOut
	values, bytes := tenon.Q4_0.Block()
	matrixBytes := map[string]int{"": 4 * weights, "-q4_0": weights / values * bytes}
	for _, format := range []string{"", "-q4_0"} {
		for _, phase := range phases {
			rows := phase.tokens * expertsPerToken
			used := min(rows, experts)
			chosen := workload{
				name: "experts-" + phase.name + format, program: "experts" + format, apart: format != "",
				inputs:    []filler{normal(phase.tokens, expertIn), routed(phase.tokens)},
				constants: []filler{normal(experts, expertOut, expertIn)},
				flops:     float64(2 * rows * weights),
				bytes:     used*matrixBytes[format] - experts*matrixBytes[""], // less than the table, which is counted
			}
			fixed := chosen
			fixed.name += "-fixed"
			fixed.program += "-fixed"
			fixed.apart = true
			fixed.inputs = []filler{normal(used, rows/used, expertIn)}
			all = append(all, chosen, fixed)
		}
	}
	return all
}

// routed gives [routings, tokens, expertsPerToken]. Over the routings, each token meets each expert once.
func routed(tokens int) filler {
	return func(random *rand.Rand) wire.Array {
		ids := make([]int64, routings*tokens*expertsPerToken)
		for token := range tokens {
			for i, expert := range random.Perm(experts) {
				routing, choice := i/expertsPerToken, i%expertsPerToken
				ids[(routing*tokens+token)*expertsPerToken+choice] = int64(expert)
			}
		}
		return wire.Array{Sizes: []int{routings, tokens, expertsPerToken}, Ints: ids}
	}
}

// expertTable returns [experts, in, out], quantised unless the format is 0.
func expertTable(stored tenon.Tensor, format tenon.BlockFormat) (tenon.Tensor, error) {
	if format != 0 {
		stored = stored.Quantize(format, 2)
	}
	return stored.SwapAxes(1, 2), tenon.Eval(context.Background(), stored)
}

func chosenExperts(format tenon.BlockFormat) loader {
	return func(_ wire.Task, inputs, constants []tenon.Tensor) (wire.Variant, error) {
		table, err := expertTable(constants[0], format)
		if err != nil {
			return wire.Variant{}, err
		}
		f := tenon.Compile(func(x [2]tenon.Tensor) tenon.Tensor { return x[0].GroupedMatMul(table, x[1]) })
		var turns []wire.Variant
		for i := range routings {
			x := [2]tenon.Tensor{inputs[0], inputs[1].Slice(0, i, i+1).Squeeze(0)}
			if err := tenon.Eval(context.Background(), x); err != nil {
				return wire.Variant{}, err
			}
			turns = append(turns, variantOf(func() (tenon.Tensor, error) { return f.Call(context.Background(), x) }))
		}
		return inTurn(turns)
	}
}

func fixedExperts(format tenon.BlockFormat) loader {
	return func(_ wire.Task, inputs, constants []tenon.Tensor) (wire.Variant, error) {
		table, err := expertTable(constants[0], format)
		if err != nil {
			return wire.Variant{}, err
		}
		var turns []wire.Variant
		x, used := inputs[0], inputs[0].Size(0)
		for first := 0; first < experts; first += used {
			f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(table.Slice(0, first, first+used)) })
			turns = append(turns, variantOf(func() (tenon.Tensor, error) { return f.Call(context.Background(), x) }))
		}
		return inTurn(turns)
	}
}

// inTurn calls the next variant each time, having called each once. Its results are the first one's.
func inTurn(turns []wire.Variant) (wire.Variant, error) {
	for _, turn := range turns {
		if err := turn.Call(); err != nil {
			return wire.Variant{}, err
		}
	}
	calls := 0
	call := func() error {
		calls++
		return turns[calls%len(turns)].Call()
	}
	return wire.Variant{Call: call, Results: turns[0].Results}, nil
}
