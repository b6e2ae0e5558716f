//go:build integration

package pjrt_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/gpt2"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tenontest"
	"github.com/tenon-ml/tenon/tokenizer"
)

func TestMiniLMGivesTheCPUsVectors(t *testing.T) {
	embed := func(d tenon.Device) tensor {
		model := must(bert.Load(t.Context(), miniLM, bert.Options{Compile: []tenon.Option{tenon.OnDevice(d)}}))
		return tenon.Wrap(slices.Concat(must(model.Embed(t.Context(), []string{"A tenon fits into its mortise.", "No glue."}))...))
	}
	tenontest.Close(t, embed(pjrttest.Plugin(t).Devices()[0]), embed(cpu))
}

func TestGPT2GivesTheCPUsTokens(t *testing.T) {
	plugin := pjrttest.Plugin(t)
	run := func(d tenon.Device) (ids []int32, scores tensor) {
		model := must(gpt2.Load(t.Context(), gpt2Name, lm.Options{Compile: []tenon.Option{tenon.OnDevice(d), tenon.Precision(tenon.F32)}}))
		ids = must(must(model.Tokenizer()).Encode("The oldest joint in woodwork is", tokenizer.EncodeOptions{})).IDs
		for id, err := range model.Generate(t.Context(), slices.Clone(ids), lm.GenerateOptions{MaxTokens: 8}) {
			ids = append(ids, must(id, err))
		}
		return ids, tenon.Wrap(must(model.LogProbabilities(t.Context(), ids)))
	}
	ids, scores := run(plugin.Devices()[0])
	wantIDs, wantScores := run(cpu)
	if !slices.Equal(ids, wantIDs) {
		t.Fatalf("got %v, want %v", ids, wantIDs)
	}
	tenontest.Within(t, scores, wantScores, tenontest.Tolerance{Abs: 1e-3})
}
