package lru

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/gctest"
)

func TestCacheAgreesWithAList(t *testing.T) {
	const limit = 20
	type item struct{ key, value, weight int }
	var model []item // the newest first
	cache, random := New[int](limit), rand.New(rand.NewPCG(1, 2))
	key := []byte{0} // reused, as callers do
	for step := range 5000 {
		next := item{random.IntN(12), step, 1 + random.IntN(5)*random.IntN(7)}
		key[0] = byte(next.key)
		at := slices.IndexFunc(model, func(held item) bool { return held.key == next.key })
		if random.IntN(2) == 0 {
			if cache.Add(key, next.value, next.weight); at < 0 && next.weight <= limit {
				total := 0
				model = slices.DeleteFunc(slices.Insert(model, 0, next), func(held item) bool { total += held.weight; return total > limit })
			}
		} else if value, ok := cache.Get(key); ok != (at >= 0) || ok && value != model[at].value {
			t.Fatalf("step %d: key %d gave %d, %v; the cache should be %v", step, next.key, value, ok, model)
		} else if ok {
			used := model[at]
			model = slices.Insert(slices.Delete(model, at, at+1), 0, used)
		}
		if cache.Len() != len(model) {
			t.Fatalf("step %d: %d values, want %d", step, cache.Len(), len(model))
		}
	}
}

func TestLocksLetOneCallerFillEachKey(t *testing.T) {
	var locks Locks
	var fills [4]int
	var group sync.WaitGroup
	cache := New[int](len(fills))
	for id := range 32 {
		group.Go(func() {
			key := []byte{byte(id % len(fills))}
			unlock, _ := locks.Lock(t.Context(), string(key))
			defer unlock()
			if _, ok := cache.Get(key); !ok {
				runtime.Gosched()
				fills[key[0]]++
				cache.Add(key, id, 1)
			}
		})
	}
	if group.Wait(); fills != [4]int{1, 1, 1, 1} {
		t.Errorf("filled %v times", fills)
	}
}

func TestWaitingForALockEndsWithTheContext(t *testing.T) {
	var locks Locks
	for _, key := range []string{"a", "b"} {
		if _, err := locks.Lock(t.Context(), key); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := locks.Lock(ctx, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestWeakForgetsWhatNothingElseHolds(t *testing.T) {
	var w Weak[string, [64]byte]
	kept := new([64]byte)
	w.Add("dropped", new([64]byte))
	w.Add("kept", new([64]byte))
	w.Add("kept", kept) // the cleanup of the value before must spare this one
	if !gctest.Until(func() bool { _, there := w.table().Load("dropped"); return !there }) {
		t.Error("the entry of a dead value stays")
	}
	if w.Get("kept") != kept || w.Get("dropped") != nil {
		t.Error("wrong values")
	}
	runtime.KeepAlive(kept)
}
