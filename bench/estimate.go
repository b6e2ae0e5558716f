package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenon-ml/tenon/bench/internal/schedule"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// parseThreadCounts reads a list such as "16,64".
func parseThreadCounts(list string) (counts []int, err error) {
	const mostThreads = 1024
	for word := range strings.SplitSeq(list, ",") {
		count, err := strconv.Atoi(word)
		if err != nil || count < 1 || count > mostThreads {
			return nil, fmt.Errorf("%q is not a number of threads from 1 to %d", word, mostThreads)
		}
		counts = append(counts, count)
	}
	return counts, nil
}

// estimate prints how Tenon would run each workload on numbers of threads that this machine need not have.
// Where it has them, the measured time stands beside the estimate.
func estimate(ctx context.Context, s settings, out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "workload\tthreads\twork µs\tlongest path µs\tbusy\tspeed-up\tmeasured µs\tmost idle in")
	for _, w := range s.workloads {
		progress("%s", w.name)
		task, err := w.task(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		// The speed-up is over the least work of any plan so far, so neither repeated packing nor drift adds to it.
		alone := time.Duration(math.MaxInt64)
		for _, threads := range slices.Compact(append([]int{1}, s.estimated...)) {
			e, measured, err := estimateOn(w, task, threads, s.rounds)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			alone = min(alone, e.Work)
			_, _ = fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%.0f%%\t%.1f\t%s\t%s\n", w.name, threads, e.Work.Microseconds(),
				e.Path.Microseconds(), 100*e.Busy(), float64(alone)/float64(e.Path), measured, mostIdle(e))
		}
	}
	return table.Flush()
}

// estimateOn loads a workload afresh, so that its plans are made for so many threads.
func estimateOn(w workload, task wire.Task, threads, rounds int) (e schedule.Estimate, measured string, err error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	task.Folder, err = os.MkdirTemp("", "tenon-bench-")
	if err != nil {
		return e, "", err
	}
	defer func() { _ = os.RemoveAll(task.Folder) }()

	recorder := schedule.NewRecorder(threads)
	var call func() error
	err = recorder.Rehearse(func() error {
		inputs, constants := w.arrays()
		variants, err := loadTenon(task, inputs, constants)
		if call = variants[tenonVariant].Call; err != nil || call == nil {
			return cmp.Or(err, fmt.Errorf("there is no program %s", task.Program))
		}
		return call() // which compiles
	})
	runtime.GC()
	var times []float64
	for round := 0; round < rounds && err == nil; round++ {
		if err = recorder.Record(call); err == nil && threads <= runtime.NumCPU() {
			began := time.Now()
			err = call()
			times = append(times, float64(time.Since(began).Microseconds()))
			measured = fmt.Sprintf("%.0f", slices.Min(times))
		}
	}
	return recorder.Estimate(), measured, err
}

// mostIdle names the kinds of step in which the threads wait longest, with their shares of all the threads' time.
func mostIdle(e schedule.Estimate) string {
	const mostNamed, leastShare = 4, 0.01
	steps := slices.SortedFunc(maps.Keys(e.Idle), func(a, b string) int { return cmp.Compare(e.Idle[b], e.Idle[a]) })
	var named []string
	for _, step := range steps[:min(len(steps), mostNamed)] {
		if share := float64(e.Idle[step]) / float64(e.Path) / float64(e.Threads); share >= leastShare {
			named = append(named, fmt.Sprintf("%s %.0f%%", step, 100*share))
		}
	}
	return strings.Join(named, ", ")
}
