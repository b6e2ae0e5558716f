//go:build integration

package onnx_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

func TestExportedModelsMatchONNXRuntime(t *testing.T) {
	cache := filepath.Join(must(os.UserCacheDir()), "tenon", "onnx")
	names := []string{"resnet50", "vit", "gpt2", "whisper-encoder", "whisper-decoder"}
	pythontest.Run(t, append([]string{"../tools/reference/onnx_exports.py", cache}, names...)...)
	for _, name := range names {
		got, want, err := runFolder(t.Context(), filepath.Join(cache, name))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if name == "whisper-encoder" {
			agreeButForOutliers(t, name, got, want)
		} else {
			agree(t, name, got, want, 0, 1e-3)
		}
	}
}

// agreeButForOutliers is for a model that amplifies F32 rounding in a few elements. There ONNX Runtime
// is itself up to 1e-3 from the result in F64, and 2e-3 from PyTorch's.
func agreeButForOutliers(t *testing.T, name string, got, want []tenon.Tensor) {
	if !agree(t, name, got, want, 0, 5e-3) {
		return
	}
	for i := range want {
		outliers := must(tenon.Item[int](got[i].Sub(want[i]).Abs().GreaterScalar(1e-3).Sum()))
		if count := want[i].Shape().Count(); outliers > count/100_000 {
			t.Errorf("%s, output %d: %d of %d elements differ by more than 1e-3", name, i, outliers, count)
		}
	}
}

func TestFreshlyExportedLayers(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "layers.zip")
	pythontest.Run(t, "../tools/reference/exported_layers.py", fresh)
	checkLayers(t, fresh)
}
