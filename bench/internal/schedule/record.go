// Package schedule estimates how a program would run on more threads than there are processors. It runs the tasks
// that were planned for those threads one after another, times each, and then plays the worker pool on the times.
package schedule

import (
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// A Recorder times the calls of one program.
type Recorder struct {
	threads int
	calls   [][]Phase

	lock   sync.Mutex // held while tasks run
	worker run.Worker
	step   string
	since  time.Time // the end of the last phase
	phases []Phase
}

// NewRecorder returns the recorder for a program that is planned for so many threads.
func NewRecorder(threads int) *Recorder { return &Recorder{threads: threads} }

// Rehearse runs call without the workers, and keeps no times.
func (r *Recorder) Rehearse(call func() error) error {
	run.Simulate(r)
	defer run.Simulate(nil)
	r.step, r.since, r.phases = "between steps", time.Now(), nil
	err := call()
	r.endSerial()
	return err
}

// Record runs call and keeps its times.
func (r *Recorder) Record(call func() error) error {
	err := r.Rehearse(call)
	r.calls = append(r.calls, r.phases)
	return err
}

// endSerial counts all the time since the last phase as work for one thread.
func (r *Recorder) endSerial() {
	now := time.Now()
	r.phases = append(r.phases, Phase{Step: r.step, Threads: 1, Tasks: []time.Duration{now.Sub(r.since)}})
	r.since = now
}

// Step implements run.Simulator. A step inside a task is part of that task.
func (r *Recorder) Step(labels context.Context) {
	if !r.lock.TryLock() {
		return
	}
	defer r.lock.Unlock()
	r.endSerial()
	kernel, _ := pprof.Label(labels, "tenon_kernel")
	shape, _ := pprof.Label(labels, "tenon_shape")
	r.step = fmt.Sprint(kernel, " ", shape)
	r.since = time.Now()
}

// Parallel implements run.Simulator. Each thread's range starts with nothing packed, as it would on that thread.
func (r *Recorder) Parallel(f *run.Frame, chunks, threads int, body func(w *run.Worker, chunk int)) {
	if !r.lock.TryLock() {
		_ = f.Serial(chunks, body) // the frame sees for itself that it was cancelled
		return
	}
	defer r.lock.Unlock()
	r.endSerial()
	tasks := make([]time.Duration, chunks)
	r.phases = append(r.phases, Phase{Step: r.step, Threads: threads, Tasks: tasks})
	r.worker.Frame = f
	began := time.Since(r.since)
	for thread := range threads {
		r.worker.Holds = -1
		for chunk := run.FirstChunk(thread, threads, chunks); chunk < run.FirstChunk(thread+1, threads, chunks); chunk++ {
			body(&r.worker, chunk)
			ended := time.Since(r.since)
			tasks[chunk], began = ended-began, ended
		}
	}
	r.worker.Frame, r.since = nil, time.Now()
}

// Estimate gives each task its least time over the calls that had the same tasks as the last.
// The slowest of many tasks ends a phase, so noise in their times would count as imbalance.
func (r *Recorder) Estimate() Estimate {
	if len(r.calls) == 0 {
		return Estimate{}
	}
	last := r.calls[len(r.calls)-1]
	for _, call := range r.calls {
		if !slices.EqualFunc(call, last, func(a, b Phase) bool { return len(a.Tasks) == len(b.Tasks) }) {
			continue
		}
		for i, phase := range call {
			for task, took := range phase.Tasks {
				last[i].Tasks[task] = min(last[i].Tasks[task], took)
			}
		}
	}
	return Play(last, r.threads)
}
