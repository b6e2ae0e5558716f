package run

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

const testThreads = 4

func useThreads(t *testing.T) {
	previous := runtime.GOMAXPROCS(testThreads)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
}

func runParallel(ctx context.Context, threads, chunks int, body func(w *Worker, chunk int)) error {
	frame := NewFrame(ctx, nil, threads)
	defer frame.Close()
	return frame.Run(func(f *Frame) error { return f.Parallel(chunks, body) })
}

func soon(done func() bool) bool {
	for deadline := time.Now().Add(10 * time.Second); !done() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Microsecond)
	}
	return done()
}

func TestEveryChunkRunsOnceWithinTheThreadLimit(t *testing.T) {
	useThreads(t)
	var group sync.WaitGroup
	for caller := range mostOpenJobs + 8 {
		group.Go(func() {
			threads := 1 + caller%testThreads
			for _, chunks := range []int{0, 1, 2, 3, 5, 97} {
				var running atomic.Int32
				visits := make([]int, chunks)
				err := runParallel(t.Context(), threads, chunks, func(w *Worker, chunk int) {
					if int(running.Add(1)) > threads {
						t.Errorf("more than %d threads", threads)
					}
					if w.Holds != -1 && (w.Holds != chunks || w.Scratch(1)[0] != byte(caller)) {
						t.Error("a worker holds another job's scratch")
					}
					w.Holds, w.Scratch(1)[0] = chunks, byte(caller)
					runtime.Gosched()
					visits[chunk]++
					running.Add(-1)
				})
				for chunk, count := range visits {
					if count != 1 || err != nil {
						t.Errorf("chunk %d of %d ran %d times, with error %v", chunk, chunks, count, err)
					}
				}
			}
		})
	}
	group.Wait()
}

func TestHelpersParkAndWake(t *testing.T) {
	useThreads(t)
	for range 5 {
		var arrived atomic.Int32
		err := runParallel(t.Context(), 0, testThreads, func(*Worker, int) {
			if arrived.Add(1); !soon(func() bool { return arrived.Load() == testThreads }) {
				panic("a helper never came")
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		if !soon(allParked) {
			t.Fatal("an idle helper keeps spinning")
		}
	}
}

func allParked() bool {
	for id := range workers.states {
		if workers.states[id].Load() == awake {
			return false
		}
	}
	return true
}

// One frame's steps reuse its job, while helpers that come late may still be looking at the last.
func TestStepsOfEverySizeFollowOneAnotherOnManyThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	var group sync.WaitGroup
	for caller := range 3 {
		group.Go(func() {
			frame := NewFrame(t.Context(), [][]byte{}, 0)
			defer frame.Close()
			for step := range 100 << caller {
				visits := make([]int, step*37%70)
				err := frame.Parallel(len(visits), func(w *Worker, chunk int) {
					if w.Holds != -1 && w.Holds != step {
						t.Error("a worker holds what it made in another step")
					}
					w.Holds = step
					visits[chunk]++
					if chunk%16 == 0 {
						runtime.Gosched()
					}
				})
				if slices.ContainsFunc(visits, func(count int) bool { return count != 1 }) || err != nil {
					t.Errorf("step %d ran its chunks %v times, with error %v", step, visits, err)
				}
			}
		})
	}
	group.Wait()
}

func TestAJobWakesOnlyTheHelpersThatItCanUse(t *testing.T) {
	useThreads(t)
	if err := runParallel(t.Context(), 0, testThreads, func(*Worker, int) {}); err != nil || !soon(allParked) {
		t.Fatal("an idle helper keeps spinning", err)
	}
	err := runParallel(t.Context(), 2, 8, func(*Worker, int) {
		if workers.states[2].Load() == awake {
			panic("a second helper is awake")
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFailureStopsTheJobAndSparesThePool(t *testing.T) {
	useThreads(t)
	const chunks = 1 << 30
	for _, threads := range []int{1, testThreads} {
		for _, c := range []struct {
			fail func(cancel func())
			want error
			text string
		}{
			{func(func()) { fault.Raise(fault.ErrIndex, "index 7") }, fault.ErrIndex, "index 7"},
			{func(func()) { panic("a bug") }, fault.ErrBackend, "a bug"},
			{func(cancel func()) { cancel() }, context.Canceled, ""},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			var started, running atomic.Int64
			err := runParallel(ctx, threads, chunks, func(*Worker, int) {
				running.Add(1)
				defer running.Add(-1)
				if started.Add(1) == 1000 {
					c.fail(cancel)
				}
			})
			if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) || started.Load() == chunks || running.Load() != 0 {
				t.Errorf("%d threads: got %v after %d chunks, with %d still running", threads, err, started.Load(), running.Load())
			}
			cancel()
		}
	}
}
