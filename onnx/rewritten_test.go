package onnx_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
)

// tools/reference/README.md says how this is written.
const rewrittenCases = "testdata/rewritten.zip"

func TestSmallRewrittenModelsMatchONNXRuntime(t *testing.T) {
	folder := t.TempDir()
	unpack(rewrittenCases, folder)
	checkSmallModels(t, folder)
}

func TestOneTraceServesEveryStepOfDecoding(t *testing.T) {
	folder := t.TempDir()
	unpack(rewrittenCases, folder)
	folder = filepath.Join(folder, "llama-int4_exact")
	model := must(loadFolder(folder))
	var counts []int64
	_, _, err := replay(folder, model, func(inputs tensors) (tensors, error) {
		before := tenon.ReadStats().Compilations
		defer func() { counts = append(counts, tenon.ReadStats().Compilations-before) }()
		return model.Run(t.Context(), inputs)
	})
	if err != nil || counts[1] == 0 || slices.Max(counts[2:]) > 0 {
		t.Errorf("the runs compiled %v times, with the error %v; only the first two should", counts, err)
	}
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
