package schedule

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
)

const us = time.Microsecond

func equal(threads, tasks int, each time.Duration) Phase {
	return Phase{Threads: threads, Tasks: slices.Repeat([]time.Duration{each}, tasks)}
}

func TestThePathIsTheSlowestThreadOfEachPhase(t *testing.T) {
	for name, c := range map[string]struct {
		phases []Phase
		want   time.Duration
	}{
		"even tasks":          {[]Phase{equal(4, 8, 10*us)}, 22 * us},
		"one task too many":   {[]Phase{equal(4, 5, 10*us)}, 22 * us},
		"serial work in full": {[]Phase{equal(1, 3, 10*us), equal(4, 4, 10*us)}, 42 * us},
		"too few tasks":       {[]Phase{equal(2, 2, 10*us)}, 11 * us},
		// The second thread ends at 2, and takes the second task as if it had to pack as the first did.
		"a thief packs again": {[]Phase{{Threads: 2, Tasks: []time.Duration{9 * us, 4 * us, 1 * us, 1 * us}}}, 12 * us},
		// The helpers have parked, and wake after 20, 40 and 60.
		"waking in series": {[]Phase{equal(1, 1, 1000*us), equal(4, 4, 100*us)}, 1162 * us},
	} {
		if got := Play(c.phases, 4).Path; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestARecordedCallHasTheTasksForItsThreadsAndTheRightResult(t *testing.T) {
	const threads, size = 16, 256
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	x := tenon.FromSlice(slices.Repeat([]float32{1}, size*size), size, size)
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(x) })
	r := NewRecorder(threads)
	err := r.Record(func() error {
		y, err := f.Call(t.Context(), x)
		if err != nil {
			return err
		}
		values, err := tenon.Data[float32](y)
		if err == nil && (slices.Min(values) != size || slices.Max(values) != size) {
			t.Error("a task did not run")
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(r.calls[0], func(p Phase) bool { return p.Threads == threads }) {
		t.Errorf("no phase of %d has every thread", len(r.calls[0]))
	}
}
