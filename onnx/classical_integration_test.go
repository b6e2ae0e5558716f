//go:build integration

package onnx_test

import (
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

func TestSlowConvertedModelsAndNodeTestsOfOtherValues(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "all.zip")
	pythontest.Run(t, "../tools/reference/onnx_ml_cases.py", "all", archive)
	checkClassical(t, archive)
}
