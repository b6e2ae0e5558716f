package llama_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

func TestTheTokenizerAndTemplateAreThoseAtLoading(t *testing.T) {
	folder := modeltest.Read(t, "testdata")["llama2"].Folder(t, tenon.F32, "{}")
	write := func(vocabulary, template string) {
		spec := `{"model": {"type": "BPE", "merges": [], "vocab": ` + vocabulary + `}}`
		err := errors.Join(
			os.WriteFile(filepath.Join(folder, "tokenizer.json"), []byte(spec), 0o600),
			os.WriteFile(filepath.Join(folder, "chat_template.jinja"), []byte(template), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	write(`{"a": 0, "b": 1}`, "ab")
	model := load(t, folder, lm.Options{})
	write(`{"a": 1, "b": 0}`, "aaa")

	tok, tokErr := model.Tokenizer()
	chat, chatErr := model.ChatTemplate()
	if err := errors.Join(tokErr, chatErr); err != nil {
		t.Fatal(err)
	}
	got, err := tok.EncodeChat(chat, []tokenizer.Message{{Role: "user"}}, tokenizer.ChatOptions{})
	if err != nil || !slices.Equal(got.IDs, []int32{0, 1}) {
		t.Errorf("got %v, %v", got, err)
	}
}
