//go:build cuda

package pjrt_test

import (
	"os"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/pjrt"
)

// The plugin checks the names and types of its options before it looks for a GPU.
func TestTheCUDAPluginTakesOurOptions(t *testing.T) {
	for name, value := range map[string]string{
		"JAX_SKIP_CUDA_CONSTRAINTS_CHECK":                "1",
		"JAX_CUDA_VISIBLE_DEVICES":                       "0,2",
		"XLA_PYTHON_CLIENT_PREALLOCATE":                  "false",
		"XLA_CLIENT_MEM_FRACTION":                        "0.5",
		"XLA_PYTHON_CLIENT_ALLOCATOR":                    "bfc",
		"XLA_PYTHON_CLIENT_COLLECTIVE_MEM_SIZE_MB":       "1",
		"XLA_PYTHON_CLIENT_ABORT_COLLECTIVES_ON_FAILURE": "0",
		"XLA_PYTHON_CLIENT_USE_TFRT_GPU_CLIENT":          "0",
	} {
		t.Setenv(name, value)
	}
	_, err := pjrt.Open("cuda")
	if err != nil && !strings.Contains(err.Error(), "No visible GPU devices") {
		t.Errorf("want a GPU or the lack of one, got: %v", err)
	}
	_, err = pjrt.Load(os.Getenv("TENON_PJRT_PLUGIN"), pjrt.Options{Client: map[string]any{"visible_devices": 0}})
	wantError(t, err, tenon.ErrBackend, "visible_devices")
}
