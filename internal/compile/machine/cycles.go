package machine

const (
	// LeastSharedCycles is the work below which waking another thread costs more than it saves.
	LeastSharedCycles = 20_000
	// BytesPerCycle is how fast a worker reads from main memory, counting the wait at each start.
	BytesPerCycle = 3
	// TasksPerThread is enough for the threads to end a step together.
	TasksPerThread = 8
	// longestTask bounds, in cycles, how long the other threads wait for a step's last task.
	longestTask = 100_000
)

// CyclesPerTask returns the size of task for a step that takes so many cycles in all.
func (d *Description) CyclesPerTask(cycles int) int {
	return min(max(cycles/(TasksPerThread*d.Threads), LeastSharedCycles/2), longestTask)
}
