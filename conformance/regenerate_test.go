//go:build integration

package conformance

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

// TestStoredValuesAreCurrent allows each case's own tolerance, since the libraries
// differ in the last bits between processors.
func TestStoredValuesAreCurrent(t *testing.T) {
	folder := t.TempDir()
	pythontest.Run(t, "../tools/reference/generate.py", "--out", folder)
	for _, family := range families(t) {
		t.Run(family, func(t *testing.T) {
			stored, fresh := readFamily(t, "testdata", family), readFamily(t, folder, family)
			if len(stored) != len(fresh) {
				t.Fatalf("%d cases are stored, but generate.py writes %d", len(stored), len(fresh))
			}
			for i := range stored {
				compareCases(labelled{t, stored[i].String()}, &stored[i], &fresh[i])
			}
		})
	}
}

func compareCases(t testing.TB, stored, fresh *testCase) {
	sameInput := func(a, b storedTensor) bool {
		return reflect.DeepEqual(a.recipe, b.recipe) && bytes.Equal(a.data, b.data)
	}
	if stored.String() != fresh.String() || !slices.EqualFunc(stored.Inputs, fresh.Inputs, sameInput) ||
		stored.Error != fresh.Error || len(stored.Want) != len(fresh.Want) || !reflect.DeepEqual(stored.Close, fresh.Close) {
		t.Errorf("generate.py writes another case here: %v", fresh)
		return
	}
	for i, want := range fresh.Want {
		if want.Digest == nil {
			stored.Want[i].matches(t, want.tensor(), stored.Close)
		} else if !reflect.DeepEqual(want, stored.Want[i]) {
			t.Errorf("generate.py writes another shape or checksum for result %d", i)
		}
	}
}
