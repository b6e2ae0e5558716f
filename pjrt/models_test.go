//go:build integration

package pjrt_test

import (
	"slices"
	"strings"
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

func TestModelsOnADeviceMeetFewShapes(t *testing.T) {
	ctx, options := t.Context(), []tenon.Option{tenon.OnDevice(pjrttest.Quick(t).Devices()[0])}
	encoder := must(bert.Load(ctx, "../models/bert/testdata/base", bert.Options{Compile: options}))
	for words, want := range map[int]int{0: 16, 14: 16, 15: 32, 31: 40} {
		if got := must(encoder.Tokenize(ctx, []string{strings.Repeat("fox ", words)})).IDs.Size(bert.Seq); got != want {
			t.Errorf("%d words gave a length of %d, want %d", words, got, want)
		}
	}

	var lengths []int
	spec := lm.Spec{VocabSize: 1, ContextLength: 64, Layers: 1, Groups: 1, HeadWidth: 1}
	model := must(lm.New(lengthRecorder{&lengths}, spec, options...))
	for length := 3; length <= 16; length++ {
		must(model.NewSequence().Append(ctx, make([]int32, length)...))
	}
	if !slices.Equal(lengths, []int{16}) {
		t.Errorf("the step was traced for the lengths %v", lengths)
	}
}

// lengthRecorder is a network that notes the number of tokens in each trace.
type lengthRecorder struct{ lengths *[]int }

func (r lengthRecorder) States(s *lm.Step) tensor {
	*r.lengths = append(*r.lengths, s.IDs.Size(lm.Seq))
	return s.IDs.Cast(tenon.F32)
}

func (lengthRecorder) Logits(states tensor) tensor { return states.Expand(lm.Vocab.Of(1)) }
