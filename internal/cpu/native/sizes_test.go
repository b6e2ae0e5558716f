package native_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// edgeSizes has both sides of each vector width, in elements of any type.
var edgeSizes = []int{0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65}

// sizedFunction is random code for an input that has one axis of any size.
type sizedFunction struct {
	seed    int
	before  []int  // the sizes before that axis
	weights tensor // captured, so that all sizes share their packed form
	rounds  bool
	log     []string
}

func newSizedFunction(seed int) *sizedFunction {
	g := graphtest.New(seed)
	f := &sizedFunction{seed: seed, before: graphtest.Pick(g, nil, []int{1}, []int{3}), rounds: g.Chance(3)}
	f.weights = g.Dense(tenon.F32, -3, 4, graphtest.Pick(g, 1, 5, 16, 24), graphtest.Pick(g, 1, 8, 19))
	return f
}

func (f *sizedFunction) input(size int) tensor {
	return graphtest.New(size).Dense(tenon.F32, -3, 4, append(slices.Clone(f.before), size, f.weights.Size(0))...)
}

// apply seeds each step apart, so that how much an earlier one drew does not change which it is.
func (f *sizedFunction) apply(x tensor) []tensor {
	g := graphtest.New(f.seed)
	g.Rounds = f.rounds
	y, pull := tenon.VJP(func(x tensor) tensor { return x.MatMul(f.weights).Relu() }, x)
	results := []tensor{pull(y)}
	for step := range 1 + f.seed%6 {
		g.Rand = rand.New(rand.NewPCG(uint64(f.seed), uint64(2+step)))
		g.Made = append(g.Made, y)
		y = g.Step(g.Small(y))
	}
	f.log = g.Log
	return append(results, y)
}

func (f *sizedFunction) onPortable(t *testing.T, x tensor) []tensor {
	portable, _ := engine.Open("portable")
	defer engine.Use(portable)()
	results := f.apply(x)
	if err := tenon.Eval(t.Context(), results); err != nil {
		t.Fatalf("-seed %d: %v\n%s", f.seed, err, strings.Join(f.log, "\n"))
	}
	return results
}

// The cache is too small for the sizes, so some come back after their eviction.
func checkManySizes(t *testing.T, seed int) {
	f, g := newSizedFunction(seed), graphtest.New(seed)
	g.Rounds = f.rounds
	compiled := tenon.Compile(f.apply, tenon.CacheLimit(1))
	order := g.Perm(len(edgeSizes))
	for _, i := range append(order, order[0], order[1], order[len(order)-1]) {
		x := f.input(edgeSizes[i])
		want := f.onPortable(t, x)
		got, err := compiled.Call(t.Context(), x)
		for j := 0; err == nil && j < len(got) && !t.Failed(); j++ {
			tenontest.Within(t, got[j], want[j], g.Tolerance())
		}
		if err != nil || t.Failed() {
			t.Fatalf("-seed %d, on %v: error %v, in\n%s", seed, x.Shape(), err, strings.Join(f.log, "\n"))
		}
	}
}

func TestRandomFunctionsAtManySizes(t *testing.T) {
	count := *graphtest.Count / 50
	if testing.Short() {
		count /= 10
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count; seed++ {
			enginetest.GuardPages(t, seed%4 != 0, func() { checkManySizes(t, seed) })
		}
	})
}
