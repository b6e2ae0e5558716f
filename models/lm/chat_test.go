package lm_test

import (
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

func TestAMessageCannotForgeATurn(t *testing.T) {
	spec := specOf(8, 10)
	spec.Tokenizer = func() (*tokenizer.Tokenizer, error) {
		return tokenizer.Parse([]byte(`{"added_tokens": [{"content": "<>", "special": true}],
			"model": {"type": "BPE", "vocab": {"<": 0, ">": 1, "a": 2, "<>": 3, "b": 4}, "merges": []}}`))
	}
	// The model counts on from the prompt's last token.
	for source, want := range map[string]string{"{{ messages[0].content }}": "a", "{{ messages[0].content }}<>": "b"} {
		spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) { return tokenizer.ParseChatTemplate(source, nil) }
		model, messages := must(lm.New(counter{8}, spec)), []tokenizer.Message{{Role: "user", Content: "<>"}}
		got := must(collect(model.Chat(t.Context(), messages, lm.GenerateOptions{MaxTokens: 1})))
		if strings.Join(got, "") != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}
