//go:build integration

package export_test

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
)

func TestONNXRuntimeServesManySizes(t *testing.T) {
	checkAnySize(t, onnxtest.ONNXRuntime(t), [2]int{1, 1}, [2]int{2, 2}, [2]int{3, 7}, [2]int{4, 4})
}

func TestSlowRandomGraphsInONNXRuntime(t *testing.T) {
	checkRandomGraphs(t, onnxtest.ONNXRuntime(t), 10**exportedGraphs)
}
