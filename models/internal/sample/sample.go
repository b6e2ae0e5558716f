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
	MinP        float64
	Seed        uint64
	Seeded      bool
}

// Draws reports whether tokens are drawn at random.
func (o Options) Draws() bool { return o.Temperature > 0 || o.TopK > 0 || o.TopP > 0 || o.MinP > 0 }

// A Sampler chooses tokens. It applies the temperature, top-k, top-p and min-p in that order, as transformers does.
type Sampler struct {
	options Options
	random  *rand.Rand

	// These are kept from token to token for their memory.
	top, edge []Scored
	weights   []float32
}

// Scored is a token with its logit, or its weight.
type Scored struct {
	ID    int32
	Score float32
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
	best, err := argMax(logits)
	if err != nil || s.options.Temperature == 0 {
		return best, err
	}
	s.weigh(logits, logits[best])
	index := draw(s.weights, s.random.Float64())
	if s.top != nil {
		return s.top[index].ID, nil
	}
	return int32(index), nil
}

func argMax(logits []float32) (int32, error) {
	best, top := 0, float32(math.Inf(-1))
	for id, logit := range logits {
		if logit <= top {
			continue
		}
		if math.IsNaN(float64(logit)) {
			return 0, ErrNotFinite
		}
		best, top = id, logit
	}
	if math.IsInf(float64(top), 0) {
		return 0, ErrNotFinite
	}
	return int32(best), nil
}

// weigh sets the weights to each token's probability over that of the likeliest, or 0 if it is left out.
// With top-k they are those of s.top, and otherwise of the whole vocabulary.
func (s *Sampler) weigh(logits []float32, largest float32) {
	o := s.options
	if o.TopK > 0 && o.TopK < len(logits) {
		s.top, s.weights = Top(s.top, logits, o.TopK), s.weights[:0]
		for _, token := range s.top {
			s.weights = append(s.weights, token.Score)
		}
		logits = s.weights
	}
	weights := slices.Grow(s.weights[:0], len(logits))[:len(logits)]
	scale := min(1/o.Temperature, math.MaxFloat64)
	for i, logit := range logits {
		weights[i] = float32(exp(float64(logit-largest) * scale))
	}
	s.weights = weights
	if o.TopP > 0 && o.TopP < 1 {
		s.keepNucleus(o.TopP)
	}
	if o.MinP > 0 {
		for i, weight := range weights {
			if weight < float32(o.MinP) {
				weights[i] = 0
			}
		}
	}
}

// A weight's bucket is its leading bits, so the buckets are in order and 32 of them span a factor of 2.
const (
	bucketShift = 18
	buckets     = 0x3f800000>>bucketShift + 1 // up to a weight of 1
)

func bucket(weight float32) int { return int(math.Float32bits(weight) >> bucketShift) }

// keepNucleus clears all but the fewest weights that make up a fraction p of the total.
// Sorting a vocabulary would take longer than a small model's step, so it sorts only the bucket where they end.
func (s *Sampler) keepNucleus(p float64) {
	var mass [buckets]float64
	for _, weight := range s.weights {
		mass[bucket(weight)] += float64(weight)
	}
	wanted := 0.0
	for _, m := range mass {
		wanted += p * m
	}
	last := buckets - 1
	for last > 0 && mass[last] < wanted {
		wanted -= mass[last]
		last--
	}
	s.edge = s.edge[:0]
	for i, weight := range s.weights {
		if b := bucket(weight); b < last {
			s.weights[i] = 0
		} else if b == last {
			s.edge = append(s.edge, Scored{int32(i), weight})
		}
	}
	slices.SortFunc(s.edge, bestFirst)
	for _, token := range s.edge {
		if wanted <= 0 {
			s.weights[token.ID] = 0
		}
		wanted -= float64(token.Score)
	}
}

func bestFirst(a, b Scored) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.ID, b.ID))
}

// Top returns the k largest logits above -Inf, in order, in the memory of buffer. K is positive.
func Top(buffer []Scored, logits []float32, k int) []Scored {
	top, least := buffer[:0], float32(math.Inf(-1))
	for id, logit := range logits {
		if logit <= least {
			continue
		}
		top = append(top, Scored{int32(id), logit})
		if len(top) == 2*k {
			slices.SortFunc(top, bestFirst)
			top, least = top[:k], top[k-1].Score
		}
	}
	slices.SortFunc(top, bestFirst)
	return top[:min(k, len(top))]
}

// draw returns the index at a fraction, less than 1, of the total weight.
func draw(weights []float32, fraction float64) int {
	total := 0.0
	for _, weight := range weights {
		total += float64(weight)
	}
	target, sum := fraction*total, 0.0
	for i, weight := range weights {
		sum += float64(weight)
		if sum > target {
			return i
		}
	}
	return slices.Index(weights, 1)
}
