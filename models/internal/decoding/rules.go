package decoding

import (
	"math"
	"slices"
)

// Never is the score of a token that cannot come next.
var Never = float32(math.Inf(-1))

// Forbid rules out a range of tokens.
func Forbid(scores []float32) {
	for i := range scores {
		scores[i] = Never
	}
}

func forbidEach(scores []float32, ids []int32) {
	for _, id := range ids {
		if id >= 0 && int(id) < len(scores) {
			scores[id] = Never
		}
	}
}

func force(scores []float32, ids []int32) {
	Forbid(scores)
	for _, id := range ids {
		scores[id] = 0
	}
}

// LogSumExp returns the logarithm of the sum of the scores' exponentials.
func LogSumExp(scores []float32) float64 {
	top, sum := slices.Max(scores), 0.0
	if top == Never {
		return math.Inf(-1)
	}
	for _, score := range scores {
		sum += math.Exp(float64(score - top))
	}
	return float64(top) + math.Log(sum)
}

// applyRules changes the scores of the token after ids, in the order of transformers' logits processors.
func (s *Search) applyRules(ids []int32, scores []float32) {
	generated := ids[s.prompt:]
	if s.RepetitionPenalty != 1 {
		penalize(scores, ids, s.RepetitionPenalty)
	}
	forbidRepeats(scores, ids, ids, s.NoRepeat)
	forbidRepeats(scores, ids, s.Source, s.NoSourceRepeat)
	for _, word := range s.BadWords {
		if len(word) != 1 || !s.stops(word[0]) {
			forbidRepeats(scores, ids, word, len(word))
		}
	}
	if len(generated) < s.MinNew || s.MinNew == 0 && len(ids) < s.MinLength {
		forbidEach(scores, s.Stop)
	}
	if len(ids) == 1 && len(s.ForcedFirst) > 0 {
		force(scores, s.ForcedFirst)
	}
	if len(ids) == s.Limit-1 && len(s.ForcedLast) > 0 {
		force(scores, s.ForcedLast)
	}
	forbidEach(scores, s.Suppressed)
	// A forced token is not the beginning of the text.
	if len(ids) == s.prompt && (len(ids) > 1 || len(s.ForcedFirst) == 0) ||
		len(ids) == 2 && s.prompt == 1 && len(s.ForcedFirst) > 0 {
		forbidEach(scores, s.SuppressedFirst)
	}
	if s.Rule != nil {
		s.Rule(generated, scores)
	}
}

// penalize makes each distinct token of ids less likely.
func penalize(scores []float32, ids []int32, penalty float32) {
	for i, id := range ids {
		switch {
		case slices.Contains(ids[:i], id):
		case scores[id] < 0:
			scores[id] *= penalty
		default:
			scores[id] /= penalty
		}
	}
}

// forbidRepeats rules out each token that would end ids with an n-gram of text.
func forbidRepeats(scores []float32, ids, text []int32, n int) {
	if n < 1 || n-1 > len(ids) {
		return
	}
	for end := n - 1; end < len(text); end++ {
		if slices.Equal(text[end-(n-1):end], ids[len(ids)-(n-1):]) {
			forbidEach(scores, text[end:end+1])
		}
	}
}
