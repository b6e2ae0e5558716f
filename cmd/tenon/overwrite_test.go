package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/npy"
)

// checkKept requires a command to fail, and to leave a file and its folder as they were.
func checkKept(t *testing.T, path, want string, command func() (status int, stdout, stderr string)) {
	t.Helper()
	before, files := string(must(os.ReadFile(path))), len(must(os.ReadDir(filepath.Dir(path))))
	if status, _, stderr := command(); status != exitFailure || !strings.Contains(stderr, want) {
		t.Errorf("got status %d and %q, want %q", status, stderr, want)
	}
	if string(must(os.ReadFile(path))) != before || len(must(os.ReadDir(filepath.Dir(path)))) != files {
		t.Errorf("%s: %s or its folder has changed", want, path)
	}
}

func TestEmbedKeepsAFileThatItCannotBetter(t *testing.T) {
	path := copyOf(t, "v.npy", []byte("a day's work"))
	for stdin, want := range map[string]string{
		"":                                 "standard input is empty",
		"\ufeff":                           "standard input is empty",
		"a\ncaf\xe9\n":                     "line 2",
		"a\n" + strings.Repeat("fox ", 39): "line 2 has 41 tokens",
	} {
		checkKept(t, path, want, func() (int, string, string) {
			return execute(t, stdin, "embed", tinyModel, "--out", path)
		})
	}
}

func TestNoOutputReplacesAnInput(t *testing.T) {
	folder := t.TempDir()
	must(0, os.CopyFS(folder, os.DirFS(tinyModel)))
	weights, first := filepath.Join(folder, "model.safetensors"), filepath.Join(folder, "0.npy")
	must(0, npy.Save(t.Context(), first, tenon.Ones(tenon.F32, 2, 2)))
	model := copyOf(t, "m.onnx", must(os.ReadFile(affineModel)))
	_, bias := affineArgs(t)
	for _, test := range []struct {
		path string
		args []string
	}{
		{weights, []string{"embed", folder, "a", "--out", weights}},
		{first, []string{"run", model, "--input=x=" + first, bias, "--out", folder + "/."}},
		{first, []string{"explain", model, "--input=x=" + first, "--html", first}},
		{model, []string{"explain", model, "--html", model}},
	} {
		checkKept(t, test.path, "would replace the input", func() (int, string, string) {
			return execute(t, "", test.args...)
		})
	}

	texts := copyOf(t, "texts.txt", []byte("a\n"))
	stdin := must(os.Open(texts))
	defer stdin.Close()
	checkKept(t, texts, "would replace the texts", func() (int, string, string) {
		var out strings.Builder
		status := run(t.Context(), []string{"embed", tinyModel, "--out", texts}, stdin, &out, &out)
		return status, "", out.String()
	})
}

func TestRunReplacesAllOutputsOrNone(t *testing.T) {
	first := copyOf(t, "0.npy", []byte("an earlier result"))
	folder := filepath.Dir(first)
	must(0, os.Mkdir(filepath.Join(folder, "1.npy"), 0o777))
	x, bias := affineArgs(t)
	checkKept(t, first, "1.npy", func() (int, string, string) {
		return execute(t, "", "run", affineModel, x, bias, "--out", folder)
	})
}
