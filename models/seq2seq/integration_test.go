//go:build integration

package seq2seq_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/seq2seq"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestFlanT5MatchesTransformers(t *testing.T) { comparePublished(t, "google/flan-t5-small") }
func TestSlowT5MatchesTransformers(t *testing.T) { comparePublished(t, "google-t5/t5-small") }

func comparePublished(t *testing.T, name string) {
	folder := t.TempDir()
	pythontest.Run(t, "../../tools/reference/seq2seq_cases.py", "text", folder, name)
	var cases map[string][]struct {
		Prompt, Text  string
		Beams         int
		Input, Output []int32
		Logits        []float32
	}
	must(0, textfile.ReadJSON(filepath.Join(folder, "text.json"), &cases))
	if len(cases[name]) == 0 {
		t.Fatal("there are no cases")
	}
	model := must(seq2seq.Load(t.Context(), name, seq2seq.Options{}))
	for _, c := range cases[name] {
		o := seq2seq.GenerateOptions{GenerateOptions: lm.GenerateOptions{MaxTokens: 64}, Beams: c.Beams}
		if got := must(collect(model.Generate(t.Context(), c.Input, o))); !slices.Equal(got, c.Output[1:]) {
			t.Errorf("with %d beams: got %v, want %v", c.Beams, got, c.Output[1:])
		}
		if got := strings.Join(must(collect(model.Complete(t.Context(), c.Prompt, o))), ""); got != c.Text {
			t.Errorf("with %d beams: got %q, want %q", c.Beams, got, c.Text)
		}
		last := must(model.Logits(t.Context(), c.Input, c.Output)).Index(lm.Seq, len(c.Output)-1)
		tenontest.Within(t, last, tenon.Wrap(c.Logits).Named(lm.Vocab), tenontest.Tolerance{Abs: 1e-4})
	}
}
