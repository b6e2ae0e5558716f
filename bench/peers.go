package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
)

// A peer is a library to compare Tenon with.
type peer struct {
	name string
	// command installs the peer in cache if need be, and returns its process, not yet started.
	command func(ctx context.Context, name, cache string) (*exec.Cmd, error)
}

var peers = []peer{
	{"onnxruntime", pythonPeer},
	{"openvino", openVINOPeer},
	{"torch", pythonPeer},
	{"torch.compile", pythonPeer},
	{"jax", pythonPeer},
	{"numpy", pythonPeer},
	{"numpy.avx2", narrowNumPyPeer},
	{"gomlx", gomlxPeer},
	{"gonum", gonumPeer},
	{"llama.cpp", llamaCppPeer},
	{"ctranslate2", pythonPeer},
}

// threadSettings are the variables from which the contenders take their number of threads.
func threadSettings(threads int) (settings []string) {
	names := []string{"GOMAXPROCS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC", "NPROC"}
	for _, name := range names {
		settings = append(settings, name+"="+strconv.Itoa(threads))
	}
	return settings
}

// self is this program in one of its roles.
func self(ctx context.Context, role string) (*exec.Cmd, error) {
	program, err := os.Executable()
	return command(ctx, []string{roleVariable + "=" + role}, program), err
}

func pythonPeer(ctx context.Context, name, cache string) (*exec.Cmd, error) {
	python, err := findPython(ctx, filepath.Join(cache, "venv"))
	return command(ctx, []string{
		// glibc would otherwise return each large result to the system, and fault it in again.
		"MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=4000000000",
		"TORCHINDUCTOR_CACHE_DIR=" + filepath.Join(cache, "inductor"),
		// More would be processes that outlive the compilation.
		"TORCHINDUCTOR_COMPILE_THREADS=1",
		"JAX_PLATFORMS=cpu",
	}, python, filepath.Join("peers", "worker.py"), name), err
}

// narrowNumPyPeer avoids NumPy's AVX-512 sort, which is several times slower than its AVX2 one on some processors.
func narrowNumPyPeer(ctx context.Context, _, cache string) (*exec.Cmd, error) {
	cmd, err := pythonPeer(ctx, "numpy", cache)
	if runtime.GOARCH == "amd64" {
		cmd.Env = append(cmd.Env, "NPY_DISABLE_CPU_FEATURES=X86_V4 AVX512_ICL AVX512_SPR")
	}
	return cmd, err
}

// findPython returns TENON_PYTHON, or else the Python of venv, brought up to date.
func findPython(ctx context.Context, venv string) (string, error) {
	if python := os.Getenv("TENON_PYTHON"); python != "" {
		return python, nil
	}
	system, python := "python3", filepath.Join(venv, "bin", "python")
	if runtime.GOOS == "windows" {
		system, python = "python", filepath.Join(venv, "Scripts", "python.exe")
	}
	requirements, receipt := filepath.Join("peers", "requirements.txt"), filepath.Join(venv, "installed.txt")
	wanted, err := os.ReadFile(requirements)
	if err != nil {
		return "", fmt.Errorf("run this from the folder bench: %w", err)
	}
	if installed, _ := os.ReadFile(receipt); bytes.Equal(installed, wanted) {
		return python, nil
	}
	progress("installing the Python peers in %s", venv)
	for _, step := range [][]string{
		{system, "-m", "venv", "--clear", venv},
		{python, "-m", "pip", "install", "--quiet", "uv"},
		{python, "-m", "uv", "pip", "install", "--quiet", "--system-certs", "--python", python, "-r", requirements},
	} {
		if err := complete(command(ctx, nil, step[0], step[1:]...)); err != nil {
			return "", err
		}
	}
	return python, os.WriteFile(receipt, wanted, 0o600)
}

const openVINOVersion = "2026.5.1"

// openVINOPeer installs it apart from the requirements, which would bring its package openvino-telemetry.
func openVINOPeer(ctx context.Context, name, cache string) (*exec.Cmd, error) {
	cmd, err := pythonPeer(ctx, name, cache)
	if err != nil {
		return nil, err
	}
	folder := filepath.Join(cache, "openvino-"+openVINOVersion)
	cmd.Env = append(cmd.Env, "PYTHONPATH="+folder)
	if _, err := os.Stat(filepath.Join(folder, "openvino")); err == nil {
		return cmd, nil
	}
	return cmd, installAlone(ctx, cmd.Path, folder, "openvino=="+openVINOVersion)
}

// installAlone puts a Python package in folder, with none of those that it requires.
func installAlone(ctx context.Context, python, folder, requirement string) error {
	return complete(command(ctx, nil, python, "-m", "uv", "pip", "install", "--quiet", "--system-certs",
		"--python", python, "--no-deps", "--target", folder, requirement))
}

const llamaCppVersion = "0.3.38"

// llamaCppPeer compiles it for this processor, which takes minutes. A generic build is far slower.
func llamaCppPeer(ctx context.Context, name, cache string) (*exec.Cmd, error) {
	cmd, err := pythonPeer(ctx, name, cache)
	if err != nil {
		return nil, err
	}
	folder := filepath.Join(cache, "llama-cpp-python-"+llamaCppVersion)
	cmd.Env = append(cmd.Env, "PYTHONPATH="+folder)
	if _, err := os.Stat(filepath.Join(folder, "llama_cpp")); err == nil {
		return cmd, nil
	}
	progress("compiling llama.cpp in %s", folder)
	return cmd, complete(command(ctx, []string{"CMAKE_ARGS=-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF"}, cmd.Path,
		"-m", "uv", "pip", "install", "--quiet", "--system-certs", "--no-cache",
		"--python", cmd.Path, "--target", folder,
		"--no-binary", "llama-cpp-python", "llama-cpp-python=="+llamaCppVersion))
}

// gomlxPeer builds it with the experiment that its SIMD kernels need.
func gomlxPeer(ctx context.Context, name, cache string) (*exec.Cmd, error) {
	program := filepath.Join(cache, name+".exe")
	env := []string{"GOTOOLCHAIN=go1.27.3", "GOEXPERIMENT=simd", "CGO_ENABLED=0"}
	build := command(ctx, env, "go", "build", "-o", program, "./peers/gomlx")
	return command(ctx, nil, program), complete(build)
}

func gonumPeer(ctx context.Context, name, cache string) (*exec.Cmd, error) {
	program := filepath.Join(cache, name+".exe")
	return command(ctx, nil, program), complete(command(ctx, nil, "go", "build", "-o", program, "./peers/gonum"))
}

func command(ctx context.Context, variables []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), variables...)
	return cmd
}

// complete runs cmd, and gives its output only if it fails.
func complete(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s", cmd, cmp.Or(lastLines(string(output)), err.Error()))
	}
	return nil
}
