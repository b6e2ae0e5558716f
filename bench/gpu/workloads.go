package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// A scale is the size of a run.
type scale struct {
	cases                     int // of each conformance family, at most
	encoder, learner, decoder transformer
	batch, length             int     // of the encoders' inputs
	prompt, steps             int     // the decoder's tokens
	rate                      float32 // of learning; the loss must fall by enough to show in F32
	turns                     int
	span                      time.Duration // of a turn
}

var (
	fullScale = scale{
		cases:   64,
		encoder: transformer{layers: 12, width: 768, heads: 12, wide: 3072, words: 30522, positions: 512},
		learner: transformer{layers: 4, width: 768, heads: 12, wide: 3072, words: 8192, positions: 512},
		decoder: transformer{layers: 8, width: 1024, heads: 16, groups: 4, wide: 2816, words: 16384, positions: 512},
		batch:   16, length: 128, prompt: 256, steps: 32, rate: 1e-4, turns: 3, span: 200 * time.Millisecond,
	}
	smallScale = scale{
		cases:   1,
		encoder: transformer{layers: 2, width: 32, heads: 2, wide: 64, words: 100, positions: 32},
		learner: transformer{layers: 1, width: 32, heads: 2, wide: 64, words: 100, positions: 32},
		decoder: transformer{layers: 1, width: 32, heads: 4, groups: 2, wide: 64, words: 100, positions: 64},
		batch:   2, length: 16, prompt: 16, steps: 3, rate: 1e-3, turns: 1, span: time.Millisecond,
	}
)

// A workload is a model, its inputs, and the calls that every contender has for them.
type workload struct {
	name, about string
	calls       []string
	model       checkpoint
	inputs      []wire.Array
	// checked, if not nil, returns what is compared of a call's results.
	checked func(results []wire.Array) []wire.Array
}

func (s scale) workloads() []workload {
	random := rand.New(rand.NewPCG(1, 2))
	integers := func(below int, sizes ...int) wire.Array {
		a := wire.Array{Sizes: sizes}
		for range wire.Count(sizes) {
			a.Ints = append(a.Ints, random.Int64N(int64(below)))
		}
		return a
	}
	tokens := fmt.Sprintf("%d×%d tokens", s.batch, s.length)
	// Each token's state serves as its logits, so the labels go up to the width.
	examples := []wire.Array{integers(s.learner.words, s.batch, s.length), integers(s.learner.width, s.batch, s.length)}
	learner := s.learner.bert()
	return []workload{
		{
			name: "gradients", about: fmt.Sprintf("of a cross-entropy by every weight of BERT, %v, %s", s.learner, tokens),
			calls: []string{"batch"}, model: learner, inputs: examples, checked: learner.withoutKeyBiases,
		},
		{
			name: "encoder", about: fmt.Sprintf("BERT, %v, %s", s.encoder, tokens),
			calls: []string{"batch"}, model: s.encoder.bert(),
			inputs: []wire.Array{integers(s.encoder.words, s.batch, s.length)},
		},
		{
			name: "decoder",
			about: fmt.Sprintf("Llama, %v: a prompt of %d tokens, and %d steps from its cache, with logits to the host",
				s.decoder, s.prompt, s.steps),
			calls: []string{"prompt", "steps"}, model: s.decoder.llama(),
			inputs: []wire.Array{integers(s.decoder.words, s.prompt), integers(s.decoder.words, s.steps)},
		},
		{
			name: "training", about: fmt.Sprintf("AdamW on BERT, %v, %s", s.learner, tokens),
			calls: []string{"step"}, model: learner, checked: lossesAndTheirFall,
			inputs: append(examples, wire.Array{Sizes: []int{1}, Floats: []float32{s.rate}}),
		},
	}
}

// withoutKeyBiases leaves out the gradients that softmax makes 0, of which only rounding errors remain.
func (c checkpoint) withoutKeyBiases(gradients []wire.Array) (kept []wire.Array) {
	names := c.names()
	for i, gradient := range gradients {
		if i >= len(names) || !strings.HasSuffix(names[i], ".key.bias") {
			kept = append(kept, gradient)
		}
	}
	return kept
}

// lossesAndTheirFall adds the difference of the first two steps' losses, which is what shows a wrong update.
func lossesAndTheirFall(losses []wire.Array) []wire.Array {
	if len(losses) != 2 || len(losses[0].Floats) != 1 || len(losses[1].Floats) != 1 {
		return losses
	}
	return append(losses, wire.Array{Floats: []float32{losses[0].Floats[0] - losses[1].Floats[0]}})
}
