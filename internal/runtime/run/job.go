package run

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// job is a frame's calls of Parallel, one at a time. The threads share no counter, which would take each in turn:
// until one runs out of chunks, it writes only to its own seat.
type job struct {
	frame   *Frame
	seats   []seat       // the caller has the first
	threads atomic.Int32 // the seats in use; it is set after the fields below

	// A helper reads these only from a seat that is in use, and once it has seen that the job is still open.
	body   func(w *Worker, chunk int)
	labels context.Context
	chunks int
	base   int64 // the chunks of earlier calls
	err    atomic.Pointer[error]

	_       [128]byte
	drained atomic.Bool // no chunk is left to start
}

// seat is one thread's place in a job, with the range of chunks that it starts on. Others steal
// from that when they run out. It has its cache lines to itself.
type seat struct {
	claimed  atomic.Int64 // past the job's base, so that the caller need not reset it
	occupied atomic.Bool
	_        [116]byte
}

// FirstChunk returns where the range of one of so many threads starts.
func FirstChunk(thread, threads, chunks int) int {
	return int(int64(chunks) * int64(thread) / int64(threads))
}

func (f *Frame) share(chunks, threads int, body func(w *Worker, chunk int)) error {
	f.register()
	if f.job == nil {
		f.job = &job{frame: f, seats: make([]seat, f.threads)}
	}
	j := f.job
	j.base += int64(j.chunks)
	j.body, j.labels, j.chunks = body, f.labels, chunks
	j.drained.Store(false)
	j.threads.Store(int32(threads))

	slot := workers.post(j)
	f.caller.Holds = -1
	for !j.work(&f.caller, 0) {
		f.caller.yield()
	}
	if memory.Guarded() {
		f.caller.scratch = nil
	}
	if slot != nil {
		slot.Store(nil)
	}
	for i := 1; i < threads; i++ {
		j.seats[i].waitUntilFree()
	}
	if err := j.err.Load(); err != nil {
		j.err.Store(nil)
		return *err
	}
	if f.Cancelled() {
		return f.ctx.Err()
	}
	return nil
}

func (s *seat) waitUntilFree() {
	for spins := 1; s.occupied.Load(); spins++ {
		switch {
		case spins > 64*spinsPerYield:
			time.Sleep(20 * time.Microsecond) // the helper has lost its processor, or has a long chunk
		case spins%spinsPerYield == 0:
			runtime.Gosched()
		default:
			pause()
		}
	}
}

// work runs chunks, from a seat's own range first. It reports false if the worker's turn ended before they did.
func (j *job) work(w *Worker, home int) (finished bool) {
	w.Frame = j.frame
	threads := int(j.threads.Load())
	for i := 0; i < threads && !j.drained.Load(); i++ {
		number := (home + i) % threads
		first, end := FirstChunk(number, threads, j.chunks), FirstChunk(number+1, threads, j.chunks)
		for j.err.Load() == nil && !j.frame.Cancelled() {
			chunk := first + j.seats[number].claim(j.base, end-first)
			if chunk == end {
				break
			}
			j.runChunk(w, chunk)
			if w.turnIsOver() && (home > 0 || j.helperQuota() > 0) {
				return false
			}
		}
	}
	if !j.drained.Load() {
		j.drained.Store(true) // which spares the others a look at every seat
	}
	return true
}

// claim returns the next of the seat's count chunks, or count if none is left.
func (s *seat) claim(base int64, count int) int {
	for {
		old := s.claimed.Load()
		next := max(old-base, 0)
		if next == int64(count) || s.claimed.CompareAndSwap(old, base+next+1) {
			return int(next)
		}
	}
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
