package lm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tokenizer"
)

// longestClosing is how many tokens a template may write after a message, up to the one that ends its turn.
const longestClosing = 3

// ChatExample lays out a conversation by the model's template. Its targets are what the model would generate:
// each of the assistant's turns, from after its opening to the stop token that ends it.
func (m *Model) ChatExample(messages []tokenizer.Message, opts tokenizer.ChatOptions) (Example, error) {
	template, err := m.ChatTemplate()
	if err != nil {
		return Example{}, err
	}
	t, err := m.Tokenizer()
	if err != nil {
		return Example{}, err
	}
	encode := func(messages []tokenizer.Message, opens bool) ([]int32, error) {
		opts.AddGenerationPrompt = opens
		encoding, err := t.EncodeChat(template, messages, opts)
		return encoding.IDs, err
	}
	ids, err := encode(messages, false)
	if err != nil {
		return Example{}, err
	}
	if err := m.checkTokens(0, ids); err != nil {
		return Example{}, err
	}
	e := Example{ids, make([]bool, len(ids))}
	for i, message := range messages {
		if message.Role != "assistant" {
			continue
		}
		start, end, err := m.findTurn(ids, messages, i, encode)
		if err != nil {
			return Example{}, err
		}
		for at := start; at < end; at++ {
			e.Targets[at] = true
		}
	}
	if !slices.Contains(e.Targets, true) {
		return Example{}, fmt.Errorf("the conversation has no turn of the assistant: %w", tenon.ErrValue)
	}
	return e, nil
}

// findTurn returns the range of a message among the ids of its conversation. Templates may write a turn otherwise
// once others follow it, so it looks at what changes when the message does.
func (m *Model) findTurn(
	ids []int32, messages []tokenizer.Message, i int, encode func([]tokenizer.Message, bool) ([]int32, error),
) (start, end int, err error) {
	changed := slices.Clone(messages)
	changed[i] = tokenizer.Message{Role: "assistant", Content: unlike(messages[i].Content), Name: messages[i].Name}
	other, err := encode(changed, false)
	if err != nil { // as when a tool's message must follow its call
		changed[i].ToolCalls = slices.Repeat([]tokenizer.ToolCall{{Name: "_", Arguments: "{}"}}, len(messages[i].ToolCalls))
		for j, call := range messages[i].ToolCalls {
			changed[i].ToolCalls[j].ID = call.ID
		}
		other, err = encode(changed, false)
	}
	if err != nil {
		return 0, 0, err
	}
	start = sharedStart(ids, other)
	end = len(ids) - sharedEnd(ids[start:], other[start:])

	// The model also writes whatever lies between the prompt for this turn and the message.
	before, beforeErr := encode(messages[:i], false)
	prompt, promptErr := encode(messages[:i], true)
	if opened := sharedStart(ids, prompt); beforeErr == nil && promptErr == nil && opened >= len(before) {
		start = min(start, opened)
	}
	// A call's result may name it, so that the change goes on past the turn.
	for at := start; at < min(end+longestClosing, len(ids)); at++ {
		if slices.Contains(m.spec.StopTokens, ids[at]) {
			return start, at + 1, nil
		}
	}
	return start, end, nil
}

// unlike returns a text that neither starts nor ends as content does.
func unlike(content string) string {
	content = strings.TrimSpace(content)
	for _, digit := range []string{"0", "1"} {
		if !strings.HasPrefix(content, digit) && !strings.HasSuffix(content, digit) {
			return digit
		}
	}
	return "2"
}

func sharedStart(a, b []int32) (count int) {
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return count
}

func sharedEnd(a, b []int32) (count int) {
	for count < min(len(a), len(b)) && a[len(a)-1-count] == b[len(b)-1-count] {
		count++
	}
	return count
}
