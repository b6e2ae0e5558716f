package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/npy"
)

// tools/reference/onnx_samples.py writes these.
const (
	affineModel      = "testdata/affine.onnx"
	unsupportedModel = "testdata/unsupported.onnx"
)

func inputArg(t *testing.T, name string, values tenon.Tensor) string {
	path := filepath.Join(t.TempDir(), "a,b=c.npy")
	must(0, npy.Save(t.Context(), path, values))
	return "--input=" + name + "=" + path
}

func affineArgs(t *testing.T) (x, bias string) {
	return inputArg(t, "x", tenon.FromSlice([]float32{1, 0, 0, -1}, 2, 2)), inputArg(t, "bias", tenon.FromSlice([]float32{0, 0.5, 0}))
}

func copyOf(t *testing.T, name string, contents []byte) string {
	path := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(path, contents, 0o666))
	return path
}

func TestRunWritesEachOutput(t *testing.T) {
	x, bias := affineArgs(t)
	out := filepath.Join(t.TempDir(), "new", "folder")
	first, second := filepath.Join(out, "0.npy"), filepath.Join(out, "1.npy")
	if got, want := succeed(t, "", "run", x, affineModel, bias, "--out", out), first+"  y     f32  [2 3]\n"+second+"  best  i64  [2]\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	y, best := must(tenon.Data[float32](must(npy.Load(first)))), must(tenon.Data[int64](must(npy.Load(second))))
	if !slices.Equal(y, []float32{1, 2.5, 3, -4, -4.5, -6}) || !slices.Equal(best, []int64{2, 0}) {
		t.Errorf("the outputs are %v and %v", y, best)
	}
	if got := succeed(t, "", "run", affineModel, x, bias); got != "0  y     f32  [2 3]\n1  best  i64  [2]\n" {
		t.Errorf("without --out:\n%s", got)
	}
}

func TestBench(t *testing.T) {
	x, bias := affineArgs(t)
	var got map[string]float64
	must(0, json.Unmarshal([]byte(succeed(t, "", "bench", affineModel, x, bias, "--json")), &got))
	for _, key := range []string{"load_us", "first_us", "median_us"} {
		if _, ok := got[key]; !ok || len(got) != 3 {
			t.Errorf("%v should have %s and two others", got, key)
		}
	}
	table := succeed(t, "", "bench", affineModel, x, bias)
	if !regexp.MustCompile(`^load +\d+ µs\nfirst run +\d+ µs\nmedian run +\d+ µs\n$`).MatchString(table) {
		t.Errorf("the table is\n%s", table)
	}
}

func TestInspectONNX(t *testing.T) {
	want := `w  f32  [2 3]  24 B
1 tensor, 24 B
metadata purpose: tests
input "x" {batch,2,f32}
input "bias" {3,f32}
output "y" {batch,3,f32}
output "best" {batch,i64}
`
	if got := succeed(t, "", "inspect", copyOf(t, "nameless", must(os.ReadFile(affineModel)))); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	got := succeed(t, "", "inspect", unsupportedModel)
	if !regexp.MustCompile(`(?s)^w  f32  \[2\].*cannot be run: .*Bake.*Knead`).MatchString(got) {
		t.Errorf("the weights or the unsupported operators are not in\n%s", got)
	}
}

func TestONNXErrorsAreOneLine(t *testing.T) {
	x, bias := affineArgs(t)
	cut := copyOf(t, "cut.onnx", must(os.ReadFile(affineModel))[:100])
	pointer := copyOf(t, "pointer.onnx", []byte("version https://git-lfs.github.com/spec/v1\n"))
	for _, test := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"run", affineModel, x}, exitFailure, `missing inputs ["bias" {3,f32}]`},
		{[]string{"bench", affineModel, x}, exitFailure, `missing inputs ["bias" {3,f32}]`},
		{[]string{"run", affineModel, x, inputArg(t, "bias", tenon.Zeros(tenon.F64, 3))}, exitFailure, "got {3,f64}, expected {3,f32}"},
		{[]string{"run", affineModel, x, "--input", "bias=absent.npy"}, exitFailure, "absent.npy"},
		{[]string{"run", affineModel, x, bias, "--out", cut}, exitFailure, "cut.onnx"},
		{[]string{"run", unsupportedModel}, exitFailure, "Knead"},
		{[]string{"inspect", cut}, exitFailure, "cut off"},
		{[]string{"inspect", pointer}, exitFailure, "Git LFS pointer"},
		{[]string{"run"}, exitUsage, "1 arg"},
		{[]string{"run", affineModel, "--input", "x.npy"}, exitUsage, "NAME=F.npy"},
		{[]string{"run", affineModel, "--out="}, exitUsage, "needs a folder"},
		{[]string{"bench", affineModel, x, x}, exitUsage, `"x" is given twice`},
	} {
		status, stdout, stderr := execute(t, "", test.args...)
		if status != test.status || stdout != "" || !strings.Contains(stderr, test.want) || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%q: status %d, %q, %q", test.args, status, stdout, stderr)
		}
	}
}
