// Package sample chooses a token from its logits.
package sample

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// Options are those of lm.GenerateOptions, which describes and checks them.
type Options struct {
	Temperature float64
	TopK        int
	TopP        float64
	Seed        uint64
	Seeded      bool
}

// Draws reports whether tokens are drawn at random.
func (o Options) Draws() bool { return o.Temperature > 0 || o.TopK > 0 || o.TopP > 0 }

// A Sampler chooses tokens. It applies the temperature, top-k and top-p in that order, as transformers does.
type Sampler struct {
	options    Options
	random     *rand.Rand
	candidates []candidate
}

type candidate struct {
	id     int32
	weight float64 // its probability, over that of the likeliest
}

// New returns a sampler for one sequence.
func New(o Options) *Sampler {
	if o.Temperature == 0 && o.Draws() {
		o.Temperature = 1
	}
	if o.Seed == 0 && !o.Seeded {
		o.Seed = rand.Uint64()
	}
	return &Sampler{options: o, random: rand.New(rand.NewPCG(o.Seed, 0))}
}

// ErrNotFinite is the error for logits with a NaN, or with no finite maximum.
var ErrNotFinite = errors.New("the model gave logits that are not finite")

// Next returns the index of one of the logits.
func (s *Sampler) Next(logits []float32) (int32, error) {
	best, top := 0, float32(math.Inf(-1))
	for id, logit := range logits {
		if logit > top {
			best, top = id, logit
		} else if math.IsNaN(float64(logit)) {
			return 0, ErrNotFinite
		}
	}
	if math.IsInf(float64(top), 0) {
		return 0, ErrNotFinite
	}
	if s.options.Temperature == 0 {
		return int32(best), nil
	}
	s.candidates = s.candidates[:0]
	for id, logit := range logits {
		s.candidates = append(s.candidates, candidate{int32(id), math.Exp(float64(logit-top) / s.options.Temperature)})
	}
	kept := s.candidates
	if k := s.options.TopK; k > 0 && k < len(kept) {
		kept = likeliest(kept, func(count int, _ float64) bool { return count == k })
	}
	if p := s.options.TopP; p > 0 && p < 1 {
		wanted := p * totalWeight(kept)
		kept = likeliest(kept, func(_ int, weight float64) bool { return weight >= wanted })
	}
	return draw(kept, s.random.Float64()), nil
}

// likeliest moves the heaviest candidates to the front, in order, and returns the fewest that are enough.
// Sorting a whole vocabulary would take longer than a small model's step, so it sorts a band of weights at a time.
func likeliest(all []candidate, enough func(count int, weight float64) bool) []candidate {
	const bandRatio = 16
	count, weight := 0, 0.0
	for least := 1.0 / bandRatio; count < len(all); least /= bandRatio {
		end := count
		for i := count; i < len(all); i++ {
			if all[i].weight >= least {
				all[i], all[end] = all[end], all[i]
				end++
			}
		}
		slices.SortFunc(all[count:end], func(a, b candidate) int {
			return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.id, b.id))
		})
		for count < end {
			weight += all[count].weight
			count++
			if enough(count, weight) {
				return all[:count]
			}
		}
		if least < negligible {
			return all[:count]
		}
	}
	return all
}

// negligible is a weight too small to be drawn, even when a whole vocabulary has it.
const negligible = 1e-24

func totalWeight(candidates []candidate) (total float64) {
	for _, c := range candidates {
		total += c.weight
	}
	return total
}

// draw returns the candidate at a fraction, less than 1, of the total weight.
func draw(candidates []candidate, fraction float64) int32 {
	target, sum := fraction*totalWeight(candidates), 0.0
	for _, c := range candidates {
		sum += c.weight
		if sum > target {
			return c.id
		}
	}
	return candidates[0].id
}
