//go:build integration

package dtype

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

func TestStoredChecksumsAreCurrent(t *testing.T) {
	fresh := pythontest.Run(t, "../../../tools/reference/minifloat_checksums.py")
	if stored, err := os.ReadFile(checksumsFile); err != nil || !slices.Equal(strings.Fields(string(stored)), strings.Fields(fresh)) {
		t.Errorf("%s (error %v) should hold\n%s", checksumsFile, err, fresh)
	}
}
