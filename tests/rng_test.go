package tenon_test

import (
	"bytes"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func drawn(values tenon.Tensor, _ tenon.RNG) tenon.Tensor { return values }

func TestDrawsAreTheSameOnEveryBackEndAndThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	shape := func(dt tenon.DType) tenon.Shape { return tenon.NewShape(dt, 101, 499) }
	draws := func(r tenon.RNG) []tenon.Tensor {
		bits, r := r.Bits(shape(tenon.U64))
		return []tenon.Tensor{
			bits, drawn(r.Uniform(shape(tenon.I32), -5, 1000)), drawn(r.Bernoulli(shape(tenon.Bool), 0.9)),
			drawn(r.Uniform(shape(tenon.F32), -0.1, 0.7)), drawn(r.Uniform(shape(tenon.BF16), 0, 1)),
			drawn(r.Normal(shape(tenon.F32), 0.3, 1.7)), drawn(r.Normal(shape(tenon.F64), 0, 1)), drawn(r.Gumbel(shape(tenon.F32))),
		}
	}
	want := draws(tenon.NewRNG(7))
	mustSucceed(t, tenon.Eval(t.Context(), want))
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, threads := range []int{1, 3, 8} {
			got, err := tenon.Compile(draws, tenon.Threads(threads)).Call(t.Context(), tenon.NewRNG(7))
			mustSucceed(t, err)
			for i := range got {
				if !bytes.Equal(mustBytes(t, got[i]), mustBytes(t, want[i])) {
					t.Errorf("draw %d differs on %d threads", i, threads)
				}
			}
		}
	})
}

func TestDrawsFollowTheirDistributions(t *testing.T) {
	const count = 100_000
	r, s := tenon.NewRNG(11), tenon.NewShape(tenon.F32, count)
	for name, c := range map[string]struct {
		values tenon.Tensor
		below  func(x float64) float64
	}{
		"uniform": {drawn(r.Uniform(s, -2, 10)), func(x float64) float64 { return (x + 2) / 12 }},
		"normal":  {drawn(r.Normal(s, 1, 2)), func(x float64) float64 { return math.Erfc((1-x)/2/math.Sqrt2) / 2 }},
		"gumbel":  {drawn(r.Gumbel(s)), func(x float64) float64 { return math.Exp(-math.Exp(-x)) }},
	} {
		values, err := tenon.Data[float32](c.values)
		mustSucceed(t, err)
		slices.Sort(values)
		distance := 0.0
		for i, x := range values {
			distance = max(distance, math.Abs(c.below(float64(x))-float64(i)/count))
		}
		// This is Kolmogorov and Smirnov's bound for one sample in a thousand.
		if limit := 1.95 / math.Sqrt(count); !(distance < limit) {
			t.Errorf("%s: the distribution is off by %.4f, more than %.4f", name, distance, limit)
		}
	}
}

func TestUniformKeepsWithinItsBounds(t *testing.T) {
	for _, c := range []struct {
		dt               tenon.DType
		lo, hi, greatest float64
	}{
		{tenon.I32, 1 << 25, 1<<25 + 3, 1<<25 + 2},
		{tenon.I8, -2, 2, 1},
		{tenon.F32, 1 << 24, 1<<24 + 4, 1<<24 + 2},
		{tenon.F16, 1024, 1027, 1026},
		{tenon.BF16, -130, -128, -129},
		{tenon.F8E5M2, 1, 2, 1.75},
	} {
		values, err := tenon.Data[float64](drawn(tenon.NewRNG(3).Uniform(tenon.NewShape(c.dt, 999), c.lo, c.hi)).Cast(tenon.F64))
		mustSucceed(t, err)
		if least, greatest := slices.Min(values), slices.Max(values); least != c.lo || greatest != c.greatest {
			t.Errorf("%v from %v up to %v: got %v to %v", c.dt, c.lo, c.hi, least, greatest)
		}
	}
}

func TestANewStateCausesNoNewTrace(t *testing.T) {
	traces := 0
	next := tenon.Compile(func(r tenon.RNG) tenon.RNG {
		traces++
		_, r = r.Bits(tenon.NewShape(tenon.U32))
		return r
	})
	r, seen := tenon.NewRNG(0), map[uint64]bool{}
	for range 20 {
		var err error
		r, err = next.Call(t.Context(), r)
		mustSucceed(t, err)
		state, err := tenon.Item[uint64](r.State)
		mustSucceed(t, err)
		seen[state] = true
	}
	if traces != 1 || len(seen) != 20 {
		t.Errorf("20 calls took %d traces and gave %d states", traces, len(seen))
	}
}

func TestMisuseOfAnRNG(t *testing.T) {
	s := tenon.NewShape(tenon.F32, 2)
	expectError(t, drawn(tenon.RNG{}.Normal(s, 0, 1)).Err(), tenon.ErrValue, thisLine(), "NewRNG")
	expectError(t, drawn(tenon.NewRNG(1).Split(-1)[0].Gumbel(s)).Err(), tenon.ErrValue, thisLine(), "Split")
}
