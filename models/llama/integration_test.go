//go:build integration

package llama_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/tenontest"
)

const script = "../../tools/reference/decoder_cases.py"

// It shares the benchmark's build of llama.cpp, and takes minutes to compile one if there is none.
func TestSlowArchitecturesMatchAFreshLlamaCpp(t *testing.T) {
	const version = "0.3.38"
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	library := filepath.Join(cache, "tenon", "bench", "llama-cpp-python-"+version)
	if _, err := os.Stat(filepath.Join(library, "llama_cpp")); err != nil {
		t.Setenv("CMAKE_ARGS", "-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF")
		pythontest.Run(t, "-m", "uv", "pip", "install", "--quiet", "--system-certs", "--target", library,
			"--no-binary", "llama-cpp-python", "llama-cpp-python=="+version)
	}
	folder := t.TempDir()
	pythontest.Run(t, script, "llama.cpp", "testdata/llamacpp", folder, "--library", library)
	checkLlamaCpp(t, folder)
}

func TestSlowStoredArchitecturesAreCurrent(t *testing.T) {
	folder := t.TempDir()
	pythontest.Run(t, script, "transformers", folder)
	stored := modeltest.Read(t, "testdata/transformers")
	for name, fresh := range modeltest.Read(t, folder) {
		got, want := slices.Concat(stored[name].Logits...), slices.Concat(fresh.Logits...)
		tenontest.Within(t, tenon.Wrap(got), tenon.Wrap(want), tenontest.Tolerance{Abs: tolerance})
	}
}
