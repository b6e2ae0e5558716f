package lm_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lm"
)

func randomIDs(seed uint64, count int) []int32 {
	random, ids := rand.New(rand.NewPCG(seed, 1)), make([]int32, count)
	for i := range ids {
		ids[i] = random.Int32N(mixerVocab)
	}
	return ids
}

func TestAPrefixIsReused(t *testing.T) {
	for name, m := range mixers {
		t.Run(name, func(t *testing.T) {
			model, ids := m.model(lm.CacheOptions{}), randomIDs(1, 400)
			first := model.NewSequence()
			for length := 300; length < 360; length++ {
				m.extend(t, first, ids[:length])
			}
			first.Release()
			// A chat's next turn has the whole answer, or one that its template has rewritten.
			for want, turn := range map[int][]int32{352: ids, 288: slices.Concat(ids[:296], randomIDs(2, 50))} {
				s := model.NewSequence()
				m.extend(t, s, turn)
				if s.Reused() != want {
					t.Errorf("reused %d tokens, want %d", s.Reused(), want)
				}
				s.Release()
			}
			if held := model.Held(); held != 0 {
				t.Errorf("%d pages are still held", held)
			}
		})
	}
}

func TestNoReuse(t *testing.T) {
	model := mixers["full"].model(lm.CacheOptions{NoReuse: true})
	for range 2 {
		s := model.NewSequence()
		mixers["full"].extend(t, s, randomIDs(1, 100))
		if s.Reused() != 0 {
			t.Errorf("reused %d tokens", s.Reused())
		}
	}
}

func TestTruncatingLeavesASharedPageAsItWas(t *testing.T) {
	for name, m := range mixers {
		t.Run(name, func(t *testing.T) {
			model, ids := m.model(lm.CacheOptions{}), randomIDs(1, 80)
			a, b := model.NewSequence(), model.NewSequence()
			m.extend(t, a, ids[:75])
			m.extend(t, b, ids[:75])
			b.Truncate(50)
			m.extend(t, b, slices.Concat(ids[:50], randomIDs(2, 20)))
			m.extend(t, a, ids)
			a.Truncate(60)
			m.extend(t, a, slices.Concat(ids[:60], randomIDs(3, 2)))
			m.extend(t, model.NewSequence(), ids)
		})
	}
}

func TestCallersThatCancelShareATinyCache(t *testing.T) {
	for name, m := range mixers {
		for _, tokens := range []int{160, 0} {
			t.Run(name, func(t *testing.T) {
				model := m.model(lm.CacheOptions{Tokens: tokens})
				var callers sync.WaitGroup
				for seed := range uint64(12) {
					callers.Go(func() { wander(t, m, model, seed) })
				}
				callers.Wait()
				if held := model.Held(); held != 0 {
					t.Errorf("%d pages are still held", held)
				}
			})
		}
	}
}

// wander appends, truncates, scores and cancels at random, and checks every answer.
func wander(t *testing.T, m mixer, model *lm.Model, seed uint64) {
	random, s := rand.New(rand.NewPCG(seed, 2)), model.NewSequence()
	defer s.Release()
	ids := slices.Concat(randomIDs(seed%2, 70), randomIDs(seed, 90))
	if seed%6 == 0 {
		m.check(t, must(model.Logits(t.Context(), ids[:20])).Index(lm.Seq, 10), ids[:11], 1e-3)
	}
	for range 20 {
		if s.Len() == len(ids) || random.IntN(8) == 0 {
			s.Truncate(random.IntN(s.Len()+1) - 1)
		}
		before := s.Len()
		to := min(before+[]int{1, 1, 1, 50, 80}[random.IntN(5)], len(ids))
		patience := []time.Duration{time.Minute, time.Minute, time.Duration(random.IntN(300_000))}[random.IntN(3)]
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		logits, err := s.Append(ctx, ids[before:to]...)
		cancel()
		if err == nil {
			m.check(t, logits, ids[:to], 1e-3)
		} else if !errors.Is(err, context.DeadlineExceeded) || patience == time.Minute || s.Len() != before {
			t.Errorf("got %v, and %d tokens after %d", err, s.Len(), before)
		}
	}
}

func TestAnIdleSequenceGivesWayAndGoesOn(t *testing.T) {
	m := mixers["recurrent"]
	model := m.model(lm.CacheOptions{Tokens: 64})
	a, b := model.NewSequence(), model.NewSequence()
	for _, length := range []int{60, 61} {
		m.extend(t, a, randomIDs(1, length))
		m.extend(t, b, randomIDs(2, length))
	}
	if _, err := a.Append(t.Context(), 1, 2, 3, 4); !errors.Is(err, lm.ErrContextLength) {
		t.Errorf("more tokens than the cache holds gave %v", err)
	}
}

func TestAWindowKeepsOnlyItsPages(t *testing.T) {
	m := mixer{windowLayer}
	model := m.model(lm.CacheOptions{})
	s := model.NewSequence()
	defer s.Release()
	m.extend(t, s, randomIDs(1, 3000))
	if held := model.Held(); held > 3 {
		t.Errorf("a window of %d tokens holds %d pages", mixerWindow, held)
	}
}

// behindAStep starts each call while an earlier step is held up, and then lets them all go on.
func behindAStep(t *testing.T, network lm.Network, calls ...func(s *lm.Sequence)) {
	g := gate(network)
	model := must(lm.New(g, specOf(100, 2000)))
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() {
		<-g.entered
		cancel()
	})
	if _, err := model.NewSequence().Append(ctx, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling in the middle of a step gave %v", err)
	}
	for i, call := range calls {
		group.Go(func() { call(model.NewSequence()) })
		model.AwaitQueue(i + 1)
	}
	close(g.open)
	group.Wait()
}

func TestShortRequestsShareAStepWithAPieceOfALongPrompt(t *testing.T) {
	short := func(s *lm.Sequence) {
		if got := must(tenon.Data[float32](must(s.Append(t.Context(), 1, 2))))[0]; got != 256 {
			t.Errorf("the step had %v tokens", got)
		}
	}
	long := func(s *lm.Sequence) { must(s.Append(t.Context(), ramp(1000)...)) }
	behindAStep(t, stepLength{averager{new(atomic.Int32)}}, long, short, short)
}

func TestOnlyTheRequestAtFaultFails(t *testing.T) {
	good := func(s *lm.Sequence) {
		if got := must(tenon.Data[float32](must(s.Append(t.Context(), 10, 20))))[0]; got != 15 {
			t.Errorf("the mean is %v", got)
		}
	}
	bad := func(s *lm.Sequence) {
		if _, err := s.Append(t.Context(), 99); !errors.Is(err, tenon.ErrIndex) {
			t.Errorf("got %v", err)
		}
	}
	behindAStep(t, fussy{averager{new(atomic.Int32)}}, good, bad, good)
}

func TestADroppedModelIsCollected(t *testing.T) {
	traces, collected := new(struct {
		atomic.Int32
		_ *int // keeps it from sharing an allocation
	}), make(chan struct{})
	runtime.AddCleanup(traces, func(done chan struct{}) { close(done) }, collected)
	checkMean(t, must(lm.New(averager{&traces.Int32}, specOf(100, 100))).NewSequence(), ramp(50))
	for range 200 {
		runtime.GC()
		select {
		case <-collected:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
	t.Error("something still holds the network")
}

func TestCacheTypes(t *testing.T) {
	m, ids := mixers["window"], randomIDs(1, 100)
	for dt, tolerance := range map[tenon.DType]float64{tenon.F16: 2e-3, tenon.BF16: 2e-2, tenon.F8E4M3FN: 0.1} {
		s := m.model(lm.CacheOptions{DType: dt}).NewSequence()
		for _, length := range []int{99, 100} {
			m.check(t, must(s.Append(t.Context(), ids[s.Len():length]...)), ids[:length], tolerance)
		}
	}
	for _, o := range []lm.CacheOptions{{DType: tenon.I32}, {Tokens: -1}} {
		if _, err := lm.New(m, lm.Spec{VocabSize: 1, ContextLength: 1, LayerCaches: m, Cache: o}); err == nil {
			t.Errorf("%+v gave no error", o)
		}
	}
}
