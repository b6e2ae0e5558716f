//go:build integration

package lm_test

import (
	"math"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// smolLM returns the model with a cache of some type, and the tokens of a long text.
func smolLM(tb testing.TB, cache lm.CacheOptions, opts ...tenon.Option) (*lm.Model, []int32) {
	model := must(llama.Load(tb.Context(), "HuggingFaceTB/SmolLM2-135M-Instruct", lm.Options{Cache: cache, Compile: opts}))
	text := string(must(os.ReadFile("../../docs/sizes.md"))) + string(must(os.ReadFile("../../CONTRIBUTING.md")))
	return model, must(must(model.Tokenizer()).Encode(text, tokenizer.EncodeOptions{})).IDs
}

func TestSlowNarrowCachesKeepThePerplexity(t *testing.T) {
	perplexity := func(dt tenon.DType) float64 {
		model, ids := smolLM(t, lm.CacheOptions{DType: dt})
		scores, sum := must(model.LogProbabilities(t.Context(), ids[:512])), 0.0
		for _, score := range scores {
			sum += float64(score)
		}
		return math.Exp(-sum / float64(len(scores)))
	}
	exact := perplexity(tenon.F32)
	for dt, most := range map[tenon.DType]float64{tenon.F16: 0.002, tenon.F8E4M3FN: 0.05} {
		moved := perplexity(dt)/exact - 1
		t.Logf("%v moves a perplexity of %.3f by %.4f%%", dt, exact, 100*moved)
		if !(math.Abs(moved) < most) {
			t.Errorf("that is more than %v%%", 100*most)
		}
	}
}

func TestSlowTokensAreTheSameAloneInABatchAndAfterAPrefix(t *testing.T) {
	model, ids := smolLM(t, lm.CacheOptions{}, tenon.Precision(tenon.F32))
	generate := func(user int) []int32 {
		return must(collect(model.Generate(t.Context(), ids[100*user:][:40+user], lm.GenerateOptions{MaxTokens: 12})))
	}
	var together [3][]int32
	var group sync.WaitGroup
	for user := range together {
		group.Go(func() { together[user] = generate(user) })
	}
	group.Wait()
	for user, want := range together {
		if got := generate(user); !slices.Equal(got, want) {
			t.Errorf("after a prefix got %v, and in a batch %v", got, want)
		}
	}
	model, _ = smolLM(t, lm.CacheOptions{NoReuse: true}, tenon.Precision(tenon.F32))
	for user, want := range together {
		if got := generate(user); !slices.Equal(got, want) {
			t.Errorf("alone got %v, and in a batch %v", got, want)
		}
	}
}

// BenchmarkTurns times the first token after 1,000, and after 30 more in a new sequence.
func BenchmarkTurns(b *testing.B) {
	model, ids := smolLM(b, lm.CacheOptions{})
	var turns [2]float64
	for round := 0; round == 0 || b.Loop(); round++ { // the first compiles
		ids[0] = int32(round)
		for i, length := range []int{1000, 1030} {
			var stats lm.Stats
			must(collect(model.Generate(b.Context(), ids[:length], lm.GenerateOptions{MaxTokens: 1, Stats: &stats})))
			turns[i] = stats.PromptTime.Seconds()
		}
	}
	b.ReportMetric(turns[0], "s/first")
	b.ReportMetric(turns[1], "s/second")
}
