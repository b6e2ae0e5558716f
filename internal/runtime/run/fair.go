package run

import (
	"context"
	"runtime"
	"runtime/pprof"
	"time"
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
		workers.callers.Add(1)
	}
}

// unregister offers the processors of a caller that has finished to the jobs of the others.
func (p *pool) unregister(processors int) {
	if callers := int(p.callers.Add(-1)); callers > 0 && 2*callers <= processors && p.anyOpen() {
		p.posted.Add(1)
		p.wakeHelpers(min(processors-callers, mostHelpers))
	}
}

// helperQuota returns how many helpers j may have now. Each caller has an equal share of the processors:
// a helper beyond those would only take one from another caller, and keep its own waiting.
func (j *job) helperQuota() int {
	share := j.frame.processors
	if callers := int(workers.callers.Load()); callers > 1 {
		share = max(share/callers, 1)
	}
	return min(share, len(j.ranges)) - 1
}

// assist works on j for as long as it has a place for this helper, and reports whether it had one.
func (j *job) assist(w *Worker, home int) bool {
	place := int(j.joined.Add(1))
	admitted := place <= j.helperQuota()
	if admitted && j.labels != nil {
		pprof.SetGoroutineLabels(j.labels)
		defer pprof.SetGoroutineLabels(context.Background())
	}
	if !admitted || !j.work(w, home, place) {
		j.joined.Add(-1)
	}
	return admitted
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
