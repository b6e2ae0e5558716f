//go:build integration

package pjrt_test

import (
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/gpt2"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/pjrt"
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

// checkAgreement compares tiny models on XLA's CPU plugin, which pads their sizes, with the CPU, which does not.
func checkAgreement(t *testing.T, plugin *pjrt.Plugin, names ...string) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			want := exercise(t, name, tenon.Precision(tenon.F32))
			got := exercise(t, name, tenon.Precision(tenon.F32), tenon.OnDevice(plugin.Devices()[0]))
			if len(want) == 0 {
				t.Fatal("the model gave nothing")
			}
			tenontest.Within(t, tenon.Wrap(got), tenon.Wrap(want), tenontest.Tolerance{Abs: 1e-4, Rel: 1e-4})
		})
	}
}

// Packages bert and vision have samples of their own.
func TestSomeModelsAgreeWithTheCPU(t *testing.T) {
	checkAgreement(t, pjrttest.Quick(t), "llama/qwen3-moe-q8_0", "llama/qwen3.5-moe", "seq2seq/t5", "whisper/english")
}

func TestSlowEveryModelAgreesWithTheCPU(t *testing.T) {
	checkAgreement(t, pjrttest.Plugin(t), slices.Sorted(maps.Keys(tinyModels()))...)
}

func TestALongSequenceAgreesWithTheCPU(t *testing.T) {
	// It crosses from one width of the table of pages to the next.
	read := func(d tenon.Device) tensor {
		spec := lm.Spec{VocabSize: 32, ContextLength: 2000, Layers: 1, Groups: 1, HeadWidth: 32}
		return must(must(lm.New(attendOnly{}, spec, tenon.OnDevice(d))).Logits(t.Context(), someTokens(1200, 1)))
	}
	tenontest.Within(t, read(pjrttest.Quick(t).Devices()[0]), read(cpu), tenontest.Tolerance{Abs: 1e-4})
}

func TestSlowAQuantizedModelTakesItsOwnSize(t *testing.T) {
	const name, weights, cached = "HuggingFaceTB/SmolLM2-135M-Instruct", 134_515_008, 64
	plugin := pjrttest.Plugin(t)
	run := func(d tenon.Device) (*lm.Model, tensor) {
		model := must(llama.Load(t.Context(), name, lm.Options{
			Quantize: tenon.Q4_0, Cache: lm.CacheOptions{Tokens: cached},
			Compile: []tenon.Option{tenon.OnDevice(d), tenon.Precision(tenon.F32)},
		}))
		ids := must(must(model.Tokenizer()).Encode("The oldest joint in woodwork is", tokenizer.EncodeOptions{})).IDs
		logits := must(tenon.Data[float32](must(model.NewSequence().Append(t.Context(), ids...))))
		return model, tenon.Wrap(append(logits, must(model.LogProbabilities(t.Context(), ids))...))
	}
	before := heldBy(plugin)
	model, got := run(plugin.Devices()[0])
	// Its 30 layers each keep 3 keys and 3 values of 64 numbers, with a page of 32 tokens for padding.
	const cache, blocks = 30 * 6 * 64 * 4 * (cached + 32), weights * 18 / 32
	held := heldBy(plugin) - before - cache
	runtime.KeepAlive(model)
	t.Logf("the weights take %d bytes on the device, and %d as blocks", held, blocks)
	if held < blocks || held > blocks+blocks/100 {
		t.Fail()
	}
	_, want := run(cpu)
	tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 1e-3})
}
