package sample

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// The cases are from tools/reference/sampling_cases.py.
func TestProbabilitiesMatchTransformers(t *testing.T) {
	var cases []struct {
		Options
		Penalties
		Prompt, Output []int32
		Logits         []float32
		Probabilities  []float64
		LogSumExp      float64
	}
	if err := textfile.ReadJSON("testdata/processors.json", &cases); err != nil || len(cases) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, c := range cases {
		if got, _ := LogSumExp(c.Logits); math.Abs(got-c.LogSumExp) > 1e-6 {
			t.Errorf("log-sum-exp: got %v, want %v", got, c.LogSumExp)
		}
		c.Start(c.Prompt)
		for _, id := range c.Output {
			c.Add(id)
		}
		c.Apply(c.Logits)
		s := New(c.Options)
		s.weigh(c.Logits, slices.Max(c.Logits))
		got, total := make([]float64, len(c.Logits)), 0.0
		for id, weight := range s.weights {
			if s.top != nil {
				id = int(s.top[id].ID)
			}
			got[id] = float64(weight)
			total += got[id]
		}
		for id, want := range c.Probabilities {
			if !(math.Abs(got[id]/total-want) <= 1e-5*want) {
				t.Errorf("%+v: token %d has %v, want %v", c.Options, id, got[id]/total, want)
			}
		}
	}
}

// OpenAI defines them: logit - count*frequency - (count > 0)*presence, where the prompt does not count.
func TestPresenceAndFrequency(t *testing.T) {
	p, logits := Penalties{Presence: 0.5, Frequency: 2}, []float32{1, 1, -1, 1}
	p.Start([]int32{0})
	for _, id := range []int32{1, 2, 2} {
		p.Add(id)
	}
	p.Apply(logits)
	if want := []float32{1, -1.5, -5.5, 1}; !slices.Equal(logits, want) {
		t.Errorf("got %v, want %v", logits, want)
	}
}

func TestExtremeOptionsTakeTheLikeliest(t *testing.T) {
	logits := []float32{-3e38, 1, float32(math.Inf(-1)), 3e38, 2}
	for _, o := range []Options{{Temperature: 5e-324}, {TopP: 5e-324}, {MinP: 1}, {TopK: 4}} {
		if got, err := New(o).Next(logits); got != 3 || err != nil {
			t.Errorf("%+v: got %d, %v", o, got, err)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	logits, random := make([]float32, 150_000), rand.New(rand.NewPCG(1, 0))
	for i := range logits {
		logits[i] = float32(3 * random.NormFloat64())
	}
	for name, o := range map[string]Options{
		"greedy": {}, "temperature": {Temperature: 1}, "top-p": {TopP: 0.95}, "top-k": {TopK: 20, TopP: 0.95},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			s := New(o)
			for b.Loop() {
				if _, err := s.Next(logits); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
