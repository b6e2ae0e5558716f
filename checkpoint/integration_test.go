//go:build integration

package checkpoint_test

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

func TestPythonOpensACheckpoint(t *testing.T) {
	pythontest.Run(t, "../tools/reference/checkpoint_cases.py", saved(t, sample()))
}
