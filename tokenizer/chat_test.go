package tokenizer

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

func TestChatMatchesTransformers(t *testing.T) { checkChats(t, "testdata/chat") }

// checkChats reads what tools/reference/chat_cases.py wrote.
func checkChats(t *testing.T, folder string) {
	var cases []struct {
		ChatOptions
		File, Text, Error string
		Messages          []Message
		IDs               []int32
	}
	must(0, textfile.ReadJSON(filepath.Join(folder, "chat.json"), &cases))
	if len(cases) == 0 {
		t.Fatal("no cases in", folder)
	}
	for _, c := range cases {
		var chat *ChatTemplate
		if filepath.IsAbs(c.File) {
			chat = must(LoadChatTemplate(filepath.Dir(c.File)))
			tok := must(Load(filepath.Join(filepath.Dir(c.File), "tokenizer.json")))
			if got := must(tok.EncodeChat(chat, c.Messages, c.ChatOptions)).IDs; !slices.Equal(got, c.IDs) {
				t.Errorf("%s, %q:\n got %v\nwant %v", c.File, c.Text, got, c.IDs)
			}
		} else {
			source := must(textfile.ReadText(filepath.Join("testdata/chat", c.File)))
			chat = must(ParseChatTemplate(source, map[string]string{"bos_token": "<s>", "eos_token": "</s>"}))
		}
		got, err := chat.Render(c.Messages, c.ChatOptions)
		if got != c.Text || (err != nil) != (c.Error != "") || err != nil && !strings.Contains(err.Error(), c.Error) {
			t.Errorf("%s:\n got %q, %v\nwant %q, %s", c.File, got, err, c.Text, c.Error)
		}
	}
}

var greeting = []Message{{Role: "user", Content: "hi"}}

func TestTemplateLanguageMatchesTransformers(t *testing.T) {
	var cases []struct{ Source, Text string }
	must(0, textfile.ReadJSON("testdata/chat/language.json", &cases))
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range cases {
		var got string
		chat, err := ParseChatTemplate(c.Source, nil)
		if err == nil {
			got, err = chat.Render(greeting, ChatOptions{})
		}
		if err != nil || got != c.Text {
			t.Errorf("%s:\n got %q, %v\nwant %q", c.Source, got, err, c.Text)
		}
	}
}

func TestLoadChatTemplate(t *testing.T) {
	const tokens = `{"bos_token":{"content":"<s>"},"eos_token":"</s>","pad_token":null,"add_bos_token":true,`
	for _, c := range []struct{ config, file, want string }{
		{tokens + `"chat_template":"{{bos_token}}{{pad_token}}{{eos_token}}"}`, "", "<s></s>"},
		{tokens + `"chat_template":[{"name":"a","template":"a"},{"name":"default","template":"b"}]}`, "", "b"},
		{tokens + `"chat_template":"a"}`, "\ufeff{% if true %}\r\n{{ eos_token }}\r\n{% endif %}\r\n", "</s>\n"},
		{"", "\xff\xfeo\x00k\x00", "ok"},
	} {
		folder := t.TempDir()
		for name, text := range map[string]string{"tokenizer_config.json": c.config, "chat_template.jinja": c.file} {
			if text != "" {
				must(0, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
			}
		}
		if got := must(must(LoadChatTemplate(folder)).Render(greeting, ChatOptions{})); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if _, err := LoadChatTemplate(t.TempDir()); !errors.Is(err, ErrNoChatTemplate) {
		t.Errorf("an empty folder: got %v", err)
	}
}

func TestRefusedChatTemplates(t *testing.T) {
	const loop = "{% for c in 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa' %}"
	for source, want := range map[string]string{
		"":                           "empty",
		"a {{ 'b }}":                 "not closed",
		"{% if true %}":              "unclosed if",
		"{{ 1 | absent }}":           "absent",
		"{{ range(9999999999999) }}": "steps",
		"{{ 'x' * 99999999999 }}":    "memory",
		"{{ range(1, 2, 0) }}":       "range takes",

		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":           "nest more than",
		strings.Repeat(loop, 8) + strings.Repeat("{% endfor %}", 8): "steps",
		strings.Repeat("a", maxTemplateLen+1):                       "the limit is",
	} {
		chat, err := ParseChatTemplate(source, nil)
		if err == nil {
			_, err = chat.Render(greeting, ChatOptions{})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", source, err, want)
		}
	}
}
