//go:build integration

package conformance

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/pjrt"
)

var sampleSize = flag.Int("sample", casesPerModule, "how many of each family's cases -sample-on takes")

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
	trials := sampleOf(trialsOf(cases), *sampleSize)
	failures := xlaReplay{t, fs, device}.judge(trials)
	t.Logf("%d cases, %d failed", len(trials), len(failures))
	for _, number := range slices.Sorted(maps.Keys(failures)) {
		t.Errorf("case %d, %v: %s", number, &cases[number], failures[number])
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
