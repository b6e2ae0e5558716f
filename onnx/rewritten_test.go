package onnx_test

import (
	"path/filepath"
	"strings"
	"testing"
)

// tools/reference/README.md says how this is written.
const rewrittenCases = "testdata/rewritten.zip"

func TestSmallRewrittenModelsMatchONNXRuntime(t *testing.T) {
	folder := t.TempDir()
	unpack(rewrittenCases, folder)
	checkSmallModels(t, folder)
}

func TestQuantisedWeightsStayInBlocks(t *testing.T) {
	folder := t.TempDir()
	unpack(rewrittenCases, folder)
	for name, products := range map[string]int{
		filepath.Join(folder, "llama-int4_exact"):            11,
		filepath.Join(cases, "blocks_in_standard_operators"): 3,
		filepath.Join(cases, "packed_experts"):               2,
	} {
		model := must(loadFolder(name))
		e := must(model.Measure(t.Context(), readInputs(model, filepath.Join(name, "test_data_set_0"))))
		found := 0
		for _, k := range e.Kernels {
			if strings.Contains(k.Method, "_f32") {
				found++
			}
		}
		if found != products {
			t.Errorf("%s: %d products read blocks, not %d, in\n%v", filepath.Base(name), found, products, e)
		}
	}
}
