// Package markup knows how families of chat models mark their reasoning and their tool calls, and parses the calls.
package markup

import (
	"slices"
	"strings"
)

// Reasoning is the pair of tokens around a model's reasoning.
type Reasoning struct {
	Open, Close string
	Label       string // text that follows Open, and is no part of the reasoning
}

var reasonings = []Reasoning{
	{Open: "<think>", Close: "</think>"},
	{Open: "[THINK]", Close: "[/THINK]"},
	{Open: "<|channel>", Close: "<channel|>", Label: "thought\n"},
}

// ReasoningOf returns the first pair that a vocabulary has, or nil. Some templates never spell it.
func ReasoningOf(has func(token string) bool) *Reasoning {
	for _, r := range reasonings {
		if has(r.Open) && has(r.Close) {
			return &r
		}
	}
	return nil
}

// Calls is a family's form of tool calls.
type Calls struct {
	// Open is the token that starts calls. They last until the token Close, another Open, or the end.
	Open, Close string
	// Spelled, if not empty, is text that starts calls: anywhere, or with First only at the start of the answer.
	Spelled string
	First   bool
	// Inner has, for each token with a meaning within a call, what stands for it in the text to parse.
	Inner map[string]string

	// A forced call is Open unless First is set, BeforeName, the name, AfterName or else the token NameEnd,
	// and its arguments in JSON.
	BeforeName, AfterName, NameEnd string

	signs []string // a template that has one of these is of this family
	parse func(*parser) bool
}

// These are not UTF-8, so no text can pass for them.
const (
	quoteMark     = "\xff"
	argumentsMark = "\xfe"
	idMark        = "\xfd"
)

const (
	beforeName = `{"name": "`
	afterName  = `", "arguments": `
)

// families is in order, since a template may have the signs of a later one too.
var families = []Calls{
	{ // Qwen3.5 and Qwen3-Coder
		signs: []string{"<parameter="}, parse: (*parser).xmlCall,
		Open: "<tool_call>", Close: "</tool_call>", BeforeName: "\n" + beforeName, AfterName: afterName,
	},
	{ // Qwen2.5, Qwen3, Hermes, SmolLM3 and Granite 4
		signs: []string{"<tool_call>"},
		Open:  "<tool_call>", Close: "</tool_call>", BeforeName: "\n" + beforeName, AfterName: afterName,
	},
	{ // Gemma 4
		signs: []string{"<|tool_call>"}, parse: (*parser).gemmaCall,
		Open: "<|tool_call>", Close: "<tool_call|>", Inner: map[string]string{`<|"|>`: quoteMark},
		BeforeName: "call:", AfterName: " ",
	},
	{ // LFM2
		signs: []string{"<|tool_call_start|>", "<|tool_list_start|>", "List of tools: ["}, parse: (*parser).pythonCalls,
		Open: "<|tool_call_start|>", Close: "<|tool_call_end|>", BeforeName: "[" + beforeName, AfterName: afterName,
	},
	{ // Mistral since Small 3.2
		signs: []string{"[ARGS]"}, parse: (*parser).mistralCall,
		Open: "[TOOL_CALLS]", Inner: map[string]string{"[ARGS]": argumentsMark, "[CALL_ID]": idMark}, NameEnd: "[ARGS]",
	},
	{ // earlier Mistral
		signs: []string{"[TOOL_CALLS]"},
		Open:  "[TOOL_CALLS]", BeforeName: "[" + beforeName, AfterName: afterName,
	},
	{ // Phi-4-mini
		signs: []string{"<|/tool|>"},
		Open:  "<|tool_call|>", Close: "<|/tool_call|>", Spelled: "functools",
		BeforeName: "[" + beforeName, AfterName: afterName,
	},
	{ // Granite 3
		signs: []string{"<|tool_call|>"},
		Open:  "<|tool_call|>", BeforeName: "[" + beforeName, AfterName: afterName,
	},
	{ // Llama 3
		signs: []string{"ipython"}, parse: (*parser).pythonCalls,
		Open: "<|python_tag|>", Spelled: "{", First: true, BeforeName: beforeName, AfterName: `", "parameters": `,
	},
}

// CallsOf tells the form from a chat template, or returns nil. Has says which tokens the vocabulary has.
// Without the token Open, the model can only spell it.
func CallsOf(template string, has func(token string) bool) *Calls {
	for _, c := range families {
		if !slices.ContainsFunc(c.signs, func(sign string) bool { return strings.Contains(template, sign) }) {
			continue
		}
		if c.NameEnd != "" && !has(c.NameEnd) {
			return nil
		}
		if !has(c.Open) && !c.First {
			c.Spelled, c.BeforeName = c.Open, c.Open+c.BeforeName
		}
		return &c
	}
	return nil
}

// Text spells out what stands for inner tokens, for calls that turned out to be none.
func (c *Calls) Text(body string) string {
	for token, mark := range c.Inner {
		body = strings.ReplaceAll(body, mark, token)
	}
	return body
}
