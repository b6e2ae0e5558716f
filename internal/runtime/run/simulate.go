package run

import "context"

// A Simulator stands in for the workers, to estimate how a program would run on more processors than there are.
type Simulator interface {
	// Step is told that a step begins, with its labels for the profiler.
	Step(labels context.Context)
	// Parallel must call body once for each chunk.
	Parallel(f *Frame, chunks, threads int, body func(w *Worker, chunk int))
}

var simulator Simulator

// Simulate hands all steps to s, or back to the workers if it is nil. Nothing may be running.
func Simulate(s Simulator) { simulator = s }
