package server

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"strings"

	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

const (
	mostMessages = 8192
	mostTools    = 128 // OpenAI's limit
)

type chatRequest struct {
	sampling
	toolUse
	messages  []tokenizer.Message
	variables map[string]any
	effort    string
}

func (r *chatRequest) read(x *exchange) error {
	var newerMaxTokens *int
	r.parallel = true
	f := r.fields()
	maps.Copy(f, fields{
		"messages":              each(mostMessages, r.readMessage),
		"max_completion_tokens": optional(1, math.MaxInt32, &newerMaxTokens),
		"logprobs":              &r.logprobs,
		"top_logprobs":          within(0, mostAlternatives, &r.alternatives),
		"tools":                 each(mostTools, r.readTool),
		"tool_choice":           reader(r.readChoice),
		"parallel_tool_calls":   &r.parallel,
		"reasoning_effort":      &r.effort,
		"chat_template_kwargs":  &r.variables,
		"modalities":            only(`["text"]`),
		"verbosity":             only(`"medium"`),
		"store":                 only("false"),

		"metadata": ignored, "service_tier": ignored, "safety_identifier": ignored, "prediction": ignored,
		"prompt_cache_key": ignored, "prompt_cache_retention": ignored,
	})
	if err := x.readJSON(f); err != nil {
		return err
	}
	r.maxTokens = cmp.Or(newerMaxTokens, r.maxTokens)
	switch {
	case len(r.messages) == 0:
		return badField("messages", "needs a message")
	case r.alternatives > 0 && !r.logprobs:
		return badField("top_logprobs", "needs logprobs to be true")
	}
	return nil
}

func (h *Handler) chat(x *exchange) error {
	var r chatRequest
	if err := r.read(x); err != nil {
		return err
	}
	m, err := h.modelFor("generate", r.model)
	if err != nil {
		return err
	}
	template, err := m.Language.ChatTemplate()
	if err != nil {
		return badField("model", "%q cannot chat, so use /v1/completions: %v", m.name, err)
	}
	answer := r.answerOptions()
	if answer.Variables, err = r.templateVariables(template); err != nil {
		return err
	}
	o, err := r.options(m)
	if err != nil {
		return err
	}
	return h.generate(x, &generation{
		sampling: &r.sampling, served: m, options: o, prompts: 1,
		start: func(ctx context.Context, _ int, o lm.GenerateOptions) iter.Seq2[lm.Piece, error] {
			own := answer
			own.GenerateOptions = o
			return m.Language.Answer(ctx, r.messages, own)
		},
		form: form{
			idPrefix: "chatcmpl-", wholeObject: "chat.completion", eventObject: "chat.completion.chunk",
			whole: r.layOutMessage, part: r.layOutDelta,
			opening: func() object {
				return object{"delta": object{"role": "assistant", "content": ""}, "logprobs": nil}
			},
		},
	})
}

func (r *chatRequest) templateVariables(template *tokenizer.ChatTemplate) (map[string]any, error) {
	variables := map[string]any{}
	for name, value := range r.variables {
		// These would be read as special tokens, or stand in for fields that have been checked.
		if strings.HasSuffix(name, "_token") || name == "tools" {
			return nil, unsupported("chat_template_kwargs." + name)
		}
		if number, ok := value.(float64); ok && number == float64(int32(number)) {
			value = int(number)
		}
		variables[name] = value
	}
	switch source := template.Source(); {
	case r.effort == "":
	case strings.Contains(source, "reasoning_effort"):
		variables["reasoning_effort"] = r.effort
	case r.effort == "none" && (strings.Contains(source, "enable_thinking") || !strings.Contains(source, "think")):
		variables["enable_thinking"] = false
	default:
		e := unsupported("reasoning_effort")
		e.message += " with that value by this model's chat template"
		return nil, e
	}
	return variables, nil
}

func (r *chatRequest) layOutMessage(c *choice, p lm.Piece) object {
	message := messageOf(c, p, false)
	message["role"], message["content"], message["refusal"] = "assistant", p.Text, nil
	if p.Text == "" && len(p.ToolCalls) > 0 {
		message["content"] = nil
	}
	laid := object{"message": message, "logprobs": nil}
	if r.logprobs {
		laid["logprobs"] = chatLogprobs(p.Tokens)
	}
	return laid
}

func (r *chatRequest) layOutDelta(c *choice, p lm.Piece) object {
	laid := object{"delta": messageOf(c, p, true), "logprobs": nil}
	if len(p.Tokens) > 0 {
		laid["logprobs"] = chatLogprobs(p.Tokens)
	}
	return laid
}

// messageOf leaves out what a piece lacks. The calls in a stream are numbered.
func messageOf(c *choice, p lm.Piece, streamed bool) object {
	message := object{}
	if p.Text != "" {
		message["content"] = p.Text
	}
	if p.Reasoning != "" {
		message["reasoning_content"] = p.Reasoning
	}
	var calls []object
	for _, call := range p.ToolCalls {
		laid := object{
			"id": cmp.Or(call.ID, newID("call_")), "type": "function",
			"function": object{"name": call.Name, "arguments": call.Arguments},
		}
		if streamed {
			laid["index"] = c.calls
		}
		calls = append(calls, laid)
		c.calls++
	}
	if len(calls) > 0 {
		message["tool_calls"] = calls
	}
	return message
}
