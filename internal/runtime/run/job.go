package run

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// job is one call of Parallel.
type job struct {
	frame  *Frame
	body   func(w *Worker, chunk int)
	labels context.Context
	ranges []chunkRange
	joined atomic.Int32 // helpers that have a place
	left   atomic.Int64 // chunks not finished; each worker subtracts its total once
	err    atomic.Pointer[error]

	visitors atomic.Int32 // helpers that may be reading it; see visit
}

// chunkRange holds the chunks that one worker starts on. Others steal from it when they run out.
// Having a cache line each keeps the workers' claims from contending.
type chunkRange struct {
	next atomic.Int64
	end  int64
	_    [112]byte
}

// idleJob returns a job that no helper is looking at. The last one's helpers may be just leaving, so two take turns.
func (f *Frame) idleJob(threads int) *job {
	f.jobs[0], f.jobs[1] = f.jobs[1], f.jobs[0]
	if j := f.jobs[0]; j == nil || j.visitors.Load() != 0 || cap(j.ranges) < threads {
		f.jobs[0] = &job{ranges: make([]chunkRange, threads)}
	}
	f.jobs[0].ranges = f.jobs[0].ranges[:threads]
	return f.jobs[0]
}

func (f *Frame) share(chunks, threads int, body func(w *Worker, chunk int)) error {
	f.register()
	j := f.idleJob(threads)
	j.frame, j.body, j.labels = f, body, f.labels
	j.joined.Store(0)
	j.err.Store(nil)
	for i := range j.ranges {
		j.ranges[i].next.Store(int64(chunks) * int64(i) / int64(threads))
		j.ranges[i].end = int64(chunks) * int64(i+1) / int64(threads)
	}
	j.left.Store(int64(chunks))

	slot := workers.post(j, j.helperQuota())
	j.work(&f.caller, 0, 0)
	if slot != nil {
		slot.Store(nil)
	}
	for spins := 1; j.left.Load() != 0; spins++ {
		switch {
		case spins > 64*spinsPerYield:
			time.Sleep(20 * time.Microsecond) // the helper has lost its processor, or has a long chunk
		case spins%spinsPerYield == 0:
			runtime.Gosched()
		default:
			pause()
		}
	}
	if err := j.err.Load(); err != nil {
		return *err
	}
	if f.Cancelled() {
		return f.ctx.Err()
	}
	return nil
}

// work claims chunks until none is left. After a failure it still claims them, so that the count ends at 0.
// A helper, whose place is above 0, stops sooner if other callers come to need its processor.
func (j *job) work(w *Worker, home, place int) (stayed bool) {
	w.Frame, w.Holds = j.frame, -1
	guarded := memory.Guarded() // asked now, since a helper that yields may outlast the call
	claimed, stayed := int64(0), true
	for i := range j.ranges {
		r := &j.ranges[(home+i)%len(j.ranges)]
		for stayed && r.next.Load() < r.end {
			if j.err.Load() != nil || j.frame.Cancelled() {
				claimed += max(r.end-r.next.Swap(r.end), 0)
			} else if chunk := r.next.Add(1) - 1; chunk < r.end {
				j.runChunk(w, int(chunk))
				claimed++
			}
			if w.turnIsOver() && (place > 0 || j.helperQuota() > 0) {
				j.left.Add(-claimed) // the caller must not wait for a helper that is in the queue
				claimed = 0
				w.yield()
				stayed = place <= j.helperQuota()
			}
		}
	}
	if guarded {
		w.scratch = nil
	}
	w.Frame = nil // an idle helper must not keep the buffers alive
	j.left.Add(-claimed)
	return stayed
}

func (j *job) runChunk(w *Worker, chunk int) {
	defer func() {
		if r := recover(); r != nil {
			err := errorOf(r)
			j.err.CompareAndSwap(nil, &err)
		}
	}()
	j.body(w, chunk)
}
