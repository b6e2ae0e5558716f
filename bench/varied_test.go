package main

import (
	"slices"
	"testing"
)

func TestNoSizeIsTimedTwice(t *testing.T) {
	for _, w := range variedWorkloads {
		for _, count := range []int{2, 6, 10, 120} {
			turns, err := w.sizes.turns(count)
			if err != nil || len(turns) != count {
				t.Fatalf("%s has %d of %d turns: %v", w.name, len(turns), count, err)
			}
			all := slices.Sorted(slices.Values(slices.Concat(turns...)))
			if all[0] < w.sizes.first || all[len(all)-1] >= w.sizes.end || len(slices.Compact(all)) != count*len(turns[0]) {
				t.Errorf("%s has the sizes %v", w.name, turns)
			}
		}
		if _, err := w.sizes.turns(1000); err == nil {
			t.Errorf("%s took more rounds than it has sizes", w.name)
		}
	}
}
