package lm

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/grammar"
	"github.com/tenon-ml/tenon/models/internal/sample"
)

// Generate yields the tokens that follow a prompt, each as soon as it is known. An error, such as
// that of ctx or [ErrContextLength] for too long a prompt, is the last thing yielded.
func (m *Model) Generate(ctx context.Context, prompt []int32, o GenerateOptions) iter.Seq2[int32, error] {
	return func(yield func(int32, error) bool) {
		if err := m.generateIDs(ctx, prompt, o, func(id int32) bool { return yield(id, nil) }); err != nil {
			yield(0, err)
		}
	}
}

func (m *Model) generateIDs(ctx context.Context, prompt []int32, o GenerateOptions, emit func(int32) bool) error {
	o, err := m.prepare(o)
	if err != nil {
		return err
	}
	if len(o.Stop) > 0 {
		return invalid("stop strings need text, so use Complete or Continue")
	}
	c := idConsumer{emit: emit, stops: o.StopTokens}
	if o.constrained() {
		r, err := m.continuation(ctx, prompt, o)
		if err != nil {
			return err
		}
		c.matcher = r.matcher
	}
	return m.generate(ctx, prompt, o, c)
}

// prepare checks the options against the model, and fills in the stop tokens and the stats.
func (m *Model) prepare(o GenerateOptions) (GenerateOptions, error) {
	if o.Stats == nil {
		o.Stats = new(Stats)
	}
	*o.Stats = Stats{}
	if o.StopTokens == nil {
		o.StopTokens = m.spec.StopTokens
	}
	o.StopTokens = slices.DeleteFunc(slices.Clone(o.StopTokens), m.outside)
	for id := range o.LogitBias {
		if m.outside(id) {
			const problem = "token %d has a bias, but is not in a vocabulary of %d: %w"
			return o, fmt.Errorf(problem, id, m.spec.VocabSize, tenon.ErrIndex)
		}
	}
	return o, o.Check()
}

func (m *Model) outside(id int32) bool { return id < 0 || int(id) >= m.spec.VocabSize }

// A consumer takes the tokens of a generation, and may limit what comes next.
type consumer interface {
	mask(logits []float32) error
	add(token Token) (progress, error)
}

// progress is what a consumer makes of a token.
type progress int

const (
	goOn      progress = iota
	complete           // nothing can follow
	abandoned          // the caller left the loop
)

type idConsumer struct {
	emit    func(int32) bool
	matcher *grammar.Matcher // or nil
	stops   []int32
}

func (c idConsumer) mask(logits []float32) error {
	if c.matcher == nil {
		return nil
	}
	return c.matcher.Mask(logits, c.stops)
}

func (c idConsumer) add(token Token) (progress, error) {
	if !c.emit(token.ID) {
		return abandoned, nil
	}
	if c.matcher == nil {
		return goOn, nil
	}
	if err := c.matcher.Accept(token.ID); err != nil || !c.matcher.MustEnd() {
		return goOn, err
	}
	return complete, nil
}

// generate takes options that are prepared.
func (m *Model) generate(ctx context.Context, prompt []int32, o GenerateOptions, c consumer) error {
	stats := o.Stats
	stats.PromptTokens = len(prompt)
	s, chooser := m.NewSequence(), newChooser(prompt, o, m.spec.VocabSize)
	defer s.Release()
	for unread := prompt; ; unread = chooser.generated[stats.Tokens-1:] {
		began := time.Now()
		logits, err := s.Append(ctx, unread...)
		if err != nil {
			return err
		}
		token, err := chooser.next(logits, c)
		if err != nil {
			return err
		}
		if stats.Tokens == 0 {
			stats.PromptTime, stats.CachedTokens = time.Since(began), s.reused()
		} else {
			stats.Steps++
			stats.StepTime += time.Since(began)
		}
		stats.Tokens++
		state := complete
		if !slices.Contains(o.StopTokens, token.ID) {
			state, err = c.add(token)
		}
		switch {
		case err != nil || state == abandoned:
			return err
		case state == complete:
			stats.Finish = FinishStop
			return nil
		case stats.Tokens == o.MaxTokens || s.Len() == m.spec.ContextLength:
			stats.Finish, stats.ContextFull = FinishLength, stats.Tokens != o.MaxTokens
			return nil
		}
	}
}

// A chooser turns each step's logits into a token.
type chooser struct {
	options   GenerateOptions
	sampler   *sample.Sampler
	penalties sample.Penalties
	generated []int32

	logits   []float32
	original []float32 // only for log-probabilities
	top      []sample.Scored
}

func newChooser(prompt []int32, o GenerateOptions, vocabSize int) *chooser {
	c := &chooser{options: o, logits: make([]float32, vocabSize)}
	c.sampler = sample.New(sample.Options{
		Temperature: o.Temperature, TopK: o.TopK, TopP: o.TopP, MinP: o.MinP, Seed: o.Seed, Seeded: o.Seeded,
	})
	c.penalties = sample.Penalties{
		Bias: o.LogitBias, Repetition: o.RepetitionPenalty, Presence: o.PresencePenalty, Frequency: o.FrequencyPenalty,
	}
	c.penalties.Start(prompt)
	return c
}

// next releases the logits. The mask comes last, so that no option can undo it.
func (c *chooser) next(logits tenon.Tensor, limits consumer) (Token, error) {
	err := tenon.DataInto(c.logits, logits)
	tenon.Release(logits)
	if err != nil {
		return Token{}, err
	}
	if c.options.LogProbabilities {
		c.original = append(c.original[:0], c.logits...)
	}
	c.penalties.Apply(c.logits)
	if adjust := c.options.AdjustLogits; adjust != nil {
		if err := adjust(slices.Clip(c.generated), c.logits); err != nil {
			return Token{}, err
		}
	}
	if err := limits.mask(c.logits); err != nil {
		return Token{}, err
	}
	id, err := c.sampler.Next(c.logits)
	if err != nil {
		if slices.Max(c.logits) == banned {
			err = invalid("every token is ruled out")
		}
		return Token{}, err
	}
	c.penalties.Add(id)
	c.generated = append(c.generated, id)
	if c.options.LogProbabilities {
		return c.scored(id)
	}
	return Token{ID: id}, nil
}

func (c *chooser) scored(id int32) (Token, error) {
	total, err := sample.LogSumExp(c.original)
	token := Token{ID: id, LogProbability: float64(c.original[id]) - total}
	if c.options.Alternatives > 0 {
		c.top = sample.Top(c.top, c.original, c.options.Alternatives)
		token.Alternatives = make([]Token, len(c.top))
		for i, other := range c.top {
			token.Alternatives[i] = Token{ID: other.ID, LogProbability: float64(other.Score) - total}
		}
	}
	return token, err
}
