package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
)

// chattingModel is an alphabetModel whose template joins all the messages, and that has some more files.
func chattingModel(t *testing.T, files map[string]string) string {
	folder := alphabetModel(t)
	const template = "{% for m in messages %}{{ m.content }}{% endfor %}"
	must(0, os.WriteFile(filepath.Join(folder, "chat_template.jinja"), []byte(template), 0o600))
	for name, text := range files {
		must(0, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}

func TestChat(t *testing.T) {
	model := chattingModel(t, nil)
	for _, test := range []struct {
		stdin, flags   string
		status         int
		stdout, stderr string
	}{
		{"\ufeffa\r\n\r\nc", "--max-tokens 2", 0, "bc\nda\n", "--max-tokens"},
		{"a\na\na\n", "--max-tokens 2", 0, "bc\nbc\nbc\n", "oldest 2 messages are forgotten"},
		{"a\n", "--system aaaaa", 0, "bcd\n", "context length of 8"},
		{"a\n", "--stop da", 0, "bc\n", ""},
		{"a\naaaaaaaaa\n", "--stop c", exitFailure, "b\n", "line 2: the message makes 9 tokens"},
		{"a\n", "--pattern dcb --max-tokens 2", exitFailure, "dc\n", "not complete"},
		{"a\xff\n", "", exitFailure, "", "line 1"},
		{"", "--min-p 2", exitUsage, "", "min-p"},
	} {
		status, stdout, stderr := execute(t, test.stdin, append([]string{"chat", model}, strings.Fields(test.flags)...)...)
		if status != test.status || stdout != test.stdout || !strings.Contains(stderr, test.stderr) {
			t.Errorf("%q %s: got status %d, %q and %q", test.stdin, test.flags, status, stdout, stderr)
		}
	}
}

func TestOnlyChatTakesTheModelsDefaults(t *testing.T) {
	model := chattingModel(t, map[string]string{"generation_config.json": `{"do_sample": true, "temperature": 99}`})
	for args, want := range map[string]bool{"chat": false, "chat --temperature 0": true, "generate a": true} {
		words := strings.Fields(args + " --seed 1")
		_, stdout, _ := execute(t, "a", append([]string{words[0], model}, words[1:]...)...)
		if got := strings.TrimSpace(stdout); len(got) != 8 || (got == "bcdabcda") != want {
			t.Errorf("%s: got %q", args, stdout)
		}
	}
}

// An interrupter presses Ctrl-C after the first text.
type interrupter struct {
	strings.Builder
	interrupts chan os.Signal
}

func (w *interrupter) adjust(generated []int32, _ []float32) error {
	if len(generated) == 1 && w.String() == "b" {
		w.interrupts <- os.Interrupt
		return context.Canceled
	}
	return nil
}

func TestCtrlCStopsOnlyTheAnswer(t *testing.T) {
	w, notes := &interrupter{interrupts: make(chan os.Signal)}, new(strings.Builder)
	model := must(llama.Load(t.Context(), chattingModel(t, nil), lm.Options{}))
	c := conversation{model: model, out: w, notes: notes, interrupts: w.interrupts}
	c.options.GenerateOptions = lm.GenerateOptions{Stop: []string{"d"}, AdjustLogits: w.adjust, Stats: new(lm.Stats)}
	must(0, c.run(t.Context(), strings.NewReader("a\n/clear\nb\n/exit\na\n")))
	if w.String() != "b\nc\n" || len(c.history) != 2 {
		t.Errorf("got %q, %q and %v", w, notes, c.history)
	}
}

func TestGenerateWithOptions(t *testing.T) {
	model := alphabetModel(t)
	for args, want := range map[string]string{
		"--stop da":                             "bc",
		"--pattern (ca){2}":                     "caca",
		"--max-tokens 1 --logit-bias 3=9":       "d",
		"--max-tokens 1 --logprobs 0":           `{"id":1,"text":"b","logprob":-0.34`,
		"--max-tokens 5 --frequency-penalty -9": "bbbbb",
	} {
		status, got, stderr := execute(t, "", append([]string{"generate", model, "a"}, strings.Fields(args)...)...)
		if status != 0 || got != want && (want[0] != '{' || !strings.HasPrefix(got, want)) {
			t.Errorf("%s: got %q and %q, want %q", args, got, stderr, want)
		}
	}
}
