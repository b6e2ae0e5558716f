package tokenizer

import (
	"regexp"
	"slices"
	"testing"
)

func TestToolsAndTheirCallsAreText(t *testing.T) {
	const end, object = "<|end|>", `{"<|end|>": ["\u003c|end|>"]}`
	tok := withAdded("qwen", addedToken{Content: end, Special: true})
	id, _ := tok.ID(end)
	messages := []Message{{
		Role: "assistant", Reasoning: end, Name: end, ToolCallID: end, ToolCalls: []ToolCall{{end, end, object}},
	}}
	opts := ChatOptions{Tools: []Tool{{end, end, []byte(object)}}}
	for _, source := range []string{
		"{{ tools | tojson }}{{ messages | tojson }}<|end|>",
		"{{ tools }}{{ messages }}<|end|>",
		"{% for message in messages %}{{ message['tools'] }}{% endfor %}<|end|>",
	} {
		ids := must(tok.EncodeChat(must(ParseChatTemplate(source, nil)), messages, opts)).IDs
		if slices.Index(ids, id) != len(ids)-1 || len(ids) < 10 {
			t.Errorf("%s: got %q", source, tokensOf(tok, ids))
		}
	}
}

func TestPhiFindsToolsInTheSystemMessage(t *testing.T) {
	chat := must(ParseChatTemplate("{% for message in messages %}{{ message.role }}{{ message['tools'] }};{% endfor %}", nil))
	got := must(chat.Render(greeting, ChatOptions{Tools: []Tool{{Name: "f"}}}))
	if want := `system[{"name": "f"}];user;`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMistralGetsIDsOfNineCharacters(t *testing.T) {
	chat := must(ParseChatTemplate("[TOOL_CALLS]{{ messages[0].tool_calls[0].id }} {{ messages[1].tool_call_id }}", nil))
	got := must(chat.Render([]Message{{ToolCalls: []ToolCall{{ID: "call_1"}}}, {ToolCallID: "call_1"}}, ChatOptions{}))
	if ids := regexp.MustCompile(`]([a-z0-9]{9}) (.*)`).FindStringSubmatch(got); ids == nil || ids[1] != ids[2] {
		t.Errorf("got %s", got)
	}
}
