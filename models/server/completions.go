package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// defaultCompletionTokens is OpenAI's. A base model seldom stops by itself.
const defaultCompletionTokens = 16

type completionRequest struct {
	sampling
	prompts []prompt
}

// A prompt is given as text or as ids.
type prompt struct {
	text string
	ids  []int32
}

func (h *Handler) complete(x *exchange) error {
	var r completionRequest
	var alternatives *int
	f := r.fields()
	maps.Copy(f, fields{
		"prompt":   reader(r.readPrompts),
		"logprobs": optional(0, mostAlternatives, &alternatives),
		"echo":     only("false"),
		"best_of":  only("1"),
		"suffix":   only(`""`),
	})
	if err := x.readJSON(f); err != nil {
		return err
	}
	if alternatives != nil {
		r.logprobs, r.alternatives = true, *alternatives
	}
	m, err := h.modelFor("generate", r.model)
	switch {
	case err != nil:
		return err
	case len(r.prompts) == 0:
		return badField("prompt", "is missing")
	case len(r.prompts)*r.n > mostChoices:
		return badField("n", "times the number of prompts can be at most %d", mostChoices)
	}
	o, err := r.options(m)
	if err != nil {
		return err
	}
	o.MaxTokens = cmp.Or(o.MaxTokens, defaultCompletionTokens)
	// All are checked first, since a stream that has begun has no status to give.
	for i := range r.prompts {
		if err := r.prompts[i].encode(x.ctx, m.Language); err != nil {
			return err
		}
	}
	return h.generate(x, &generation{
		sampling: &r.sampling, served: m, options: o, prompts: len(r.prompts),
		start: func(ctx context.Context, i int, o lm.GenerateOptions) iter.Seq2[lm.Piece, error] {
			return m.Language.Continue(ctx, r.prompts[i].ids, o)
		},
		form: form{
			idPrefix: "cmpl-", wholeObject: "text_completion", eventObject: "text_completion",
			whole: r.layOut, part: r.layOut,
		},
	})
}

// readPrompts takes a string or an array of ids, or an array of either.
func (r *completionRequest) readPrompts(name string, value json.RawMessage) error {
	if items := bytes.TrimSpace(value[1:]); value[0] == '[' && (items[0] == '"' || items[0] == '[') {
		return each(mostChoices, r.readPrompt)(name, value)
	}
	return r.readPrompt(name, value)
}

func (r *completionRequest) readPrompt(name string, value json.RawMessage) error {
	var p prompt
	var err error
	if value[0] != '[' {
		err = decode(name, value, &p.text)
	} else {
		p.ids = []int32{}
		err = each(math.MaxInt32, func(name string, value json.RawMessage) error {
			p.ids = append(p.ids, 0)
			return decode(name, value, &p.ids[len(p.ids)-1])
		})(name, value)
	}
	r.prompts = append(r.prompts, p)
	return err
}

func (p *prompt) encode(ctx context.Context, model *lm.Model) error {
	if p.ids == nil {
		t, err := model.Tokenizer()
		if err != nil {
			return err
		}
		text := p.text
		encoding, err := interrupt.Call(ctx, func() (tokenizer.Encoding, error) {
			return t.Encode(text, tokenizer.EncodeOptions{})
		})
		if err != nil {
			return fmt.Errorf("prompt: %w", err)
		}
		p.ids = encoding.IDs
	}
	switch {
	case len(p.ids) == 0:
		return badField("prompt", "has no tokens")
	case len(p.ids) > model.ContextLength():
		const tooLong = "a prompt has %d tokens, and the model reads at most %d"
		return refuse(http.StatusBadRequest, tooLongCode, tooLong, len(p.ids), model.ContextLength())
	case slices.Min(p.ids) < 0 || int(slices.Max(p.ids)) >= model.VocabSize():
		return badField("prompt", "has a token that is not in the model's vocabulary of %d", model.VocabSize())
	}
	return nil
}

func (r *completionRequest) layOut(c *choice, p lm.Piece) object {
	laid := object{"text": p.Text, "logprobs": nil}
	if r.logprobs {
		laid["logprobs"] = completionLogprobs(c, p.Tokens)
	}
	return laid
}
