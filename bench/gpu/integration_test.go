//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// buildFolder returns a function that runs the folder as on the machine that it is for: away from the checkout,
// and with no Go.
func buildFolder(t *testing.T) (check func(args ...string) (report string, err error)) {
	python := os.Getenv("TENON_PYTHON")
	if python == "" {
		t.Fatal("set TENON_PYTHON to a Python that has the packages in tools/reference/requirements.txt")
	}
	built, moved := t.TempDir(), filepath.Join(t.TempDir(), "another place")
	if output, err := exec.CommandContext(t.Context(), "./build", built).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if err := os.Rename(built, moved); err != nil {
		t.Fatal(err)
	}
	return func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(moved, "check"), append([]string{"-small"}, args...)...)
		cmd.Dir = t.TempDir()
		cmd.Env = []string{"PATH=" + filepath.Dir(python), "HOME=" + cmd.Dir, "OMP_NUM_THREADS=1", "CUDA_VISIBLE_DEVICES="}
		output, err := cmd.CombinedOutput()
		t.Logf("check %s\n%s", strings.Join(args, " "), output)
		return string(output), err
	}
}

// wantEveryCallChecked looks for each library's error and time.
func wantEveryCallChecked(t *testing.T, report, precision string) {
	t.Helper()
	rows := `.*CPU.*ok\n`
	for _, library := range []string{tenonName, "PyTorch", "JAX"} {
		rows += `.* ` + library + ` +` + precision + ` +\d\.\de\S+ +\d.* ok\n`
	}
	const heading = `: .*\n.*\n`
	wantMatches(t, report, "gradients"+heading+rows, "encoder"+heading+rows, "decoder"+heading+rows+rows, "training"+heading+rows)
}

func TestTheFolderOnXLAsCPUPlugin(t *testing.T) {
	check := buildFolder(t)
	report, err := check("-device", "xla-cpu", "-precision", "f32")
	if err != nil {
		t.Fatal(err)
	}
	wantMatches(t, report, `Open, unaided +xla-cpu:0: .*\.so`, `arithmetic 1/1`, `views 1/1`, `\n0 failures`)
	wantEveryCallChecked(t, report, "f32")

	if report, err = check("conformance"); err == nil {
		t.Error("it passed without a GPU")
	}
	wantMatches(t, report, `Open, unaided +FAILED`, `conformance: 0 of 0`, `no device is named "cuda"`)
}

func TestSlowTheFolderInBF16AndItsPeersWithoutAGPU(t *testing.T) {
	check := buildFolder(t)
	report, err := check("-device", "xla-cpu", "-precision", "bf16")
	if err != nil {
		t.Fatal(err)
	}
	wantEveryCallChecked(t, report, "bf16")

	if report, err = check("-precision", "f32", "encoder"); err == nil {
		t.Error("it passed without a GPU")
	}
	wantMatches(t, report, `CPU.*ok\n(.* f32 +- +- .* FAILED\n){3}`)
}
