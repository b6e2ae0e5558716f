package pjrt

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// setOnly clears the variables that the package reads, and then sets those in a list like "A=1 B=2".
func setOnly(t *testing.T, assignments string) {
	for _, v := range gpuVariables {
		t.Setenv(v.name, "")
	}
	for _, name := range []string{
		optionsVariable, "JAX_CUDA_VISIBLE_DEVICES", "JAX_ROCM_VISIBLE_DEVICES", "TF_FORCE_UNIFIED_MEMORY",
		"XLA_FLAGS", "CUDA_ROOT", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PATH", "HOME", "USERPROFILE",
	} {
		t.Setenv(name, "")
	}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func TestAGPUFollowsJAXsVariables(t *testing.T) {
	type options = map[string]any
	for _, c := range []struct {
		variables string
		own, want options
	}{
		{"", nil, options{"preallocate": false, "memory_fraction": 0.9}},
		{"XLA_PYTHON_CLIENT_PREALLOCATE=True", nil, options{"preallocate": true}},
		{"XLA_PYTHON_CLIENT_MEM_FRACTION=.25", nil, options{"preallocate": false, "memory_fraction": 0.25}},
		{"XLA_CLIENT_MEM_FRACTION=2 TF_FORCE_UNIFIED_MEMORY=1", nil, options{"preallocate": false, "memory_fraction": 2.0}},
		{
			"XLA_PYTHON_CLIENT_PREALLOCATE=1 XLA_PYTHON_CLIENT_ALLOCATOR=Platform JAX_CUDA_VISIBLE_DEVICES=2,0 " +
				"XLA_PYTHON_CLIENT_COLLECTIVE_MEM_SIZE_MB=3 JAX_ROCM_VISIBLE_DEVICES=1",
			nil,
			options{"preallocate": true, "allocator": "platform", "visible_devices": []int{2, 0}, "collective_memory_size": 3 << 20},
		},
		{
			"XLA_PYTHON_CLIENT_PREALLOCATE=0 JAX_CUDA_VISIBLE_DEVICES=all JAX_PJRT_CLIENT_CREATE_OPTIONS=a:b;c:d",
			options{"preallocate": true, "c": 1},
			options{"preallocate": true, "a": "b", "c": 1},
		},
	} {
		setOnly(t, c.variables)
		if got, err := clientOptions(cuda, true, c.own); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s gave %v and %v, want %v", c.variables, got, err, c.want)
		}
		if got, err := clientOptions(xlaCPU, false, nil); err != nil || len(got) > 0 {
			t.Errorf("%s gave the CPU plugin %v and %v", c.variables, got, err)
		}
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for _, variables := range []string{
		"XLA_PYTHON_CLIENT_PREALLOCATE=no", "XLA_PYTHON_CLIENT_ALLOCATOR=pool",
		"XLA_CLIENT_MEM_FRACTION=75", "XLA_CLIENT_MEM_FRACTION=0,5", "XLA_CLIENT_MEM_FRACTION=0",
		"XLA_PYTHON_CLIENT_MEM_FRACTION=NaN", "XLA_CLIENT_MEM_FRACTION=.5 XLA_PYTHON_CLIENT_MEM_FRACTION=.5",
		"XLA_PYTHON_CLIENT_COLLECTIVE_MEM_SIZE_MB=-1", "JAX_PJRT_CLIENT_CREATE_OPTIONS=a",
		"JAX_CUDA_VISIBLE_DEVICES=0,", "JAX_CUDA_VISIBLE_DEVICES=-1",
	} {
		setOnly(t, variables)
		name, _, _ := strings.Cut(variables, "=")
		if _, err := clientOptions(cuda, true, nil); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave the error %v", variables, err)
		}
	}
}

func TestPipsToolkitIsUsedUnlessAnotherIsNamed(t *testing.T) {
	packages := t.TempDir()
	for _, toolkit := range []string{"cu13", "cuda_nvcc"} {
		if err := os.MkdirAll(filepath.Join(packages, "nvidia", toolkit, "bin", "ptxas"), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		variables, plugin string
		want              any
	}{
		{"", "xla_cuda13/xla_cuda_plugin.so", filepath.Join(packages, "nvidia", "cu13")},
		{"", "xla_cuda12/xla_cuda_plugin.so", filepath.Join(packages, "nvidia", "cuda_nvcc")},
		{"CUDA_ROOT=/opt/mine", "xla_cuda13/xla_cuda_plugin.so", "/opt/mine"},
		{"CUDA_ROOT=/opt/mine XLA_FLAGS=--xla_gpu_cuda_data_dir=/opt/other", "xla_cuda13/xla_cuda_plugin.so", nil},
		{"CUDA_ROOT=/opt/mine", "xla_rocm7/xla_rocm_plugin.so", nil},
	} {
		setOnly(t, c.variables)
		if got := cudaFlags(filepath.Join(packages, "jax_plugins", c.plugin))["xla_gpu_cuda_data_dir"]; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
