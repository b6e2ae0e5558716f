// Package pythontest runs Python for integration tests.
package pythontest

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Run runs the Python that TENON_PYTHON names, and returns what it prints. It fails the test if Python fails.
func Run(t testing.TB, args ...string) string {
	t.Helper()
	python := os.Getenv("TENON_PYTHON")
	if python == "" {
		t.Fatal("set TENON_PYTHON to a Python that has the packages in tools/reference/requirements.txt")
	}
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), python, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}
