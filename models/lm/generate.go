package lm

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/sample"
)

// GenerateOptions adjust generation. The zero value takes the likeliest
// token each time, until the model stops or its context is full.
type GenerateOptions struct {
	// MaxTokens is the most tokens to generate, or 0 for no limit.
	MaxTokens int

	// Temperature divides the logits before a token is drawn. 0 takes the likeliest token,
	// unless TopK or TopP is set: then it means 1.
	Temperature float64
	// TopK, if not 0, draws only from the k likeliest tokens.
	TopK int
	// TopP, if not 0, draws only from the fewest of those whose probabilities add up to it.
	TopP float64
	// Seed, if not 0, makes the draws the same each time. Without one, each generation draws afresh.
	Seed uint64
	// Seeded makes a Seed of 0 count as a seed too.
	Seeded bool

	// StopTokens end the text, and are no part of it. Nil means [Model.StopTokens]; an empty slice, none.
	StopTokens []int32

	// Stats, if not nil, is kept up to date as generation goes.
	Stats *Stats
}

// Stats describe one generation. The times leave out the caller's work on each token.
type Stats struct {
	PromptTokens int
	PromptTime   time.Duration

	// Steps counts the tokens that were read back, one at a time, in StepTime.
	Steps    int
	StepTime time.Duration

	// ContextFull says that generation ended for lack of room.
	ContextFull bool
}

// Check reports an option that is out of range.
func (o GenerateOptions) Check() error {
	var problem string
	switch {
	case o.MaxTokens < 0:
		problem = fmt.Sprintf("the most tokens cannot be %d", o.MaxTokens)
	case !(o.Temperature >= 0) || math.IsInf(o.Temperature, 0):
		problem = fmt.Sprintf("the temperature must be finite and at least 0, not %v", o.Temperature)
	case o.TopK < 0:
		problem = fmt.Sprintf("top-k cannot be %d", o.TopK)
	case !(o.TopP >= 0 && o.TopP <= 1):
		problem = fmt.Sprintf("top-p must be from 0 to 1, not %v", o.TopP)
	default:
		return nil
	}
	return fmt.Errorf("%s: %w", problem, tenon.ErrValue)
}

// Generate yields the tokens that follow a prompt, each as soon as it is known. An error, such as
// that of ctx or [ErrContextLength] for too long a prompt, is the last thing yielded.
func (m *Model) Generate(ctx context.Context, prompt []int32, o GenerateOptions) iter.Seq2[int32, error] {
	return func(yield func(int32, error) bool) {
		if err := m.generate(ctx, prompt, o, func(id int32) bool { return yield(id, nil) }); err != nil {
			yield(0, err)
		}
	}
}

func (m *Model) generate(ctx context.Context, unread []int32, o GenerateOptions, emit func(int32) bool) error {
	if err := o.Check(); err != nil {
		return err
	}
	if o.StopTokens == nil {
		o.StopTokens = m.spec.StopTokens
	}
	if o.Stats == nil {
		o.Stats = new(Stats)
	}
	*o.Stats = Stats{PromptTokens: len(unread)}
	sampler := sample.New(sample.Options{
		Temperature: o.Temperature, TopK: o.TopK, TopP: o.TopP, Seed: o.Seed, Seeded: o.Seeded,
	})
	s, scores := m.NewSequence(), make([]float32, m.spec.VocabSize)
	defer s.Release()
	for count := 1; ; count++ {
		began := time.Now()
		logits, err := s.Append(ctx, unread...)
		if err != nil {
			return err
		}
		err = tenon.DataInto(scores, logits)
		tenon.Release(logits)
		if err != nil {
			return err
		}
		id, err := sampler.Next(scores)
		if err != nil {
			return err
		}
		if count == 1 {
			o.Stats.PromptTime = time.Since(began)
		} else {
			o.Stats.Steps++
			o.Stats.StepTime += time.Since(began)
		}
		if slices.Contains(o.StopTokens, id) || !emit(id) || count == o.MaxTokens {
			return nil
		}
		o.Stats.ContextFull = s.Len() == m.spec.ContextLength
		if o.Stats.ContextFull {
			return nil
		}
		unread = []int32{id}
	}
}
