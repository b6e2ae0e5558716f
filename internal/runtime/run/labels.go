package run

import (
	"context"
	"runtime/pprof"
)

// Labels returns the profiler's labels in the frame's context, as keys and values in turn. Without any,
// a frame must leave its goroutine's labels alone: they cannot be read, and so could not be put back.
func (f *Frame) Labels() (pairs []string) {
	pprof.ForLabels(f.ctx, func(key, value string) bool {
		pairs = append(pairs, key, value)
		return true
	})
	if simulator != nil {
		pairs = append(pairs, "tenon_simulated", "true")
	}
	return pairs
}

// Label gives every thread that works for f the labels of a context, until the next Label or Close.
func (f *Frame) Label(labelled context.Context) {
	f.labels = labelled
	pprof.SetGoroutineLabels(labelled)
	if simulator != nil {
		simulator.Step(labelled)
	}
}
