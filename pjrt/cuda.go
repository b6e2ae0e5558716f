package pjrt

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon-ml/tenon/pjrt/internal/capi"
)

// pip installs NVIDIA's tools and libraries where no loader looks. JAX finds them in Python before it starts
// its plugin, and this file does the same.

// cudaLibrary is a library that the plugin asks for by name.
type cudaLibrary struct {
	folder, name string // the first is below nvidia
	required     bool   // XLA can run nothing without it
}

// cudaRelease is how pip lays out one major version of CUDA.
type cudaRelease struct {
	extra     string        // of the package jax
	toolkit   string        // the folder below nvidia with bin/ptxas and nvvm/libdevice
	libraries []cudaLibrary // each after those that it needs
}

// cudaReleases goes by the name of the plugin's folder.
var cudaReleases = map[string]cudaRelease{
	"xla_cuda12": {"cuda12", "cuda_nvcc", []cudaLibrary{
		{"cuda_runtime", "libcudart.so.12", true},
		{"cuda_nvrtc", "libnvrtc.so.12", false},
		{"nvjitlink", "libnvJitLink.so.12", false},
		{"cublas", "libcublasLt.so.12", true},
		{"cublas", "libcublas.so.12", true},
		{"nccl", "libnccl.so.2", false},
		{"cuda_cupti", "libcupti.so.12", false},
		{"cusparse", "libcusparse.so.12", false},
		{"cusolver", "libcusolver.so.11", false},
		{"cufft", "libcufft.so.11", false},
		{"nvshmem", "libnvshmem_host.so.3", false},
		{"cudnn", "libcudnn.so.9", true},
	}},
	"xla_cuda13": {"cuda13", "cu13", []cudaLibrary{
		{"cu13", "libcudart.so.13", true},
		{"cu13", "libnvrtc.so.13", false},
		{"cu13", "libnvJitLink.so.13", false},
		{"cu13", "libcublasLt.so.13", true},
		{"cu13", "libcublas.so.13", true},
		{"nccl", "libnccl.so.2", false},
		{"cu13", "libcupti.so.13", false},
		{"cu13", "libcusparse.so.12", false},
		{"cu13", "libcusolver.so.12", false},
		{"cu13", "libcufft.so.12", false},
		{"nvshmem", "libnvshmem_host.so.3", false},
		{"cudnn", "libcudnn.so.9", true},
	}},
}

// cudaReleaseOf returns the zero value unless pip installed the plugin for CUDA.
func cudaReleaseOf(plugin string) cudaRelease {
	return cudaReleases[filepath.Base(filepath.Dir(plugin))]
}

// nvidiaFile returns the path of a file below pip's folder nvidia, or "". It prefers the plugin's own environment.
func nvidiaFile(plugin string, below ...string) string {
	own := filepath.Dir(filepath.Dir(filepath.Dir(plugin)))
	for _, packages := range append([]string{own}, packageFolders()...) {
		path := filepath.Join(packages, "nvidia", filepath.Join(below...))
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// cudaFlags names the toolkit. XLA would otherwise prefer the system's, which may be of another version.
func cudaFlags(plugin string) map[string]any {
	const flag = "xla_gpu_cuda_data_dir"
	if platformOf(plugin) != cuda || strings.Contains(os.Getenv("XLA_FLAGS"), flag) {
		return nil
	}
	if root := os.Getenv("CUDA_ROOT"); root != "" {
		return map[string]any{flag: root}
	}
	if assembler := nvidiaFile(plugin, cudaReleaseOf(plugin).toolkit, "bin", "ptxas"); assembler != "" {
		return map[string]any{flag: filepath.Dir(filepath.Dir(assembler))}
	}
	return nil
}

// loadCUDALibraries loads pip's copy of each library, and otherwise leaves it to the system's.
func loadCUDALibraries(plugin string) error {
	release := cudaReleaseOf(plugin)
	checks := os.Getenv("JAX_SKIP_CUDA_CONSTRAINTS_CHECK") == ""
	for _, library := range release.libraries {
		path := nvidiaFile(plugin, library.folder, "lib", library.name)
		if path != "" && capi.Preload(path) == nil || !library.required || !checks {
			continue
		}
		if err := capi.Preload(library.name); err != nil {
			return fmt.Errorf(`it needs %s; get that with pip install "jax[%s]", or name its folder in LD_LIBRARY_PATH: %w`,
				library.name, release.extra, err)
		}
	}
	return nil
}
