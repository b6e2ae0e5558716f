package server

import (
	"encoding/json"
	"strings"

	"github.com/tenon-ml/tenon/tokenizer"
)

const mostParts = 1024

// readMessage also takes the fields that clients copy from an answer into the next request.
func (r *chatRequest) readMessage(name string, value json.RawMessage) error {
	var m tokenizer.Message
	var parts []string
	err := fields{
		"role":              oneOf(&m.Role, "system", "developer", "user", "assistant", "tool"),
		"content":           contentInto(&parts),
		"name":              &m.Name,
		"reasoning_content": &m.Reasoning,
		"reasoning":         &m.Reasoning,
		"tool_calls":        each(mostTools, callInto(&m.ToolCalls)),
		"tool_call_id":      &m.ToolCallID,
		"refusal":           only(`""`),

		"annotations": ignored, "parsed": ignored, "cache_control": ignored,
	}.read(name, value)
	switch {
	case err != nil:
		return err
	case m.Role == "":
		return badField(name+".role", "is missing")
	case parts == nil && m.Role != "assistant":
		return badField(name+".content", "is missing")
	case len(m.ToolCalls) > 0 && m.Role != "assistant":
		return badField(name+".tool_calls", "is only for the assistant's messages")
	case m.Role == "developer":
		m.Role = "system" // many templates drop a role that they do not know
	}
	m.Content = strings.Join(parts, "\n")
	r.messages = append(r.messages, m)
	return nil
}

// contentInto reads a string, or an array of parts that are all text.
func contentInto(parts *[]string) reader {
	return func(name string, value json.RawMessage) error {
		if isString(value) {
			return stringOrStrings(1, parts)(name, value)
		}
		return each(mostParts, func(name string, value json.RawMessage) error {
			var text *string
			part := fields{"type": only(`"text"`), "text": &text, "cache_control": ignored}
			if err := part.read(name, value); err != nil {
				return err
			}
			if text == nil {
				return badField(name+".text", "is missing")
			}
			*parts = append(*parts, *text)
			return nil
		})(name, value)
	}
}

func callInto(calls *[]tokenizer.ToolCall) reader {
	return func(name string, value json.RawMessage) error {
		var call tokenizer.ToolCall
		err := fields{
			"id":       &call.ID,
			"type":     only(`"function"`),
			"function": fields{"name": &call.Name, "arguments": &call.Arguments, "parsed_arguments": ignored},
			"index":    ignored,
		}.read(name, value)
		if err == nil && call.Name == "" {
			return badField(name+".function.name", "is missing")
		}
		*calls = append(*calls, call)
		return err
	}
}
