package ops

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon-ml/tenon"
)

// blockedKernel stores normal weights as ONNX Runtime does. Each channel's magnitude is e to a normal power.
func blockedKernel(block int, outputSpread, inputSpread float64) tensor {
	const channels, taps = 128, 9
	random := rand.New(rand.NewPCG(1, 2))
	var outputs, inputs [channels]float64
	for i := range channels {
		outputs[i], inputs[i] = math.Exp(outputSpread*random.NormFloat64()), math.Exp(inputSpread*random.NormFloat64())
	}
	weights := make([]float32, channels*channels*taps)
	for i := range weights {
		output := i/(channels*taps*block)*block + i%block
		input := i%(channels*taps*block)/(taps*block*block)*block + i/block%block
		weights[i] = float32(random.NormFloat64() * outputs[output] * inputs[input])
	}
	return tenon.FromSlice(weights, channels, channels, 3, 3)
}

func TestWeightsShowTheSizeOfTheirBlocks(t *testing.T) {
	for _, block := range []int{narrowBlock, wideBlock} {
		for _, inputSpread := range []float64{0, 1} {
			if got := blockByWeights([]tensor{blockedKernel(block, 0.5, inputSpread)}); got != block {
				t.Errorf("blocks of %d, with inputs spread by %v, are taken for %d", block, inputSpread, got)
			}
			err := attempt(func() { blockByWeights([]tensor{blockedKernel(block, 0, inputSpread)}) })
			if !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("blocks of %d whose outputs are all alike give the error %v", block, err)
			}
		}
	}
}
