package lists_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/lists"
)

func TestReplaceIsThatOfSlices(t *testing.T) {
	for length := range 5 {
		for to := range length + 1 {
			for from := range to + 1 {
				for count := range 4 {
					list, values := []int{1, 2, 3, 4}[:length], []int{7, 8, 9}[:count]
					want := slices.Replace(slices.Clone(list), from, to, values...)
					if got := lists.Replace(list, from, to, values...); !slices.Equal(got, want) {
						t.Errorf("%d values for %d:%d of %d: got %v, want %v", count, from, to, length, got, want)
					}
				}
			}
		}
	}
}

func TestSortingKeepsTheOrderOfEquals(t *testing.T) {
	got := []int{31, 12, 33, 14, 25, 16}
	lists.SortStableFunc(got, func(a, b int) int { return cmp.Compare(a/10, b/10) })
	if want := []int{12, 14, 16, 25, 31, 33}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
