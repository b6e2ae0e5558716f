// Package run executes prepared steps: it has the workers, and the memory that generated code runs from.
package run

import (
	"context"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Step is one prepared step of a plan.
type Step func(f *Frame) error

// Frame is one run of a plan. It belongs to the goroutine that made it.
type Frame struct {
	Buffers [][]byte // by the plan's numbering
	Shared  []byte   // see Share
	Extents []int    // the value of each plan.Extent, if the plan has padding
	Cold    []int    // the buffers of results that are unlikely to be in any cache

	ctx        context.Context
	done       <-chan struct{}
	labels     context.Context // see Label
	threads    int
	processors int // 0 until Threads is called
	registered bool
	_          [128]byte // helpers read the fields above for each chunk, while the caller writes its own
	caller     Worker
	job        *job
}

// NewFrame returns a frame that uses at most threads threads, unless that is 0,
// and no more than GOMAXPROCS or than [WithThreads] allows.
func NewFrame(ctx context.Context, buffers [][]byte, threads int) *Frame {
	return &Frame{Buffers: buffers, ctx: ctx, done: ctx.Done(), threads: threads}
}

// Renew is NewFrame in the memory of a spare frame, which may be nil.
func (f *Frame) Renew(ctx context.Context, buffers [][]byte, threads int) *Frame {
	if f == nil || memory.Guarded() {
		return NewFrame(ctx, buffers, threads)
	}
	f.Buffers, f.ctx, f.done, f.threads = buffers, ctx, ctx.Done(), threads
	return f
}

// Spare closes the frame and returns it for Renew, with its scratch memory. It returns
// nil if the frame holds more than that, or if a helper may still be looking at it.
func (f *Frame) Spare() *Frame {
	const mostScratch = 32 << 10
	holdsMore := f.labels != nil || f.Shared != nil || cap(f.caller.scratch) > mostScratch
	if f.processors != 0 || holdsMore || memory.Guarded() {
		f.Close()
		return nil
	}
	f.Buffers, f.Extents, f.Cold = nil, nil, nil
	f.ctx, f.done = nil, nil
	return f
}

// Threads returns how many threads Parallel may use.
func (f *Frame) Threads() int {
	// Asking the scheduler takes its lock, which a small program need never do.
	if f.processors == 0 {
		f.processors = runtime.GOMAXPROCS(0)
		if f.threads == 0 || f.threads > f.processors {
			f.threads = f.processors
		}
		if most, _ := f.ctx.Value(threadsKey{}).(int); most > 0 {
			f.threads = min(f.threads, most)
		}
	}
	return f.threads
}

// Share makes Shared at least so long. It is scratch memory that all the workers of one step may use.
func (f *Frame) Share(size int) (err error) {
	if size > cap(f.Shared) {
		f.Shared, err = memory.Arena(size)
	}
	f.Shared = f.Shared[:cap(f.Shared)]
	return err
}

// Close gives back the frame's scratch memory, and its share of the helpers.
func (f *Frame) Close() {
	if f.registered {
		f.registered = false
		workers.unregister(f)
	}
	if f.labels != nil {
		pprof.SetGoroutineLabels(f.ctx)
	}
	if f.Shared != nil {
		memory.RecycleArena(f.Shared)
	}
	if f.caller.scratch != nil {
		memory.RecycleScratch(f.caller.scratch)
	}
}

// Context returns the context of the run.
func (f *Frame) Context() context.Context { return f.ctx }

// Cancelled reports whether the frame's context has ended.
func (f *Frame) Cancelled() bool {
	if f.done == nil {
		return false
	}
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// Poll ends the step, by a panic that Run recovers, if the frame's context has ended. It is for long work in plain Go.
func (f *Frame) Poll() {
	if f.Cancelled() {
		panic(interruption{f.ctx.Err()})
	}
}

type interruption struct{ cause error }

// Run runs a step, and returns a panic inside it as an error.
func (f *Frame) Run(step Step) (err error) {
	if f.Cancelled() {
		return f.ctx.Err()
	}
	defer func() {
		if r := recover(); r != nil {
			err = errorOf(r)
		}
	}()
	return step(f)
}

func errorOf(recovered any) error {
	switch r := recovered.(type) {
	case *fault.Fault:
		return r
	case interruption:
		return r.cause
	}
	return fault.New(fault.ErrBackend, "internal error in a kernel: %v", recovered)
}

// Worker is one thread's share of a call of Parallel.
type Worker struct {
	Frame *Frame
	// Holds is for the step's own use: it may note there what it left in the scratch memory. It starts at -1.
	Holds int

	scratch   []byte
	chunks    uint
	turnBegan time.Time
}

// Scratch returns aligned memory of the worker's own. Asking for the same size again keeps its contents.
func (w *Worker) Scratch(size int) []byte {
	if size > cap(w.scratch) {
		scratch, err := memory.Scratch(size)
		if err != nil {
			panic(err)
		}
		w.scratch = scratch
	}
	return w.scratch[:size]
}

// Parallel calls body once for each chunk from 0 to chunks, on this goroutine and on
// idle workers. Neighbouring chunks tend to go to the same worker, in order.
func (f *Frame) Parallel(chunks int, body func(w *Worker, chunk int)) error {
	switch threads := min(f.Threads(), chunks); {
	case threads <= 1:
		return f.Serial(chunks, body)
	case simulator != nil:
		simulator.Parallel(f, chunks, threads, body)
		return f.ctx.Err()
	default:
		return f.share(chunks, threads, body)
	}
}

// Serial is Parallel on this goroutine alone, for work too small to share.
func (f *Frame) Serial(chunks int, body func(w *Worker, chunk int)) error {
	f.caller.Frame, f.caller.Holds = f, -1
	for chunk := range chunks {
		body(&f.caller, chunk)
		if f.Cancelled() {
			return f.ctx.Err()
		}
	}
	return nil
}
