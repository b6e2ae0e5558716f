package llama_test

import (
	"testing"

	"github.com/tenon-ml/tenon/models/internal/modeltest"
)

// llamaCppTolerance allows for its GELU, which is a table of F16.
const llamaCppTolerance = 3e-3

// checkLlamaCpp compares files whose metadata llama.cpp's converter wrote with that library's results in a folder.
func checkLlamaCpp(t *testing.T, results string) {
	wanted := modeltest.Read(t, results)
	for name, c := range modeltest.Read(t, "testdata/llamacpp") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want, model := wanted[name], load(t, ggufFile(t, c.GGUF(t)), exactly)
			want.Check(t, model, want.Logits, llamaCppTolerance)
			checkGreedy(t, want, model)
		})
	}
}

func TestArchitecturesMatchLlamaCpp(t *testing.T) { checkLlamaCpp(t, "testdata/llamacpp") }
