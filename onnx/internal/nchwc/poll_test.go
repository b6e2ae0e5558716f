package nchwc

import (
	"math"
	"math/rand/v2"
	"testing"
)

// pollOf reads normal weights, stored as ONNX Runtime does. Each channel's magnitude is e to a normal power.
func pollOf(block int, outputSpread, inputSpread float64) *Poll {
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
	poll := new(Poll)
	poll.Add(weights, channels)
	return poll
}

func TestWeightsShowTheSizeOfTheirBlocks(t *testing.T) {
	for _, block := range []int{Narrow, Wide} {
		for _, inputSpread := range []float64{0, 1} {
			if got := pollOf(block, 0.5, inputSpread).Block(); got != block {
				t.Errorf("blocks of %d, with inputs spread by %v, are taken for %d", block, inputSpread, got)
			}
			if got := pollOf(block, 0, inputSpread).Block(); got != 0 {
				t.Errorf("blocks of %d whose outputs are all alike are taken for %d", block, got)
			}
		}
	}
}
