package run

// fewestOddThreads is where halving an odd number of threads starts to waste little enough.
const fewestOddThreads = 7

// SideBySide returns the step that runs two independent steps of equal work at once, each on half of the threads.
// If both fail, the error is the first one's.
func SideBySide(first, second Step) Step {
	steps := [2]Step{first, second}
	return func(f *Frame) error {
		threads := f.Threads()
		if threads%2 == 1 && threads < fewestOddThreads {
			if err := first(f); err != nil {
				return err
			}
			return second(f)
		}
		var errs [2]error
		err := f.Parallel(len(steps), func(_ *Worker, i int) { errs[i] = f.runOnHalf(steps[i], i == 0) })
		for _, own := range errs {
			if own != nil {
				return own
			}
		}
		return err
	}
}

// runOnHalf gives a step a frame of its own. One of the two halves counts among the pool's callers in place of f.
func (f *Frame) runOnHalf(step Step, standsForF bool) error {
	half := NewFrame(f.ctx, f.Buffers, f.threads/2)
	half.Extents, half.labels = f.Extents, f.labels
	half.processors, half.registered = f.processors, standsForF
	defer func() {
		half.labels = nil // they stay on the goroutine for as long as f has them
		half.registered = half.registered && !standsForF
		half.Close()
	}()
	return half.Run(step)
}
