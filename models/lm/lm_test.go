package lm_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func collect[T any](all iter.Seq2[T, error]) (values []T, err error) {
	for v, err := range all {
		if err != nil {
			return values, err
		}
		values = append(values, v)
	}
	return values, nil
}

func specOf(vocabSize, contextLength int) lm.Spec {
	return lm.Spec{VocabSize: vocabSize, ContextLength: contextLength, Layers: 1, Groups: 1, HeadWidth: 1}
}

func TestWhereGenerationEnds(t *testing.T) {
	spec := specOf(10, 6)
	spec.StopTokens = []int32{5}
	model := must(lm.New(counter{10}, spec))
	for _, test := range []struct {
		o    lm.GenerateOptions
		want []int32
		full bool
	}{
		{lm.GenerateOptions{}, []int32{2, 3, 4}, false},
		{lm.GenerateOptions{MaxTokens: 2}, []int32{2, 3}, false},
		{lm.GenerateOptions{StopTokens: []int32{9, 2}}, nil, false},
		{lm.GenerateOptions{StopTokens: []int32{}}, []int32{2, 3, 4, 5, 6}, true},
	} {
		test.o.Stats = new(lm.Stats)
		got := must(collect(model.Generate(t.Context(), []int32{0, 1}, test.o)))
		if !slices.Equal(got, test.want) || test.o.Stats.ContextFull != test.full || test.o.Stats.PromptTokens != 2 {
			t.Errorf("%+v: got %v and %+v, want %v", test.o, got, test.o.Stats, test.want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range model.Generate(ctx, []int32{0}, lm.GenerateOptions{}) {
		cancel()
		errs = append(errs, err)
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], context.Canceled) {
		t.Errorf("cancelling after one token gave %v", errs)
	}
}

func TestGenerateRefusesBadInput(t *testing.T) {
	model := must(lm.New(counter{10}, specOf(10, 6)))
	for _, test := range []struct {
		prompt []int32
		o      lm.GenerateOptions
		kind   error
		want   string
	}{
		{make([]int32, 7), lm.GenerateOptions{}, lm.ErrContextLength, "7 tokens are past the context length of 6"},
		{nil, lm.GenerateOptions{}, tenon.ErrValue, "no tokens"},
		{[]int32{1, 10}, lm.GenerateOptions{}, tenon.ErrIndex, "token 10 is not in a vocabulary of 10"},
		{[]int32{-1, 3}, lm.GenerateOptions{}, tenon.ErrIndex, "token -1 "},
		{[]int32{1}, lm.GenerateOptions{Temperature: math.NaN()}, tenon.ErrValue, "temperature"},
		{[]int32{1}, lm.GenerateOptions{TopP: 1.5}, tenon.ErrValue, "top-p"},
		{[]int32{1}, lm.GenerateOptions{TopK: -1}, tenon.ErrValue, "top-k"},
		{[]int32{1}, lm.GenerateOptions{MaxTokens: -1}, tenon.ErrValue, "most tokens"},
	} {
		_, err := collect(model.Generate(t.Context(), test.prompt, test.o))
		if !errors.Is(err, test.kind) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

// dice gives its tokens the same probabilities at every position.
type dice []float32

func (dice) States(s *lm.Step) tenon.Tensor { return s.IDs }

func (d dice) Logits(states tenon.Tensor) tenon.Tensor {
	return tenon.FromSlice(d).Named(lm.Vocab).Log().Expand(lm.Seq.Of(states.Size(lm.Seq)))
}

func TestSamplingFollowsTheDistribution(t *testing.T) {
	const draws = 3000
	model := must(lm.New(dice{0.15, 0.5, 0, 0.02, 0.33}, specOf(5, draws)))
	for _, test := range []struct {
		o       lm.GenerateOptions
		weights []float64
	}{
		{lm.GenerateOptions{Temperature: 1}, []float64{15, 50, 0, 2, 33}},
		{lm.GenerateOptions{Temperature: 0.5}, []float64{15 * 15, 50 * 50, 0, 2 * 2, 33 * 33}},
		{lm.GenerateOptions{Temperature: 1e-300, TopK: 3}, []float64{0, 1, 0, 0, 0}},
		{lm.GenerateOptions{Temperature: 1, TopK: 4}, []float64{15, 50, 0, 2, 33}},
		{lm.GenerateOptions{Temperature: 1, TopK: 2}, []float64{0, 50, 0, 0, 33}},
		{lm.GenerateOptions{Temperature: 1, TopP: 0.9}, []float64{15, 50, 0, 0, 33}},
		{lm.GenerateOptions{Temperature: 1, TopK: 2, TopP: 0.55}, []float64{0, 1, 0, 0, 0}},
		{lm.GenerateOptions{TopK: 2}, []float64{0, 50, 0, 0, 33}},
		{lm.GenerateOptions{TopP: 0.9}, []float64{15, 50, 0, 0, 33}},
		{lm.GenerateOptions{TopP: 1}, []float64{15, 50, 0, 2, 33}},
		{lm.GenerateOptions{}, []float64{0, 1, 0, 0, 0}},
	} {
		test.o.Seed = 1
		counts, total := make([]float64, 5), 0.0
		for _, id := range must(collect(model.Generate(t.Context(), []int32{0}, test.o))) {
			counts[id]++
		}
		for _, weight := range test.weights {
			total += weight
		}
		for id, weight := range test.weights {
			if p := weight / total; math.Abs(counts[id]-draws*p) > 4*math.Sqrt(draws*p*(1-p)) {
				t.Errorf("%+v: got counts %v, want them as %v", test.o, counts, test.weights)
			}
		}
	}
	broken := must(lm.New(dice{1, -1}, specOf(2, 4)))
	if _, err := collect(broken.Generate(t.Context(), []int32{0}, lm.GenerateOptions{})); err == nil {
		t.Error("a NaN among the logits gave no error")
	}
}

func TestSeedsDecideTheDrawsInEveryGoroutine(t *testing.T) {
	model := must(lm.New(counter{50}, specOf(50, 40)))
	var texts [8][]int32
	var group sync.WaitGroup
	for i := range texts {
		group.Go(func() {
			o := lm.GenerateOptions{Temperature: 2, Seed: uint64(i % 2), Seeded: true}
			texts[i] = must(collect(model.Generate(t.Context(), []int32{9}, o)))
		})
	}
	group.Wait()
	for i, text := range texts {
		if !slices.Equal(text, texts[i%2]) || slices.Equal(text, texts[1-i%2]) {
			t.Errorf("seed %d gave %v, where the first two gave %v", i%2, text, texts[:2])
		}
	}
}

func TestOnlyASeedRepeatsTheDraws(t *testing.T) {
	model := must(lm.New(dice{1, 1}, specOf(2, 100)))
	for _, seed := range []uint64{0, 7} {
		tokens := model.Generate(t.Context(), []int32{0}, lm.GenerateOptions{Temperature: 1, Seed: seed})
		if first, second := must(collect(tokens)), must(collect(tokens)); slices.Equal(first, second) != (seed != 0) {
			t.Errorf("a Seed of %d gave %v, and then %v", seed, first, second)
		}
	}
}

func TestLogProbabilities(t *testing.T) {
	d, ids := dice{0.2, 0.6, 1.2}, make([]int32, 81)
	for i := range ids {
		ids[i] = int32(i * i / 5 % 3)
	}
	model := must(lm.New(d, specOf(3, 100)))
	for _, count := range []int{1, 2, 16, 17, 81} {
		got := must(model.LogProbabilities(t.Context(), ids[:count]))
		if !slices.EqualFunc(got, ids[1:count], func(got float32, id int32) bool { return math.Abs(float64(got)-math.Log(float64(d[id]/2))) < 1e-5 }) {
			t.Errorf("%d tokens: got %v", count, got)
		}
	}
}

// averager's first logit is the mean of the ids so far, which it finds by attending to them equally.
type averager struct{ traces *atomic.Int32 }

func (a averager) States(s *lm.Step) tenon.Tensor {
	a.traces.Add(1)
	v := s.IDs.Cast(tenon.F32).Expand(lm.Group.Of(1), lm.Chan.Of(1))
	return s.Attend(0, v.MulScalar(0), v, v, 0).Sum(lm.Group, lm.Chan)
}

func (averager) Logits(mean tenon.Tensor) tenon.Tensor { return mean.Expand(lm.Vocab.Of(100)) }

func checkMean(t *testing.T, s *lm.Sequence, ids []int32) {
	t.Helper()
	got, sum := must(tenon.Data[float32](must(s.Append(t.Context(), ids[s.Len():]...))))[0], 0.0
	for _, id := range ids {
		sum += float64(id)
	}
	if want := sum / float64(len(ids)); !(math.Abs(float64(got)-want) < 1e-3) || s.Len() != len(ids) {
		t.Fatalf("%d tokens have the mean %v, want %d with %v", s.Len(), got, len(ids), want)
	}
}

func ramp(count int) []int32 {
	ids := make([]int32, count)
	for i := range ids {
		ids[i] = int32(99 - i*99/count)
	}
	return ids
}

func TestEveryLengthSharesAFewTraces(t *testing.T) {
	network, ids := averager{new(atomic.Int32)}, ramp(300)
	s := must(lm.New(network, specOf(100, len(ids)))).NewSequence()
	for length := 1; length <= len(ids); length++ {
		s.Truncate(length * length % 47 % length)
		checkMean(t, s, ids[:length])
	}
	if traces := network.traces.Load(); traces > 3 && engine.ServesManySizes() {
		t.Errorf("the step was traced %d times", traces)
	}
	if _, err := s.Append(t.Context(), 1); !errors.Is(err, lm.ErrContextLength) || s.Len() != len(ids) {
		t.Errorf("one more token gave %v, and left %d", err, s.Len())
	}
}

// stepLength's logits are the number of tokens in its step.
type stepLength struct{ averager }

func (c stepLength) States(s *lm.Step) tenon.Tensor {
	return c.averager.States(s).MulScalar(0).Add(s.IDs.SymbolicSize(lm.Seq).Tensor().Cast(tenon.F32))
}

func TestAStepOnTheCPUHasNoPadding(t *testing.T) {
	model := must(lm.New(stepLength{averager{new(atomic.Int32)}}, specOf(100, 300)))
	for length, want := range map[int]float32{1: 1, 3: 3, 17: 17, 200: 200, 300: 44} {
		logits := must(model.NewSequence().Append(t.Context(), ramp(length)...))
		if got := must(tenon.Data[float32](logits))[0]; got != want {
			t.Errorf("the last step of %d tokens read %v, want %v", length, got, want)
		}
	}
}

// fussy is an averager that fails once it has updated the cache, if the mean is 60 or more.
type fussy struct{ averager }

func (f fussy) States(s *lm.Step) tenon.Tensor {
	mean := f.averager.States(s)
	return mean.Add(tenon.Arange(tenon.F32, 0, 60, 1).MulScalar(0).Take(0, mean.Cast(tenon.I32)))
}

func TestASequenceOutlivesAFailedStep(t *testing.T) {
	s := must(lm.New(fussy{averager{new(atomic.Int32)}}, specOf(100, 64))).NewSequence()
	ids := []int32{10, 20, 30, 40, 7}
	for _, kept := range []int{3, 2} {
		checkMean(t, s, ids[:4])
		_, err := s.Append(t.Context(), slices.Repeat([]int32{99}, 16)...)
		if !errors.Is(err, tenon.ErrIndex) || s.Len() != 4 {
			t.Fatalf("got %v, and %d tokens", err, s.Len())
		}
		s.Truncate(kept)
		checkMean(t, s, ids)
		s.Truncate(1)
	}
}

func TestCacheKeepsItsTokensAsItGrows(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads more than 8192 tokens")
	}
	s, ids := must(lm.New(averager{new(atomic.Int32)}, specOf(100, 1<<20))).NewSequence(), ramp(8200)
	checkMean(t, s, ids[:8191])
	checkMean(t, s, ids)
}

const spelling = `{
	"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
	"model": {"type": "Unigram", "unk_id": 0, "byte_fallback": true,
		"vocab": [["?", 0], ["▁one", -1], ["▁caf", -1], ["<0xC3>", -1], ["<0xA9>", -1], ["▁two", -1]]},
	"decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}]}
}`

func TestText(t *testing.T) {
	spec := specOf(8, 10)
	spec.StopTokens = []int32{7} // and 6 has no text
	spec.Tokenizer = func() (*tokenizer.Tokenizer, error) { return tokenizer.Parse([]byte(spelling)) }
	model, messages := must(lm.New(counter{8}, spec)), []tokenizer.Message{{Role: "user", Content: "two"}}
	if got := must(collect(model.Complete(t.Context(), "one", lm.GenerateOptions{}))); strings.Join(got, "") != " café two" {
		t.Errorf("got %q", got)
	}
	if _, err := collect(model.Chat(t.Context(), messages, lm.GenerateOptions{})); !errors.Is(err, tokenizer.ErrNoChatTemplate) {
		t.Errorf("got %v", err)
	}
	spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) {
		return tokenizer.ParseChatTemplate("{{ messages[0].content }}{% if add_generation_prompt %} one{% endif %}", nil)
	}
	model = must(lm.New(counter{8}, spec))
	if got := must(collect(model.Chat(t.Context(), messages, lm.GenerateOptions{}))); strings.Join(got, "") != "café two" {
		t.Errorf("got %q", got)
	}
}

func TestTextCallsEndWithTheirContextBeforeThePromptIsRead(t *testing.T) {
	for _, chat := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		spec := specOf(8, 10)
		spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) { return tokenizer.ParseChatTemplate("one", nil) }
		spec.Tokenizer = func() (*tokenizer.Tokenizer, error) {
			cancel()
			<-t.Context().Done() // which is only after the test
			return tokenizer.Parse([]byte(spelling))
		}
		model := must(lm.New(counter{8}, spec))
		texts := model.Complete(ctx, "one", lm.GenerateOptions{})
		if chat {
			texts = model.Chat(ctx, []tokenizer.Message{{Role: "user"}}, lm.GenerateOptions{})
		}
		if _, err := collect(texts); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}
