//go:build integration

package lm_test

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models/gpt2"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tenontest"
)

const script = "../../tools/reference/lm_cases.py"

func TestGreedyTokensMatchTransformers(t *testing.T) {
	const gpt2Name, smolName = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
	folder := t.TempDir()
	pythontest.Run(t, script, "greedy", folder, gpt2Name, smolName)
	var cases map[string]struct {
		Prompt, Text string
		IDs, Tokens  []int32
	}
	must(0, textfile.ReadJSON(filepath.Join(folder, "greedy.json"), &cases))
	for name, load := range map[string]func(context.Context, string, lm.Options) (*lm.Model, error){gpt2Name: gpt2.Load, smolName: llama.Load} {
		c, o := cases[name], lm.GenerateOptions{MaxTokens: 64, StopTokens: []int32{}}
		model := must(load(t.Context(), name, lm.Options{Compile: []tenon.Option{tenon.Precision(tenon.F32)}}))
		if got := must(collect(model.Generate(t.Context(), c.IDs, o))); len(got) != 64 || !slices.Equal(got, c.Tokens) {
			t.Errorf("%s: got %v, want %v", name, got, c.Tokens)
		}
		if got := strings.Join(must(collect(model.Complete(t.Context(), c.Prompt, o))), ""); got != c.Text {
			t.Errorf("%s: got %q, want %q", name, got, c.Text)
		}
	}
}

func TestStoredCasesAreCurrent(t *testing.T) {
	folder := t.TempDir()
	pythontest.Run(t, script, "cases", folder)
	for _, kind := range []string{"llama", "gpt2"} {
		stored := modeltest.Read(t, filepath.Join("..", kind, "testdata"))
		for name, fresh := range modeltest.Read(t, filepath.Join(folder, kind, "testdata")) {
			got, want := slices.Concat(stored[name].Logits...), slices.Concat(fresh.Logits...)
			tenontest.Within(t, tenon.Wrap(got), tenon.Wrap(want), tenontest.Tolerance{Abs: 5e-5})
		}
	}
}
