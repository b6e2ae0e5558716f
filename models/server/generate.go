package server

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/tenon-ml/tenon/models/lm"
)

const (
	// choicesAtOnce keeps one request from filling the model's batches and cache.
	choicesAtOnce = 8
	// seedStep is far from any small number, so that no choice repeats one of a request with the next seed.
	seedStep = 0x9E3779B97F4A7C15
)

// A generation is a request for n choices to each of some prompts.
type generation struct {
	*sampling
	served  *served
	options lm.GenerateOptions
	prompts int
	start   func(ctx context.Context, prompt int, o lm.GenerateOptions) iter.Seq2[lm.Piece, error]
	form    form

	mu      sync.Mutex // guards the exchange, while choices run
	choices []choice
	head    object // the fields that every event has
}

// A form is how chats or completions lay out a choice. The caller adds its index and finish_reason.
type form struct {
	idPrefix, wholeObject, eventObject string

	whole   func(c *choice, p lm.Piece) object
	opening func() object // nil if a stream has no such event
	part    func(c *choice, p lm.Piece) object
}

// A choice is the progress of one answer.
type choice struct {
	stats  lm.Stats
	pieces []lm.Piece // kept unless they are streamed

	begun             bool
	calls, characters int // that have been laid out
}

func (h *Handler) generate(x *exchange, g *generation) error {
	g.choices = make([]choice, g.prompts*g.n)
	g.head = object{"id": newID(g.form.idPrefix), "created": x.began.Unix(), "model": g.served.name}
	err := h.runChoices(x, g)
	usage := h.countUsage(g)
	switch {
	case err != nil:
		return err
	case !g.stream:
		return x.sendJSON(g.wholeAnswer(usage))
	case g.includeUsage:
		g.head["usage"] = usage
		if err := g.sendChoices(x); err != nil {
			return err
		}
	}
	defer x.allowWrite() // for the end of the body
	return x.sendEventData([]byte("[DONE]"))
}

// runChoices returns when none is running. The first failure stops the others.
func (h *Handler) runChoices(x *exchange, g *generation) error {
	ctx, cancel := context.WithCancelCause(x.ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	var failed sync.Once
	var failure error
	fail := func(err error) {
		failed.Do(func() { failure = err })
		cancel(err)
	}
	own := make(slots, choicesAtOnce)
	for index := range g.choices {
		if err := own.take(ctx); err != nil {
			fail(err)
			break
		}
		running.Go(func() {
			defer own.release()
			if err := h.recovering(func() error { return h.runChoice(ctx, x, g, index) }); err != nil {
				fail(err)
			}
		})
	}
	running.Wait()
	return failure
}

func (h *Handler) runChoice(ctx context.Context, x *exchange, g *generation, index int) error {
	if err := h.generating.take(ctx); err != nil {
		return err
	}
	defer h.generating.release()
	c, o := &g.choices[index], g.options
	o.Stats = &c.stats
	if o.Seeded {
		o.Seed += uint64(index%g.n) * seedStep
	}
	first := index == 0
	for piece, err := range g.start(ctx, index/g.n, o) {
		if err != nil {
			return err
		}
		if first {
			h.metrics.firstToken.WithLabelValues(g.served.name).Observe(time.Since(x.began).Seconds())
			first = false
		}
		if !g.stream {
			c.pieces = append(c.pieces, piece)
		} else if err := g.sendPiece(x, index, piece, ""); err != nil {
			return err
		}
	}
	if g.stream {
		return g.sendPiece(x, index, lm.Piece{}, c.stats.Finish)
	}
	return nil
}

// sendPiece begins the stream only now, so that a request which the model refuses still gets a status.
func (g *generation) sendPiece(x *exchange, index int, piece lm.Piece, finish lm.FinishReason) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	c := &g.choices[index]
	if !c.begun && g.form.opening != nil {
		if err := g.sendChoices(x, numbered(g.form.opening(), index, "")); err != nil {
			return err
		}
	}
	c.begun = true
	return g.sendChoices(x, numbered(g.form.part(c, piece), index, finish))
}

func (g *generation) sendChoices(x *exchange, choices ...object) error {
	g.head["object"], g.head["choices"] = g.form.eventObject, append([]object{}, choices...)
	if g.includeUsage && len(choices) > 0 {
		g.head["usage"] = nil
	}
	return x.sendEvent(g.head)
}

func numbered(choice object, index int, finish lm.FinishReason) object {
	choice["index"], choice["finish_reason"] = index, orNull(string(finish))
	return choice
}

func (g *generation) wholeAnswer(usage object) object {
	choices := make([]object, len(g.choices))
	for index := range g.choices {
		c := &g.choices[index]
		choices[index] = numbered(g.form.whole(c, joined(c.pieces)), index, c.stats.Finish)
	}
	g.head["object"], g.head["choices"], g.head["usage"] = g.form.wholeObject, choices, usage
	return g.head
}

func joined(pieces []lm.Piece) (all lm.Piece) {
	var text, reasoning []byte
	for _, p := range pieces {
		text, reasoning = append(text, p.Text...), append(reasoning, p.Reasoning...)
		all.ToolCalls, all.Tokens = append(all.ToolCalls, p.ToolCalls...), append(all.Tokens, p.Tokens...)
	}
	all.Text, all.Reasoning = string(text), string(reasoning)
	return all
}

// countUsage counts each prompt once, however many choices it has.
func (h *Handler) countUsage(g *generation) object {
	var prompt, cached, completion, reasoning int
	for index, c := range g.choices {
		if index%g.n == 0 {
			prompt, cached = prompt+c.stats.PromptTokens, cached+c.stats.CachedTokens
		}
		completion, reasoning = completion+c.stats.Tokens, reasoning+c.stats.ReasoningTokens
	}
	if completion > 0 { // or the prompt may not have been read
		h.metrics.count(g.served, "prompt", prompt)
		h.metrics.count(g.served, "cached", cached)
		h.metrics.count(g.served, "completion", completion)
	}
	return object{
		"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion,
		"prompt_tokens_details":     object{"cached_tokens": cached},
		"completion_tokens_details": object{"reasoning_tokens": reasoning},
	}
}
