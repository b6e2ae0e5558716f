package gguf

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/tokenizer"
)

func metadataOf(path string) map[string]any {
	f := must(Open(path))
	defer f.Close()
	return f.Metadata()
}

func TestTokenizersMatchPython(t *testing.T) { checkTokenizers(t, "testdata") }

func checkTokenizers(t *testing.T, folder string) {
	for _, name := range []string{"gpt2", "smollm", "llama2", "llama3", "qwen"} {
		var cases []struct {
			Text, Plain string
			IDs         []int32
		}
		must(0, textfile.ReadJSON(filepath.Join(folder, name+".cases.json"), &cases))
		if len(cases) == 0 {
			t.Errorf("%s has no cases", name)
		}
		tok := must(tokenizer.FromGGUF(metadataOf(filepath.Join(folder, name+".gguf"))))
		for _, c := range cases {
			ids, plain := must(tok.Encode(c.Text, tokenizer.EncodeOptions{})).IDs, must(tok.Decode(c.IDs, tokenizer.DecodeOptions{SkipSpecial: true}))
			if !slices.Equal(ids, c.IDs) || plain != c.Plain {
				t.Errorf("%s: %+q:\n got %v %+q\nwant %v %+q", name, c.Text, ids, plain, c.IDs, c.Plain)
				break
			}
		}
	}
}

func TestRefusedTokenizers(t *testing.T) {
	for _, c := range []struct {
		file, key string
		value     any // nil deletes the key
		want      string
	}{
		{"qwen", "pre", "falcon", `tokenizer.ggml.pre "falcon" is not supported`},
		{"qwen", "model", "rwkv", `tokenizer.ggml.model "rwkv" is not supported`},
		{"qwen", "pre", nil, "no tokenizer.ggml.pre"},
		{"qwen", "model", nil, "has no tokenizer"},
		{"qwen", "merges", nil, "no tokenizer.ggml.merges"},
		{"qwen", "tokens", "a", "is a string, want []string"},
		{"qwen", "token_type", []int32{1}, "1 values for"},
		{"llama2", "scores", nil, "scores has 0 values"},
		{"llama2", "bos_token_id", uint32(500), "500 is not among the 500 tokens"},
		{"llama3", "bos_token_id", nil, "no tokenizer.ggml.bos_token_id"},
	} {
		metadata := metadataOf("testdata/" + c.file + ".gguf")
		if metadata["tokenizer.ggml."+c.key] = c.value; c.value == nil {
			delete(metadata, "tokenizer.ggml."+c.key)
		}
		_, err := tokenizer.FromGGUF(metadata)
		unsupported := strings.HasSuffix(c.want, "supported")
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, errors.ErrUnsupported) != unsupported {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := tokenizer.ChatTemplateFromGGUF(metadataOf("testdata/tensors.gguf")); !errors.Is(err, tokenizer.ErrNoChatTemplate) {
		t.Errorf("a file with no chat template: got %v", err)
	}
}
