//go:build integration

package npy_test

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

func TestNumPyOpensWhatSaveWrites(t *testing.T) {
	pythontest.Run(t, "../tools/reference/npy_cases.py", "check", savedCopies(t))
}
