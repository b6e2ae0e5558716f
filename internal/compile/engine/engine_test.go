package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func TestChoosingABackend(t *testing.T) {
	fastest, err := engine.Choose("")
	if err != nil || fastest.Reason == "" {
		t.Fatalf("got %+v, %v", fastest, err)
	}
	ahead := true
	for _, name := range engine.Names {
		ahead = ahead && name != fastest.Name()
		switch forced, err := engine.Choose(name); {
		case err != nil:
			if !errors.Is(err, tenon.ErrBackend) || !strings.HasPrefix(err.Error(), "TENON_BACKEND="+name) || name == "portable" {
				t.Errorf("%s: %v", name, err)
			}
		case ahead || forced.Name() != name:
			t.Errorf("%s opens as %s, and the default is %s", name, forced.Name(), fastest.Name())
		}
	}
	if _, err := engine.Choose("gpu"); !errors.Is(err, tenon.ErrBackend) || !strings.Contains(err.Error(), "portable") {
		t.Errorf("got %v, want the list of back ends", err)
	}
}

func expectItem(t *testing.T, x tenon.Tensor, want float32) {
	t.Helper()
	if got, err := tenon.Item[float32](x); got != want || err != nil {
		t.Fatalf("got %v (error %v), want %v", got, err, want)
	}
}

func TestScalarsAndOffsetsShareAPlan(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		x := tenon.FromSlice([]float32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9})
		if plans := engine.PlansMadeBy(func() {
			for i := range 8 {
				v := float32(i)
				window := x.Slice(0, i, i+2).MulScalar(float64(i)).Add(tenon.Scalar(v)).Sum()
				expectItem(t, window.Add(x.Index(0, i)).Add(x.Take(0, tenon.Scalar(i))), (2*v+1)*v+4*v)
			}
		}); plans != 1 {
			t.Errorf("made %d plans", plans)
		}
	})
}

func TestPlansTellOperandsApart(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		a, b := tenon.FromSlice([]float32{5}), tenon.FromSlice([]float32{3})
		expectItem(t, a.Sub(a).Sub(b), -3)
		expectItem(t, a.Sub(b).Sub(a), -3)
		expectItem(t, a.Sub(b).Sub(b), -1)
		expectItem(t, b.Sub(a).Sub(a), -7)
	})
}

func TestLazyPlansAreBounded(t *testing.T) {
	portable, _ := engine.Open("portable")
	defer engine.Use(portable)()
	if plans := engine.PlansMadeBy(func() {
		for size := range engine.MostLazyPlans + 50 {
			expectItem(t, tenon.Ones(tenon.F32, size).Sum(), float32(size))
		}
	}); plans != engine.MostLazyPlans {
		t.Errorf("kept %d plans", plans)
	}
}

func TestLongChainsRunInPiecesThatShareAPlan(t *testing.T) {
	const steps = 30_000
	enginetest.EachBackend(t, func(t *testing.T) {
		count, total := tenon.FromSlice([]float32{0}), tenon.FromSlice([]float32{0})
		for range steps {
			count = count.AddScalar(1)
			total = total.Maximum(count).AddScalar(2)
		}
		// Planned whole, the chain would be too large to keep.
		if plans := engine.PlansMadeBy(func() { expectItem(t, total, 2*steps+1) }); plans == 0 || plans > 8 {
			t.Errorf("kept %d plans", plans)
		}
	})
}

func TestCallAllocatesOnlyItsFrameAndResults(t *testing.T) {
	type pair struct{ A, B tenon.Tensor }
	in := pair{tenon.FromSlice([]float32{1}), tenon.FromSlice([]float32{2})}
	f := tenon.Compile(func(pair) bool { return true })
	// The race detector empties pools at random, so only the best call counts.
	least := 100.0
	for range 20 {
		least = min(least, testing.AllocsPerRun(1, func() { _, _ = f.Call(t.Context(), in) }))
	}
	if least > 1 {
		t.Errorf("a call with no results allocates %v times", least)
	}
}
