package seq2seq

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/models/internal/sample"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// GenerateOptions adjust generation. The zero value follows the model's generation_config.json.
type GenerateOptions struct {
	// A MaxTokens of 0 means the config's limit, or else the context length. A Temperature, TopK, TopP or MinP
	// samples in place of the config's search. Stop, Schema, Pattern, LogitBias, AdjustLogits, PresencePenalty and
	// FrequencyPenalty are refused.
	lm.GenerateOptions

	// Beams, if not 0, replaces the config's search by a beam search of this width. 1 is greedy.
	Beams int
}

func (o GenerateOptions) sampling() sample.Options {
	return sample.Options{
		Temperature: o.Temperature, TopK: o.TopK, TopP: o.TopP, MinP: o.MinP, Seed: o.Seed, Seeded: o.Seeded,
	}
}

// Check reports an option that is out of range, or that only package lm has.
func (o GenerateOptions) Check() error {
	for name, set := range map[string]bool{
		"stop strings":                    len(o.Stop) > 0,
		"schema or pattern":               len(o.Schema) > 0 || o.Pattern != "",
		"presence or frequency penalty":   o.PresencePenalty != 0 || o.FrequencyPenalty != 0,
		"bias or function for the logits": len(o.LogitBias) > 0 || o.AdjustLogits != nil,
	} {
		if set {
			return fmt.Errorf("T5 and BART take no %s: %w", name, tenon.ErrValue)
		}
	}
	if o.Beams > 1 && o.sampling().Draws() {
		return fmt.Errorf("beam search takes no temperature, top-k or top-p: %w", tenon.ErrValue)
	}
	return cmp.Or(o.GenerateOptions.Check(), decoding.CheckBeams(o.Beams))
}

// Defaults returns the beams, the sampling, the repetition penalty and the limit on the output that the model's
// generation_config.json sets. Unlike those of [lm.Model.Defaults], they apply without being passed.
func (m *Model) Defaults() GenerateOptions {
	c := m.config
	o := GenerateOptions{Beams: c.Beams}
	o.MaxTokens = cmp.Or(c.MaxNew, max(0, c.MaxLength-len(c.Start)))
	o.RepetitionPenalty = float64(c.RepetitionPenalty)
	if c.Draws {
		o.Temperature, o.TopK, o.TopP = c.Temperature, c.TopK, c.TopP
	}
	return o
}

// Generate yields the tokens that the model writes for an input: with one beam each as soon as it is known, and with
// more at the end. An error, such as that of ctx or [lm.ErrContextLength] for too long an input, comes last.
func (m *Model) Generate(ctx context.Context, input []int32, o GenerateOptions) iter.Seq2[int32, error] {
	return func(yield func(int32, error) bool) {
		if err := m.generate(ctx, input, o, func(id int32) bool { return yield(id, nil) }); err != nil {
			yield(0, err)
		}
	}
}

func (m *Model) generate(ctx context.Context, input []int32, o GenerateOptions, emit func(int32) bool) error {
	if err := o.Check(); err != nil {
		return err
	}
	stats := cmp.Or(o.Stats, new(lm.Stats))
	*stats = lm.Stats{PromptTokens: len(input)}
	began, run := time.Now(), m.decoder.Start()
	defer run.Release()
	if err := m.encode(ctx, run, input); err != nil {
		return err
	}
	if err := run.Append(ctx, m.config.Start...); err != nil {
		return err
	}
	stats.PromptTime = time.Since(began)
	search, count, more := m.search(input, o), 0, true
	began = time.Now()
	result, err := run.Search(ctx, search, func(id int32) bool {
		stats.Steps = count
		stats.StepTime += time.Since(began)
		count++
		more = emit(id)
		began = time.Now()
		return more
	})
	stats.Tokens = count
	if result.Cut {
		stats.Finish = lm.FinishLength
	} else if err == nil && more {
		stats.Finish = lm.FinishStop
	}
	stats.ContextFull = result.Cut && search.Limit == m.contextLength
	return err
}

// search lays the options over the config.
func (m *Model) search(input []int32, o GenerateOptions) decoding.Search {
	c := m.config
	s := decoding.Search{Config: c, Sampling: o.sampling(), Source: input, Limit: cmp.Or(c.MaxLength, m.contextLength)}
	if most := cmp.Or(o.MaxTokens, c.MaxNew); most > 0 {
		s.Limit = min(most, m.contextLength) + len(c.Start)
	}
	s.Limit = min(s.Limit, m.contextLength)
	s.RepetitionPenalty = cmp.Or(float32(o.RepetitionPenalty), s.RepetitionPenalty)
	if o.StopTokens != nil {
		s.Stop, s.ForcedLast = o.StopTokens, nil
	}
	switch {
	case s.Sampling.Draws():
		s.Beams = 1
	case o.Beams > 0:
		s.Beams = o.Beams
	case c.Draws:
		s.Sampling.Temperature, s.Sampling.TopK, s.Sampling.TopP = c.Temperature, c.TopK, c.TopP
	}
	return s
}

// Complete is [Model.Generate] for text. It yields the output without special tokens,
// in pieces that never split a character.
func (m *Model) Complete(ctx context.Context, input string, o GenerateOptions) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := m.complete(ctx, input, o, func(text string) bool { return text == "" || yield(text, nil) }); err != nil {
			yield("", err)
		}
	}
}

func (m *Model) complete(ctx context.Context, input string, o GenerateOptions, emit func(string) bool) error {
	t, err := m.Tokenizer()
	if err != nil {
		return err
	}
	encoding, err := interrupt.Call(ctx, func() (tokenizer.Encoding, error) {
		return t.Encode(input, tokenizer.EncodeOptions{})
	})
	if err != nil {
		return err
	}
	stream := t.NewStream(tokenizer.DecodeOptions{SkipSpecial: true})
	var closer spaceCloser
	settle := func(text string) string {
		if m.closesSpaces {
			return closer.add(text)
		}
		return text
	}
	for id, err := range m.Generate(ctx, encoding.IDs, o) {
		if err != nil {
			return err
		}
		if _, ok := t.Token(id); !ok {
			continue // a vocabulary may be padded with ids that have no text
		}
		if text, err := stream.Add(id); err != nil || !emit(settle(text)) {
			return err
		}
	}
	last := settle(stream.Flush())
	emit(last + closeSpaces(closer.held))
	return nil
}
