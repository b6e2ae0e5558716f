//go:build integration

package safetensors_test

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

func TestPythonOpensWhatSaveWrites(t *testing.T) {
	pythontest.Run(t, "../tools/reference/safetensors_cases.py", "check", copyOfPythonFile(t))
}
