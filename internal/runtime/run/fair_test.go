package run

import (
	"bytes"
	"context"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// crowd is a job that goes on until it is stopped, and notes which workers it has.
type crowd struct {
	stop    func()
	workers sync.Map
	chunks  atomic.Int64
}

func startCrowd(ctx context.Context) *crowd {
	ctx, cancel := context.WithCancel(ctx)
	c, running := &crowd{}, &sync.WaitGroup{}
	c.stop = func() { cancel(); running.Wait() }
	running.Go(func() {
		frame := NewFrame(ctx, [][]byte{}, 0)
		defer frame.Close()
		if frame.Labels() != nil {
			frame.Label(pprof.WithLabels(ctx, pprof.Labels("step", "crowd")))
		}
		_ = frame.Parallel(1<<30, func(w *Worker, _ int) { // it ends by being cancelled
			c.workers.Store(w, true)
			c.chunks.Add(1)
			time.Sleep(100 * time.Microsecond)
		})
	})
	return c
}

// size returns the number of workers that run the next hundred chunks.
func (c *crowd) size() (workers int) {
	c.workers.Clear()
	last := c.chunks.Load() + 100
	soon(func() bool { return c.chunks.Load() > last })
	for range c.workers.Range {
		workers++
	}
	return workers
}

func expectSizes(t *testing.T, want int, crowds ...*crowd) {
	t.Helper()
	for _, c := range crowds {
		if !soon(func() bool { return c.size() == want }) {
			t.Errorf("one of %d callers has %d threads, want %d", len(crowds), c.size(), want)
		}
	}
}

func TestCallersShareTheProcessorsEqually(t *testing.T) {
	useThreads(t)
	var crowds []*crowd
	shares := []int{4, 2, 1, 1, 1}
	for _, share := range shares {
		crowds = append(crowds, startCrowd(t.Context()))
		expectSizes(t, share, crowds...)
	}
	for i := len(crowds) - 1; i > 0; i-- {
		crowds[i].stop()
		expectSizes(t, shares[i-1], crowds[:i]...)
	}
	crowds[0].stop()
}

func TestAContextLimitsTheThreads(t *testing.T) {
	useThreads(t)
	for _, c := range []struct{ function, call, want int }{{0, 3, 3}, {2, 3, 2}, {3, 2, 2}, {0, 9, 4}, {3, 0, 3}, {0, -1, 4}} {
		if got := NewFrame(WithThreads(t.Context(), c.call), nil, c.function).Threads(); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestHelpersWearTheLabelsOfTheirJob(t *testing.T) {
	useThreads(t)
	labelled := func() int {
		var dump bytes.Buffer
		if err := pprof.Lookup("goroutine").WriteTo(&dump, 1); err != nil {
			t.Fatal(err)
		}
		count := 0
		for group := range strings.SplitSeq(dump.String(), "\n\n") {
			if strings.Contains(group, `"caller":"test", "step":"crowd"`) && strings.Contains(group, "(*pool).help") {
				count++
			}
		}
		return count
	}
	c := startCrowd(pprof.WithLabels(t.Context(), pprof.Labels("caller", "test")))
	if !soon(func() bool { return labelled() > 0 }) {
		t.Error("no helper has the labels")
	}
	if c.stop(); !soon(func() bool { return labelled() == 0 }) {
		t.Error("an idle helper keeps the labels")
	}
}
