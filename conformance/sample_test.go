//go:build integration

package conformance

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/pjrt"
)

var (
	sampleSize = flag.Int("sample", 64, "how many of each family's cases -sample-on takes")
	sampleTime = flag.Duration("sample-for", time.Hour, "the time after which -sample-on starts no more cases")
)

// casesPerTally are few, since some take seconds to compile.
const casesPerTally = 8

func init() {
	flag.Func("sample-on", "replay a sample of the cases on this `device`, such as cuda", func(name string) error {
		replayElsewhere = func(t *testing.T, fs functions, cases []testCase) { replaySample(t, name, fs, cases) }
		return nil
	})
}

// replaySample is for bench/gpu, which reads what it logs.
func replaySample(t *testing.T, name string, fs functions, cases []testCase) {
	device, err := pjrt.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	began, judged, failed := time.Now(), 0, 0
	for trials := range slices.Chunk(sampleOf(trialsOf(cases), *sampleSize), casesPerTally) {
		for _, c := range trials {
			t.Logf("trying %d, %v", c.number, c.testCase) // for when the process dies
		}
		failures := xlaReplay{t, fs, device}.judge(trials)
		for _, number := range slices.Sorted(maps.Keys(failures)) {
			t.Errorf("case %d, %v: %s", number, &cases[number], failures[number])
		}
		judged, failed = judged+len(trials), failed+len(failures)
		t.Logf("%d cases, %d failed", judged, failed)
		if time.Since(began) > *sampleTime {
			return
		}
	}
}

// sampleOf takes a case of each operation in turn. It leaves out bad shapes and types, which reach no device.
func sampleOf(trials []trial, size int) []trial {
	trials = slices.DeleteFunc(trials, func(c trial) bool { return c.Error == "ErrShape" || c.Error == "ErrDType" })
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(trials), func(i, j int) { trials[i], trials[j] = trials[j], trials[i] })
	taken, turn := map[string]int{}, map[int]int{}
	for _, c := range trials {
		turn[c.number] = taken[c.Op]
		taken[c.Op]++
	}
	slices.SortStableFunc(trials, func(a, b trial) int { return turn[a.number] - turn[b.number] })
	return trials[:min(size, len(trials))]
}
