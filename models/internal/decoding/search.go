package decoding

import (
	"context"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/models/internal/sample"
)

// A Search says how to continue a prompt.
type Search struct {
	Config
	Sampling sample.Options // for one beam
	Source   []int32        // the encoder's tokens, if it has any

	// Limit is the most tokens, with the prompt's.
	Limit int
	// Rule, if not nil, is applied after those of Config. It is given the tokens that follow the prompt.
	Rule func(generated []int32, scores []float32)
	// Scored asks for Result.Score even with one beam.
	Scored bool

	prompt int
}

// A Result describes the sequence that a search found.
type Result struct {
	Score float64 // the mean log probability of its tokens; with beams, under the length penalty
	Cut   bool    // it reached the limit
}

// Search emits the tokens that follow those read so far, without the one that ends them, until emit returns false.
// With one beam each comes as soon as it is known.
func (r *Run) Search(ctx context.Context, s Search, emit func(int32) bool) (Result, error) {
	s.prompt = len(r.beams[0].ids)
	if s.prompt >= s.Limit {
		return Result{Cut: true}, nil
	}
	if s.Beams == 1 {
		return r.sample(ctx, &s, emit)
	}
	best, err := r.beamSearch(ctx, &s)
	if err != nil {
		return Result{}, err
	}
	for _, id := range best.ids[s.prompt:] {
		if s.stops(id) || !emit(id) {
			break
		}
	}
	return Result{float64(best.score), s.cut(len(best.ids), best.ids[len(best.ids)-1])}, nil
}

func (s *Search) stops(id int32) bool { return slices.Contains(s.Stop, id) }

// cut reports whether the limit, and not the model, ends a sequence.
func (s *Search) cut(length int, last int32) bool {
	return length == s.Limit && (!s.stops(last) || len(s.ForcedLast) > 0)
}

func (r *Run) sample(ctx context.Context, s *Search, emit func(int32) bool) (Result, error) {
	sampler, total := sample.New(s.Sampling), 0.0
	for length := s.prompt + 1; ; length++ {
		logits, err := r.Logits(ctx)
		if err != nil {
			return Result{}, err
		}
		s.applyRules(r.beams[0].ids, logits)
		id, err := sampler.Next(logits)
		if err != nil {
			return Result{}, err
		}
		if s.Scored {
			total += float64(logits[id]) - LogSumExp(logits)
		}
		if s.stops(id) || !emit(id) || length == s.Limit {
			return Result{total / float64(length-s.prompt), s.cut(length, id)}, nil
		}
		if err := r.Append(ctx, id); err != nil {
			return Result{}, err
		}
	}
}

// beamSearch returns the best sequence by the rules of transformers, whose scores are F32 too.
func (r *Run) beamSearch(ctx context.Context, s *Search) (beam, error) {
	var finished []beam // best first
	// With so many candidates, enough remain even if every beam could stop.
	candidates := make([]extension, 0, max(2, 1+len(s.Stop))*s.Beams)
	for length := s.prompt + 1; ; length++ {
		scores, err := r.score(ctx, r.decoder.logProbabilities)
		if err != nil {
			return beam{}, err
		}
		candidates = candidates[:0]
		for i, b := range r.beams {
			row := scores[i*r.decoder.spec.VocabSize:][:r.decoder.spec.VocabSize]
			s.applyRules(b.ids, row)
			candidates = keepBest(candidates, i, b.score, row)
		}
		running := candidates[:0]
		for rank, e := range candidates {
			ends := s.stops(e.id) || length == s.Limit
			if !ends && len(running) < s.Beams {
				running = append(running, e)
			} else if ends && rank < s.Beams {
				ids := append(slices.Clone(r.beams[e.parent].ids), e.id)
				finished = s.finish(finished, beam{ids: ids, score: s.penalized(e.score, length)})
			}
		}
		if len(running) == 0 || len(finished) == s.Beams && s.settled(running[0].score, finished[s.Beams-1].score, length) {
			break
		}
		if err := r.advance(ctx, running); err != nil {
			return beam{}, err
		}
	}
	if len(finished) == 0 {
		return beam{}, sample.ErrNotFinite
	}
	return finished[0], nil
}

// keepBest merges a beam's extensions into best, which stays sorted and within its capacity.
func keepBest(best []extension, parent int, base float32, scores []float32) []extension {
	least := Never
	if len(best) == cap(best) {
		least = best[len(best)-1].score
	}
	for id, score := range scores {
		score += base
		if !(score > least) {
			continue
		}
		best = best[:min(len(best)+1, cap(best))]
		at := len(best) - 1
		for ; at > 0 && best[at-1].score < score; at-- {
			best[at] = best[at-1]
		}
		best[at] = extension{parent, int32(id), score}
		if len(best) == cap(best) {
			least = best[len(best)-1].score
		}
	}
	return best
}

func (s *Search) penalized(score float32, length int) float32 {
	return score / float32(math.Pow(float64(length-s.prompt), s.LengthPenalty))
}

func (s *Search) finish(finished []beam, b beam) []beam {
	at := 0
	for at < len(finished) && finished[at].score >= b.score {
		at++
	}
	return slices.Insert(finished, at, b)[:min(len(finished)+1, s.Beams)]
}

// settled reports whether to give up on the best running beam, once enough have finished.
func (s *Search) settled(running, worstFinished float32, length int) bool {
	if s.EarlyStopping == "never" && s.LengthPenalty > 0 {
		length = s.Limit
	}
	return s.EarlyStopping == true || s.penalized(running, length) <= worstFinished
}
