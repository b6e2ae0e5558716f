package native_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// Many indices are used where they lie, unless one must be wrapped. A loop's body meets both cases in one call.
func TestManyIndicesAreCheckedAndLeftAsTheyAre(t *testing.T) {
	const rows, count, size = 4, 1<<15 + 3, 11
	indices, want := make([]int64, rows*count), make([]float32, rows*count)
	for i := range indices {
		indices[i], want[i] = int64(i*7%size), float32(i*7%size)
	}
	indices[2*count-1] -= size
	indices[2*count+5] -= size
	enginetest.EachBackend(t, func(t *testing.T) {
		table, given := tenon.Arange(tenon.F32, 0, size, 1), slices.Clone(indices)
		_, got := tenon.Scan(func(carry, row tensor) (tensor, tensor) { return carry, table.Take(0, row) },
			table, tenon.Wrap(given, rows, count), 0)
		tenontest.Within(t, got, tenon.FromSlice(want, rows, count), tenontest.Tolerance{})
		tenontest.Within(t, table.Take(0, tenon.Wrap(given[:count])), tenon.FromSlice(want[:count]), tenontest.Tolerance{})
		if !slices.Equal(given, indices) {
			t.Error("the indices were changed")
		}
		for _, at := range []int{0, 6, count - 1} {
			bad := slices.Clone(indices[:count])
			bad[at] = size
			if err := tenon.Eval(t.Context(), table.Take(0, tenon.Wrap(bad))); !errors.Is(err, tenon.ErrIndex) {
				t.Errorf("an index past the end at %d gave %v", at, err)
			}
		}
	})
}
