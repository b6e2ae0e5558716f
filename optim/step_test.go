package optim_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
	"github.com/tenon-ml/tenon/tenontest"
)

type state struct {
	Model nn.Linear
	Adam  optim.Adam[nn.Linear]
	RNG   tenon.RNG
	Rate  tenon.Tensor
}

func newState(width int) state {
	rng := tenon.NewRNG(1)
	model := nn.NewLinear(&rng, tenon.Unnamed.Of(width), tenon.Unnamed.Of(width))
	return state{model, optim.NewAdamW(model, 0.01), rng, tenon.Scalar(0.01)}
}

// learnIdentity is one step, on a random batch.
func learnIdentity(s state) state {
	x := nn.Uniform(&s.RNG, tenon.NewShape(tenon.F32, 4, s.Model.Weight.Size(1)), 1)
	_, grads := tenon.Grad(func(m nn.Linear) tenon.Tensor { return nn.MSE(m.Apply(x), x, nn.Mean) }, s.Model)
	s.Model, s.Adam = s.Adam.Update(s.Model, grads, s.Rate.Mul(optim.Cosine(1, 0.5, 100)(s.Adam.Steps)))
	return s
}

func TestAStepIsTracedOnce(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		traces := 0
		step := tenon.Compile(func(s state) state { traces++; return learnIdentity(s) })
		compiled, lazy := newState(8), newState(8)
		for i := range 20 {
			var err error
			compiled.Rate, lazy.Rate = tenon.Scalar(0.1/float64(i+1)), tenon.Scalar(0.1/float64(i+1))
			compiled, err = step.Call(t.Context(), tenon.Donate(compiled))
			lazy = learnIdentity(lazy)
			mustSucceed(t, errors.Join(err, tenon.Eval(t.Context(), lazy)))
		}
		if traces != 1 {
			t.Errorf("%d traces", traces)
		}
		tenontest.Close(t, compiled.Model.Weight, lazy.Model.Weight)
	})
}

func TestADonatedStepNeedsNoSecondCopy(t *testing.T) {
	const width, weightBytes = 256, 4 * 256 * 256
	step := tenon.Compile(learnIdentity, tenon.MemoryLimit(weightBytes*3/2)) // the gradient, but no new weight or average
	if explanation, _ := step.Explain(t.Context(), newState(1)); explanation.Backend == "portable" {
		t.Skip("nothing fuses there")
	}
	s, err := tenon.Compile(learnIdentity).Call(t.Context(), newState(width))
	mustSucceed(t, err)
	if _, err := step.Call(t.Context(), s); !errors.Is(err, tenon.ErrMemory) {
		t.Fatalf("without Donate the limit gives %v", err)
	}
	for range 3 {
		s, err = step.Call(t.Context(), tenon.Donate(s))
		mustSucceed(t, err)
	}
}

// heldBytes counts what survives a collection. Tensors and arenas come from Go's heap.
func heldBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryIsFlatOver10000Steps(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a few seconds")
	}
	step := tenon.Compile(learnIdentity)
	for name, advance := range map[string]func(state) (state, error){
		"donated":  func(s state) (state, error) { return step.Call(t.Context(), tenon.Donate(s)) },
		"compiled": func(s state) (state, error) { return step.Call(t.Context(), s) },
		"lazy":     func(s state) (state, error) { s = learnIdentity(s); return s, tenon.Eval(t.Context(), s) },
	} {
		s, early := newState(8), 0
		for i := range 10_000 {
			var err error
			s, err = advance(s)
			if mustSucceed(t, err); i == 1000 {
				early = heldBytes()
			}
		}
		// Less than one node of a graph for each step.
		if growth := heldBytes() - early; growth > 9000*32 {
			t.Errorf("%s: memory grew by %d bytes", name, growth)
		}
		tenontest.Within(t, s.Model.Weight, tenon.Eye(tenon.F32, 8), tenontest.Tolerance{Abs: 0.02})
	}
}
