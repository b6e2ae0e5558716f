package machine

const (
	// LeastSharedCycles is the work below which waking another thread costs more than it saves.
	LeastSharedCycles = 20_000
	// BytesPerCycle is how fast a worker reads from main memory, counting the wait at each start.
	BytesPerCycle = 3
	// TasksPerThread is enough for the threads to end a step together.
	TasksPerThread = 8
	// ShortestTask is the least work, in cycles, that is worth one more thread in a step that is shared anyway.
	ShortestTask = 2_500
	// longestTask bounds, in cycles, how long the other threads wait for a step's last task.
	longestTask = 100_000
)

// CyclesPerTask returns the size of task for a step that takes so many cycles in all.
func (d *Description) CyclesPerTask(cycles int) int {
	return min(max(cycles/(TasksPerThread*d.Threads), d.LeastCyclesPerTask(cycles)), longestTask)
}

// LeastCyclesPerTask makes the handing out of tasks cheap, unless that would leave threads without one.
func (d *Description) LeastCyclesPerTask(cycles int) int {
	return min(max(cycles/d.Threads, ShortestTask), LeastSharedCycles/2)
}

// Tasks returns how many tasks of at least a size a step has, such that no thread has more than another.
func (d *Description) Tasks(cycles, cyclesPerTask int) int {
	tasks := max(cycles/cyclesPerTask, 1)
	if tasks > d.Threads {
		tasks -= tasks % d.Threads
	}
	return tasks
}
