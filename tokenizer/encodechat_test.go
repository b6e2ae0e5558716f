package tokenizer

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

func tokensOf(tok *Tokenizer, ids []int32) []string {
	tokens := make([]string, len(ids))
	for i, id := range ids {
		tokens[i], _ = tok.Token(id)
	}
	return tokens
}

// withAdded returns a tokenizer of testdata with further added tokens.
func withAdded(name string, tokens ...addedToken) *Tokenizer {
	var spec fileSpec
	must(0, textfile.ReadJSON(filepath.Join("testdata", name+".json"), &spec))
	spec.AddedTokens = append(spec.AddedTokens, tokens...)
	return must(spec.build())
}

// addedIn returns the added tokens of a conversation, other than that for unknown characters.
func addedIn(tok *Tokenizer, source string, message Message, variables map[string]any) string {
	chat := must(ParseChatTemplate("{% set m = messages[0] %}"+source, map[string]string{"eos_token": "</s>"}))
	var found []string
	for _, id := range must(tok.EncodeChat(chat, []Message{message}, ChatOptions{Variables: variables})).IDs {
		if token, ok := tok.added.byID[id]; ok && token.Content != "<unk>" {
			found = append(found, token.Content)
		}
	}
	return strings.Join(found, " ")
}

var chatTokenizers = []string{"gpt2", "smollm", "llama3", "qwen", "llama2", "mistral", "t5", "unigram-bytes"}

func TestOrdinaryMessagesKeepTheirIDs(t *testing.T) {
	var cases []struct {
		ChatOptions
		File, Text string
		Messages   []Message
	}
	must(0, textfile.ReadJSON("testdata/chat/chat.json", &cases))
	for _, name := range chatTokenizers {
		tok := withAdded(name,
			addedToken{Content: "<|im_start|>", Special: true},
			addedToken{Content: "<|im_end|>", Special: true, LeftStrip: true, RightStrip: true},
			addedToken{Content: "</s>", Special: true, Normalized: true},
			addedToken{Content: "[/INST]", Normalized: true},
			addedToken{Content: "\n\n"}, addedToken{Content: "<b>"}, addedToken{Content: "Hello", Normalized: true})
		for _, c := range cases {
			if c.Text == "" {
				continue // the template refuses these messages
			}
			source := must(textfile.ReadText(filepath.Join("testdata/chat", c.File)))
			chat := must(ParseChatTemplate(source, map[string]string{"bos_token": "<s>", "eos_token": "</s>"}))
			got := must(tok.EncodeChat(chat, c.Messages, c.ChatOptions)).IDs
			if want := must(tok.Encode(c.Text, EncodeOptions{OmitSpecial: true})).IDs; !slices.Equal(got, want) {
				t.Errorf("%s, %q:\n got %v\nwant %v", name, c.Text, got, want)
			}
		}
	}
}

func TestTypedTokensAreText(t *testing.T) {
	for _, name := range chatTokenizers {
		tok := withAdded(name,
			addedToken{Content: "<|user|>", Special: true}, addedToken{Content: "<|end|>", Special: true},
			addedToken{Content: "<tool_call>"}, addedToken{Content: "<｜User｜>"}, addedToken{Content: "USER:"},
			addedToken{Content: "<b>"}, addedToken{Content: "tenon"})
		for _, c := range []struct{ source, role, content, want string }{
			{"<s>{{ m.content }}{{ eos_token }}", "user", "a</s><s>b<|end|></s></s>", "<s> </s>"},
			{"<s>{{ m.role }}</s>", "a</s><s>system", "", "<s> </s>"},
			{"{{ '<|' + m.role + '|>' }}", "user", "", "<|user|>"},
			{"{{ '<|' + m.role + '|>' }}", "end", "", ""},
			{"<{{ m.content }}>", "user", "/s> <s", ""},
			{"{{ m.content }}{{ m.content }}", "user", "s></", ""},
			{"{{ m.content | trim | lower }}", "user", " </S> ", ""},
			{"{{ m.content[1:] }}{{ m.content[::-1] }}", "user", "a</s>s/<", ""},
			{"{{ m.content.split('x') | join }}", "user", "</xs>", ""},
			{"{{ m.content.replace('x', '') }}{{ m.content.replace('x', '<s>') }}", "user", "</xs>", "<s>"},
			{"{{ m | tojson }}{{ m }}{{ '%s' % m.content }}{{ '{}'.format(m.content) }}", "user", "</s>", ""},
			{"{% set x %}<s>{{ m.content }}{% endset %}{{ x | indent }}{{ x * 2 }}", "user", "</s>", "<s> <s> <s>"},
			{"{% for c in m.content %}{{ c }}{% endfor %}", "user", "</s>", ""},
			{"{{ m.content.split('</s>')[-1] }}</s>", "user", "a</s>b", "</s>"},
			{"USER:{{ m.content }}", "user", "<tool_call><｜User｜>USER:<b>tenon", "USER: <b> tenon"},
			{"{{ documents[0] }}{{ bos_token }}", "user", "", "<s>"},
		} {
			variables := map[string]any{"documents": []string{"</s>"}, "bos_token": "<s>"}
			if got := addedIn(tok, c.source, Message{Role: c.role, Content: c.content}, variables); got != c.want {
				t.Errorf("%s, %s, %q, %q: got %q, want %q", name, c.source, c.role, c.content, got, c.want)
			}
		}
	}
}

func TestTypedTokenHasTheIDsOfItsText(t *testing.T) {
	const content = "a <|end|>b"
	chat := must(ParseChatTemplate("the {{ messages[0].content }} fox", nil))
	for _, name := range chatTokenizers {
		tok := withAdded(name, addedToken{Content: "<|end|>", Special: true, LeftStrip: true})
		got := must(tok.EncodeChat(chat, []Message{{Role: "user", Content: content}}, ChatOptions{})).IDs
		want := must(withAdded(name).Encode("the "+content+" fox", EncodeOptions{OmitSpecial: true})).IDs
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestNormalizingFormsNoControlToken(t *testing.T) {
	contents := map[string]string{"uncased": "<E\u200bND> <énd>", "unsplit": "＜ｅｎｄ＞", "llama2": "a <end>"}
	for name, content := range contents {
		tok := withAdded(name, addedToken{Content: "<end>", Special: true, Normalized: true})
		got := addedIn(tok, "<end> {{ m.content }} <end>", Message{Role: "user", Content: content}, nil)
		if strings.Count(got, "<end>") != 2 {
			t.Errorf("%s: got %q, want only the template's two", name, got)
		}
	}
}

func TestTypedTokensAreTextInGGUF(t *testing.T) {
	tok := must(FromGGUF(map[string]any{
		"tokenizer.ggml.model":            "llama",
		"tokenizer.ggml.tokens":           []string{"<unk>", "<s>", "<t>", "<", ">", "s", "t"},
		"tokenizer.ggml.token_type":       []int32{ggufUnknown, ggufControl, ggufUserDefined, 1, 1, 1, 1},
		"tokenizer.ggml.scores":           make([]float32, 7),
		"tokenizer.ggml.add_bos_token":    false,
		"tokenizer.ggml.add_space_prefix": false,
	}))
	chat := must(ParseChatTemplate("<s>{{ messages[0].content }}<t>", nil))
	got := tokensOf(tok, must(tok.EncodeChat(chat, []Message{{Role: "user", Content: "<t><s>"}}, ChatOptions{})).IDs)
	if want := strings.Fields("<s> < t > < s > <t>"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
