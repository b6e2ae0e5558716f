//go:build integration

package onnx_test

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

// These bound the root mean square of the difference from ONNX Runtime, as a fraction of that of its result.
// Where activations are rounded, F32's last bit can decide a step, and later layers spread that until it is as large as
// the rounding itself. The stored cases hold each operator to its exact result.
const (
	inFloats = 1e-4
	inWords  = 5e-3
	inBytes  = 6e-2
)

func TestSlowRewrittenModelsMatchONNXRuntime(t *testing.T) {
	checkWritten(t, "../tools/reference/onnx_rewritten.py", map[string]float64{
		"resnet18-extended":     inFloats,
		"resnet18-all":          inFloats,
		"resnet18-dynamic_u8":   inBytes,
		"resnet18-dynamic_s8":   inBytes,
		"resnet18-qdq_u8":       inBytes,
		"resnet18-qdq_s8":       inBytes,
		"resnet18-qdq_16":       inWords,
		"resnet18-qdq_4":        inBytes,
		"resnet18-qdq_u8-all":   inBytes,
		"resnet18-qoperator_u8": inBytes,
		"resnet18-qoperator_s8": inBytes,

		"mobilenet2-qoperator_u8": inBytes,
		"mobilenet3-all":          inFloats,
		"mobilenet3-qdq_u8-all":   inBytes,
		"squeezenet-qoperator_u8": inBytes,

		"minilm11-fused":            inFloats,
		"minilm11-fused-dynamic_s8": inBytes,
		"minilm-fused-dynamic_s8":   0.1, // it differs from the model in floats by 0.15

		"minilm-dynamic_s8":     inBytes,
		"minilm-dynamic_u8-all": inBytes,
		"minilm-qdq_u8":         inBytes,
		"minilm-qdq_16":         inWords,
		"minilm-qdq_4":          inBytes,
		"minilm-qoperator_u8":   inBytes,
		"minilm-qoperator_s8":   inBytes,
		"minilm-nbits":          inFloats,
		"minilm-nbits_8":        inFloats,
		"minilm-nbits_qdq":      inFloats,
		"minilm-rtn":            inFloats,
		"minilm-hqq":            inFloats,
		"minilm-fp4":            inFloats,
		"minilm-nf4":            inFloats,
	})
}

func TestSlowGenAIModelsMatchONNXRuntime(t *testing.T) {
	checkWritten(t, "../tools/reference/onnx_genai.py", map[string]float64{
		"llama-fp32":            inFloats,
		"llama-int4":            inBytes,
		"llama-int4_exact":      inFloats,
		"mistral-int8":          inFloats,
		"qwen2-int4_asymmetric": inFloats,
		"qwen2-int4_qdq":        inFloats,
		"qwen3-int4_k":          inFloats,
		"gemma2-int4_exact":     inFloats,
		"phi-int4_exact":        inFloats,
		"phi3-int4_exact":       inFloats,
		"gpt_oss-fp32":          inFloats,
		"lfm2_moe-int4_exact":   inFloats,
	})
}

func checkWritten(t *testing.T, script string, bounds map[string]float64) {
	folder, names := t.TempDir(), slices.Sorted(maps.Keys(bounds))
	pythontest.Run(t, append([]string{script, folder}, names...)...)
	norm := func(x tenon.Tensor) float32 { return must(tenon.Item[float32](x.Mul(x).Sum().Sqrt())) }
	for _, name := range names {
		got, want, err := runFolder(t.Context(), filepath.Join(folder, name))
		if err != nil || len(want) == 0 {
			t.Errorf("%s: %d results, and the error %v", name, len(want), err)
		}
		for i := range want {
			if !slices.Equal(got[i].Shape().Sizes(), want[i].Shape().Sizes()) {
				t.Errorf("%s, output %d: got %v, want %v", name, i, got[i].Shape(), want[i].Shape())
			} else if off := float64(norm(got[i].Sub(want[i])) / norm(want[i])); !(off <= bounds[name]) {
				t.Errorf("%s, output %d: differs by %.2g, more than %g", name, i, off, bounds[name])
			}
		}
	}
}
