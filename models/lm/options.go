package lm

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/grammar"
)

// GenerateOptions adjust generation. The zero value takes the likeliest
// token each time, until the model stops or its context is full.
type GenerateOptions struct {
	// MaxTokens is the most tokens to generate, or 0 for no limit.
	MaxTokens int

	// Temperature divides the logits before a token is drawn. 0 takes the likeliest token,
	// unless TopK, TopP or MinP is set: then it means 1.
	Temperature float64
	// TopK, if not 0, draws only from the k likeliest tokens.
	TopK int
	// TopP, if not 0, draws only from the fewest of those whose probabilities add up to it.
	TopP float64
	// MinP, if not 0, leaves out the tokens whose probability is under this fraction of the likeliest's.
	MinP float64
	// Seed, if not 0, makes the draws the same each time. Without one, each generation draws afresh.
	Seed uint64
	// Seeded makes a Seed of 0 count as a seed too.
	Seeded bool

	// LogitBias is added to the logits of these tokens. -Inf bans a token.
	LogitBias map[int32]float64
	// RepetitionPenalty, if not 0, divides the positive logits and multiplies the negative ones
	// of the tokens that are in the prompt or the output.
	RepetitionPenalty float64
	// PresencePenalty is taken from the logit of each token that is in the output,
	// and FrequencyPenalty for each time that it is there.
	PresencePenalty, FrequencyPenalty float64
	// AdjustLogits, if not nil, may change the logits after the bias and the penalties.
	// It must keep neither slice. Its error ends generation.
	AdjustLogits func(generated []int32, logits []float32) error

	// Schema, if not empty, constrains the output to JSON that satisfies this JSON Schema.
	// The output is complete only if [Stats.Finish] is [FinishStop].
	Schema json.RawMessage
	// Pattern, if not empty, does the same for a regular expression in Go's syntax, which must match all of it.
	Pattern string

	// StopTokens end the text, and are no part of it. Nil means [Model.StopTokens]; an empty slice, none.
	StopTokens []int32
	// Stop has up to 64 strings of up to 1,024 bytes that end the text, and are no part of it.
	// [Model.Generate], which yields no text, refuses them.
	Stop []string

	// LogProbabilities has [Model.Continue] and [Model.Answer] fill [Piece.Tokens].
	LogProbabilities bool
	// Alternatives is how many of the likeliest tokens each of those lists, at most 100.
	Alternatives int

	// Stats, if not nil, is kept up to date as generation goes.
	Stats *Stats
}

// These bound the work for each token.
const (
	maxStops        = 64
	maxStopLen      = 1024
	maxAlternatives = 100
)

// Check reports an option that is out of range.
func (o GenerateOptions) Check() error {
	switch {
	case o.MaxTokens < 0:
		return invalid("the most tokens cannot be %d", o.MaxTokens)
	case o.Temperature < 0 || !finite(o.Temperature):
		return invalid("the temperature must be finite and at least 0, not %v", o.Temperature)
	case o.TopK < 0:
		return invalid("top-k cannot be %d", o.TopK)
	case !(o.TopP >= 0 && o.TopP <= 1):
		return invalid("top-p must be from 0 to 1, not %v", o.TopP)
	case !(o.MinP >= 0 && o.MinP <= 1):
		return invalid("min-p must be from 0 to 1, not %v", o.MinP)
	case o.RepetitionPenalty < 0 || !finite(o.RepetitionPenalty):
		return invalid("the repetition penalty must be finite and positive, not %v", o.RepetitionPenalty)
	case !finite(o.PresencePenalty):
		return invalid("the presence penalty must be finite, not %v", o.PresencePenalty)
	case !finite(o.FrequencyPenalty):
		return invalid("the frequency penalty must be finite, not %v", o.FrequencyPenalty)
	case len(o.Schema) > 0 && o.Pattern != "":
		return invalid("the output can be held to a schema or a pattern, but not both")
	case len(o.Stop) > maxStops:
		return invalid("there are %d stop strings, and the limit is %d", len(o.Stop), maxStops)
	case o.Alternatives < 0 || o.Alternatives > maxAlternatives:
		return invalid("a token can have 0 to %d alternatives, not %d", maxAlternatives, o.Alternatives)
	}
	for _, stop := range o.Stop {
		if stop == "" || len(stop) > maxStopLen || !utf8.ValidString(stop) {
			return invalid("a stop string must be 1 to %d bytes of UTF-8, unlike %.40q", maxStopLen, stop)
		}
	}
	for id, bias := range o.LogitBias {
		if !finite(bias) && !math.IsInf(bias, -1) {
			return invalid("the bias of token %d cannot be %v", id, bias)
		}
	}
	return nil
}

// finite reports whether x is finite as a logit, which has 32 bits.
func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat32 }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), tenon.ErrValue)
}

// Greedy returns the options with Temperature, TopK, TopP and MinP unset, so that the likeliest token is taken.
func (o GenerateOptions) Greedy() GenerateOptions {
	o.Temperature, o.TopK, o.TopP, o.MinP = 0, 0, 0, 0
	return o
}

func (o GenerateOptions) constrained() bool { return len(o.Schema) > 0 || o.Pattern != "" }

// generation is what a [Model] works out for generating, when it is first needed.
type generation struct {
	defaults   lazy[GenerateOptions]
	vocabulary lazy[*grammar.Vocabulary]
}

type lazy[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (l *lazy[T]) get(compute func() (T, error)) (T, error) {
	l.once.Do(func() { l.value, l.err = compute() })
	return l.value, l.err
}

// Defaults returns the sampling and the penalties that the model's publisher recommends, in generation_config.json
// or a GGUF file. They apply only if you pass them on. To turn their sampling off, use [GenerateOptions.Greedy].
func (m *Model) Defaults() (GenerateOptions, error) {
	if m.spec.Defaults == nil {
		return GenerateOptions{}, nil
	}
	o, err := m.defaults.get(m.spec.Defaults)
	o.LogitBias, o.Stop, o.StopTokens = maps.Clone(o.LogitBias), slices.Clone(o.Stop), slices.Clone(o.StopTokens)
	return o, err
}
