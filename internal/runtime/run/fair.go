package run

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

type threadsKey struct{}

// WithThreads returns a context whose frames use at most so many threads.
func WithThreads(ctx context.Context, threads int) context.Context {
	return context.WithValue(ctx, threadsKey{}, threads)
}

// register counts f among the callers that divide the processors, until it closes.
// A frame with no buffers only packs weights, between evaluations that are counted themselves.
func (f *Frame) register() {
	if !f.registered && f.Buffers != nil {
		f.registered = true
		f.caller.turnBegan = time.Now()
		workers.demand.Add(int32(f.threads - 1))
		workers.callers.Add(1)
	}
}

// unregister offers the processors of a caller that has finished to the jobs of the others.
func (p *pool) unregister(f *Frame) {
	p.demand.Add(int32(1 - f.threads))
	if callers := int(p.callers.Add(-1)); callers > 0 && 2*callers <= f.processors && p.anyOpen() {
		p.posted.Add(1)
		p.wakeHelpers(p.wanted())
	}
}

// helperQuota returns how many helpers j may have now. Each caller has an equal share of the processors:
// a helper beyond those would only take one from another caller, and keep its own waiting.
func (j *job) helperQuota() int {
	share := j.frame.processors
	if callers := int(workers.callers.Load()); callers > 1 {
		share = max(share/callers, 1)
	}
	return min(share, int(j.threads.Load())) - 1
}

// assist works on the job in a slot for as long as it has a seat for this helper, and reports whether it had one.
// The helper stands up before it yields, since the caller must not wait for one that is in the scheduler's queue.
func (j *job) assist(slot *atomic.Pointer[job], w *Worker, id int) (worked bool) {
	for base := int64(-1); ; w.yield() {
		number := j.sit(id)
		if number == 0 {
			return worked
		}
		finished := true
		// The caller closes the job and then looks at the seats, so one of the two sees the other.
		if slot.Load() == j && number < int(j.threads.Load()) {
			if base != j.base {
				base, w.Holds = j.base, -1
			}
			worked, finished = true, j.workInLabels(w, number)
			// An idle helper must not keep the buffers alive, nor memory that a test will unmap.
			w.Frame = nil
			if memory.Guarded() {
				w.scratch, w.Holds = nil, -1
			}
		}
		j.seats[number].occupied.Store(false)
		if finished {
			return worked
		}
	}
}

// sit returns the seat that a helper has taken, or 0. With one caller it is the same in every step, as are its rows.
func (j *job) sit(id int) int {
	quota := j.helperQuota()
	if id > quota && workers.callers.Load() <= 1 {
		return 0
	}
	for i := range quota {
		number := 1 + (id-1+i)%quota
		if s := &j.seats[number]; !s.occupied.Load() && s.occupied.CompareAndSwap(false, true) {
			return number
		}
	}
	return 0
}

func (j *job) workInLabels(w *Worker, home int) (finished bool) {
	if j.labels != nil {
		pprof.SetGoroutineLabels(j.labels)
		defer pprof.SetGoroutineLabels(context.Background())
	}
	return j.work(w, home)
}

// longestTurn bounds the wait of other goroutines and of timers, a context's among
// them, while a job has every processor. Go itself would step in only after 10 to 20 ms.
// A caller that has helpers yields too, since a timer waits for the processor that set it.
const longestTurn = time.Millisecond

// turnIsOver is asked after each chunk, and now and then reads the clock.
func (w *Worker) turnIsOver() bool {
	const chunksPerReading = 4
	w.chunks++
	return w.chunks%chunksPerReading == 0 && time.Since(w.turnBegan) > longestTurn
}

func (w *Worker) yield() {
	runtime.Gosched()
	w.turnBegan = time.Now()
}
