package bert_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
)

func loadWith(t *testing.T, folder string, long bert.LongTexts) *bert.Model {
	return must(bert.Load(t.Context(), folder, bert.Options{LongTexts: long}))
}

func checkTooLong(t *testing.T, err error, want bert.TooLongError) {
	t.Helper()
	if got, ok := errors.AsType[*bert.TooLongError](err); !ok || *got != want {
		t.Errorf("got %v, want %+v", err, want)
	}
}

func TestALongTextIsAnErrorByDefault(t *testing.T) {
	c, folder := readCases("testdata"), modelFolder(t, "base")
	// Many published files hold a shorter limit of their own, which must not hide the text's length.
	edit(folder, "tokenizer.json",
		`{"truncation":{"direction":"Right","max_length":8,"strategy":"LongestFirst","stride":0}}`)
	model, last := must(bert.Load(t.Context(), folder, bert.Options{})), len(c.Texts)-1
	texts, want := []string{"a", c.Texts[last]}, bert.TooLongError{Index: 1, Tokens: c.Tokens[last], MaxTokens: 40}
	_, err := model.Embed(t.Context(), texts)
	checkTooLong(t, err, want)
	_, err = model.Tokenize(t.Context(), texts)
	checkTooLong(t, err, want)
	_, err = loadWith(t, folder, bert.Average).Tokenize(t.Context(), texts)
	checkTooLong(t, err, want)

	_, err = model.Embed(t.Context(), []string{strings.Repeat("fox ", 38), strings.Repeat("fox ", 39)})
	checkTooLong(t, err, bert.TooLongError{Index: 1, Tokens: 41, MaxTokens: 40})
}

func TestAveragedWindowsMatchSentenceTransformers(t *testing.T) {
	c := readCases("testdata")
	for name := range c.Vectors {
		t.Run(name, func(t *testing.T) {
			model := loadWith(t, modelFolder(t, name), bert.Average)
			checkClose(t, must(model.Embed(t.Context(), c.Texts)), c.Averaged[name], tolerance)
		})
	}
}

func TestAPromptThatFillsEveryWindow(t *testing.T) {
	folder := modelFolder(t, "dense-prompt")
	edit(folder, "sentence_bert_config.json", `{"max_seq_length":5}`) // [CLS] the fox , [SEP]
	_, err := loadWith(t, folder, bert.Average).Embed(t.Context(), []string{"a"})
	checkTooLong(t, err, bert.TooLongError{Tokens: 6, MaxTokens: 5})
}

func TestInvalidTextsAndOptions(t *testing.T) {
	_, err := load(t, "testdata/base").Embed(t.Context(), []string{"a", "caf\xe9"})
	if !errors.Is(err, tenon.ErrValue) || !strings.Contains(err.Error(), "text 1 is not valid UTF-8") {
		t.Errorf("got %v", err)
	}
	if _, err := bert.Load(t.Context(), "testdata/base", bert.Options{LongTexts: 3}); !errors.Is(err, tenon.ErrValue) {
		t.Errorf("got %v", err)
	}
}
