package lm

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/sample"
)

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
