package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// A chat is a conversation, and where it starts in its file.
type chat struct {
	line     int
	messages []tokenizer.Message
}

// A record is a chat as OpenAI or ShareGPT writes it.
type record struct {
	Messages, Conversations []message
	System                  string
	Tools                   []any
}

type message struct {
	Role, From     string
	Content, Value *content
	Reasoning      string `json:"reasoning_content"`
	Calls          []any  `json:"tool_calls"`
	Weight         *float64
}

// content is a text, or a list of parts that are all text.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	var texts []string
	for _, part := range parts {
		if part.Type != "text" {
			return fmt.Errorf("a part of a message is %q, not text", part.Type)
		}
		texts = append(texts, part.Text)
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}

var roles = map[string]string{
	"system": "system", "developer": "system", "user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant",
}

// readChats reads JSON values one after another, so a chat may also be spread over several lines.
func readChats(path string) (chats []chat, err error) {
	text, err := textfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	for line, read := 1, 0; ; {
		rest := strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n")
		if rest == "" {
			break
		}
		start := len(text) - len(rest)
		line, read = line+strings.Count(text[read:start], "\n"), start
		messages, err := readChat(decoder)
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", path, line, err)
		}
		chats = append(chats, chat{line, messages})
	}
	if len(chats) == 0 {
		return nil, fmt.Errorf("%s has no chats", path)
	}
	return chats, nil
}

func readChat(decoder *json.Decoder) (messages []tokenizer.Message, err error) {
	var value json.RawMessage
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	var r record
	if bytes.HasPrefix(value, []byte("[")) {
		err = textfile.UnmarshalJSON(value, &r.Messages)
	} else {
		err = textfile.UnmarshalJSON(value, &r)
	}
	switch {
	case err != nil:
		return nil, err
	case (len(r.Messages) == 0) == (len(r.Conversations) == 0):
		return nil, errors.New(`a chat needs either "messages" or "conversations"`)
	case len(r.Tools) > 0:
		return nil, errors.New(`this example does not read "tools"`)
	case r.System != "":
		messages = append(messages, tokenizer.Message{Role: "system", Content: r.System})
	}
	for i, m := range append(r.Messages, r.Conversations...) {
		role, text := cmp.Or(m.Role, m.From), cmp.Or(m.Content, m.Value)
		known := roles[strings.ToLower(strings.TrimSpace(role))]
		switch {
		case known == "":
			return nil, fmt.Errorf("message %d has the role %q, not system, user or assistant; each line must be one chat",
				i+1, role)
		case len(m.Calls) > 0 || m.Weight != nil && *m.Weight != 1:
			return nil, fmt.Errorf(`message %d: this example does not read "tool_calls" or "weight"`, i+1)
		case text == nil:
			return nil, fmt.Errorf("message %d has no content", i+1)
		}
		messages = append(messages, tokenizer.Message{Role: known, Content: string(*text), Reasoning: m.Reasoning})
	}
	return messages, nil
}

func encodeChats(model *lm.Model, chats []chat) (examples []lm.Example, err error) {
	for _, c := range chats {
		example, err := model.ChatExample(c.messages, tokenizer.ChatOptions{})
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", c.line, err)
		}
		examples = append(examples, example)
	}
	return examples, nil
}
