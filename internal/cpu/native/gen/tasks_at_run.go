package gen

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Task prepares body for RunTasks. Unlike Step, it leaves the number of tasks to each run, which then allocates nothing.
func (g *Generator) Task(body func(w Workspace, task int)) func(worker *run.Worker, task int) {
	regions, size := g.regions, g.regions+g.FrameBytes
	return func(worker *run.Worker, task int) {
		scratch := worker.Scratch(size)
		body(Workspace{worker, scratch, memory.As[uint64](scratch[regions:])}, task)
	}
}

// RunTasks runs so many tasks, and shares them among the workers if their cycles are worth it.
func RunTasks(f *run.Frame, tasks, cycles int, task func(worker *run.Worker, task int)) error {
	if cycles < machine.LeastSharedCycles {
		return f.Serial(tasks, task)
	}
	return f.Parallel(tasks, task)
}
