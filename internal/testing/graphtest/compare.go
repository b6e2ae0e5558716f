package graphtest

import (
	"context"
	"flag"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TimeCalls(b *testing.B, f func(tensor) tensor, x tensor, flops float64) {
	compiled := tenon.Compile(f)
	call := func() {
		y, err := compiled.Call(b.Context(), x)
		if err != nil {
			b.Fatal(err)
		}
		tenon.Release(y)
	}
	for call(); b.Loop(); {
		call()
	}
	b.ReportMetric(flops*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
}

var (
	Count     = flag.Int("graphs", 1500, "how many random graphs to try")
	FirstSeed = flag.Int("seed", 0, "the seed of the first one")
)

// AgainstPortable compares what build returns on each generated back end, lazily and compiled, with portable's answer.
func AgainstPortable(t *testing.T, count int, build func(g *Graph) []tenon.Tensor) {
	if testing.Short() {
		count /= 10
	}
	portable, _ := engine.Open("portable")
	for _, backend := range enginetest.Backends(t) {
		if !backend.Machine().Generates() {
			continue
		}
		for seed := *FirstSeed; seed < *FirstSeed+count && !t.Failed(); seed++ {
			enginetest.GuardPages(t, seed%4 != 0, func() {
				g, want := Evaluate(t, portable, seed, build, false)
				_, got := Evaluate(t, backend, seed, build, seed%3 == 0)
				for i := range got {
					if !tenontest.Within(t, got[i], want[i], g.Tolerance()) {
						t.Errorf("%s, -seed %d, result %d of\n%s", backend.Name(), seed, i, strings.Join(g.Log, "\n"))
					}
				}
			})
		}
	}
}

// Evaluate builds a seed's graph. When it is compiled, every other input is a constant.
func Evaluate(
	t *testing.T, backend engine.Backend, seed int, build func(g *Graph) []tenon.Tensor, compiled bool,
) (*Graph, []tenon.Tensor) {
	defer engine.Use(backend)()
	g := New(seed)
	results := build(g)
	err := context.Cause(t.Context())
	if compiled {
		results, err = tenon.Compile(func(inputs []tenon.Tensor) []tenon.Tensor {
			traced := New(seed)
			traced.Replace = func(number int, input tenon.Tensor) tenon.Tensor {
				if (number+seed/3)%2 == 0 {
					return inputs[number]
				}
				return input
			}
			return build(traced)
		}).Call(t.Context(), g.Inputs)
	}
	if err == nil {
		err = tenon.Eval(t.Context(), results)
	}
	if err != nil {
		t.Fatalf("%s, -seed %d: %v\n%s", backend.Name(), seed, err, strings.Join(g.Log, "\n"))
	}
	return g, results
}
