package lru

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/gctest"
)

func TestCacheAgreesWithAListWhileNoEvictedKeyReturns(t *testing.T) {
	const limit = 20
	type item struct{ key, value, weight int }
	var model []item // the newest first
	cache, random := New[int](limit), rand.New(rand.NewPCG(1, 2))
	var key []byte // reused, as callers do
	for step := range 5000 {
		next := item{step - random.IntN(12), step, 1 + random.IntN(5)*random.IntN(7)}
		at := slices.IndexFunc(model, func(held item) bool { return held.key == next.key })
		adds := random.IntN(2) == 0
		if adds && at < 0 {
			next.key = step
		}
		key = binary.AppendVarint(key[:0], int64(next.key))
		if adds {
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

// request reports whether the key was held, and adds it if not.
func request(cache *Cache[int], key int) bool {
	bytes := binary.AppendVarint(nil, int64(key))
	_, hit := cache.Get(bytes)
	if !hit {
		cache.Add(bytes, key, 1)
	}
	return hit
}

// cycle requests count keys from first on, each so many times in a row, and counts those held at their first request.
func cycle(cache *Cache[int], first, count, repeats int) (hits int) {
	for key := first; key < first+count; key++ {
		if request(cache, key) {
			hits++
		}
		for range repeats - 1 {
			request(cache, key)
		}
	}
	return hits
}

// No policy can hit more than the limit in each round.
func TestACycleLongerThanTheCacheStillHits(t *testing.T) {
	const limit = 64
	for _, length := range []int{limit + 1, 2 * limit, 10 * limit, 3 * mostRemembered} {
		for _, repeats := range []int{1, 3} {
			cache := New[int](limit)
			cycle(cache, 0, length, repeats)
			cycle(cache, 0, length, repeats)
			for range 3 {
				if hits := cycle(cache, 0, length, repeats); hits < limit*7/8 {
					t.Errorf("a cycle of %d keys, each %d times, has %d hits", length, repeats, hits)
				}
			}
			if len(cache.evicted) > mostRemembered {
				t.Errorf("%d keys are remembered", len(cache.evicted))
			}
		}
	}
}

func TestKeysThatFitReplaceThoseOutOfUse(t *testing.T) {
	const limit = 64
	for _, length := range []int{3, limit / 2, limit} {
		cache := New[int](limit)
		for range 3 {
			cycle(cache, 1000, 2*limit, 1)
		}
		cycle(cache, 0, length, 1)
		cycle(cache, 0, length, 1)
		if hits := cycle(cache, 0, length, 1); hits != length {
			t.Errorf("%d of %d new keys are held after two rounds", hits, length)
		}
	}
}

func TestAnyTrafficGetsItsOwnValuesWithinTheLimit(t *testing.T) {
	const limit = 40
	cache, random := New[int](limit), rand.New(rand.NewPCG(3, 4))
	for step := range 20000 {
		key := []byte{byte(random.IntN(1 + random.IntN(60)))}
		value, ok := cache.Get(key)
		if !ok {
			cache.Add(key, int(key[0]), 1+random.IntN(1+random.IntN(limit)))
			value, ok = cache.Get(key)
		}
		if step%500 == 0 {
			cache.shrink(func(entries int) int { return entries / 2 })
		}
		weight := 0
		for _, e := range cache.entries {
			weight += e.weight
		}
		if !ok || value != int(key[0]) || weight > limit || weight != cache.probation.weight+cache.protected.weight {
			t.Fatalf("step %d: key %d gave %d, %v, and the values weigh %d", step, key[0], value, ok, weight)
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
