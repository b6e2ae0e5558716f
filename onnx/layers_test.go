package onnx_test

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

// storedLayers is written by tools/reference/exported_layers.py.
const storedLayers = "testdata/layers.zip"

// byHand has those layers as one would write them, with any values as weights.
var byHand = map[string]func(in tensors) tenon.Tensor{
	"bert": func(in tensors) tenon.Tensor {
		x := in["x"]
		x = affine(x.Add(dense(attend(heads(dense(x, 16)), heads(dense(x, 16)), heads(dense(x, 16)), in), 16)).LayerNorm(-1, 1e-12))
		return affine(x.Add(dense(dense(x, 24).Gelu(), 16)).LayerNorm(-1, 1e-12))
	},
	"gpt2": func(in tensors) tenon.Tensor {
		x := in["x"]
		qkv := dense(affine(x.LayerNorm(-1, 1e-5)), 48).Split(-1, 16, 16, 16)
		x = x.Add(dense(attend(heads(qkv[0]), heads(qkv[1]), heads(qkv[2]), in), 16))
		return x.Add(dense(dense(affine(x.LayerNorm(-1, 1e-5)), 24).GeluTanh(), 16))
	},
	"llama": func(in tensors) tenon.Tensor {
		rotate := func(x tenon.Tensor) tenon.Tensor {
			turned := tenon.Concat(-1, x.Slice(-1, 2, 4).Neg(), x.Slice(-1, 0, 2))
			return x.Mul(in["cos"].Unsqueeze(1)).Add(turned.Mul(in["sin"].Unsqueeze(1)))
		}
		grouped := func(x tenon.Tensor) tenon.Tensor { return x.Reshape(x.Size(0), 2, tenon.Auto, x.Size(2), 4) }
		x := in["x"]
		h := affine(x.RMSNorm(-1, 1e-6))
		q, k, v := rotate(heads(dense(h, 16))), rotate(heads(dense(h, 8))), heads(dense(h, 8))
		x = x.Add(dense(attend(grouped(q), grouped(k), grouped(v), tensors{"mask": in["mask"].Unsqueeze(1)}), 16))
		h = affine(x.RMSNorm(-1, 1e-6))
		return x.Add(dense(dense(h, 24).SwiGLU(dense(h, 24)), 16))
	},
	"conv": func(in tensors) tenon.Tensor {
		return in["x"].Conv(anyWeights(8, 4, 3, 3), tenon.ConvOptions{}).Silu().Conv(anyWeights(8, 8, 3, 3), tenon.ConvOptions{})
	},
}

func anyWeights(sizes ...int) tenon.Tensor {
	return tenon.FromSlice(make([]float32, tenon.NewShape(tenon.F32, sizes...).Count()), sizes...)
}

func dense(x tenon.Tensor, width int) tenon.Tensor {
	return x.MatMul(anyWeights(x.Size(-1), width)).Add(anyWeights(width))
}

func affine(x tenon.Tensor) tenon.Tensor { return x.Mul(anyWeights(16)).Add(anyWeights(16)) }

func heads(x tenon.Tensor) tenon.Tensor {
	return x.Reshape(x.Size(0), x.Size(1), tenon.Auto, 4).SwapAxes(1, 2)
}

func attend(q, k, v tenon.Tensor, in tensors) tenon.Tensor {
	bias := in["mask"]
	if bias.DType() == tenon.Bool {
		bias = tenon.Where(bias, q.Const(0), q.Const(math.Inf(-1)))
	}
	batch, length := q.Size(0), q.Size(-2)
	seen := tenon.Attention(q, k, v, -2, -2, -1, tenon.AttentionOptions{Bias: bias})
	return seen.Reshape(batch, 4, length, 4).SwapAxes(1, 2).Reshape(batch, length, 16)
}

func kernelKinds[Out any](t *testing.T, f func(tensors) Out, in tensors) (kinds []string) {
	for _, k := range must(tenon.Compile(f).Explain(t.Context(), in)).Kernels {
		kinds = append(kinds, k.Kind)
	}
	slices.Sort(kinds)
	return kinds
}

func checkLayers(t *testing.T, archive string) {
	layers := t.TempDir()
	unpack(archive, layers)
	enginetest.EachBackend(t, func(t *testing.T) {
		checkFolders(t, layers, 1e-4, 2e-5)
		if must(tenon.Explain(anyWeights(1))).Backend == "portable" {
			return // which fuses nothing, so that its steps follow the spelling
		}
		for _, folder := range must(filepath.Glob(filepath.Join(layers, "*"))) {
			name, model := filepath.Base(folder), must(loadFolder(folder))
			in := readInputs(model, filepath.Join(folder, "test_data_set_0"))
			got := kernelKinds(t, func(in tensors) tensors { return must(model.Apply(in)) }, in)
			if want := kernelKinds(t, byHand[strings.Split(name, "-")[0]], in); !slices.Equal(got, want) {
				t.Errorf("%s has the steps\n%v, but by hand\n%v", name, got, want)
			}
		}
	})
}

func TestExportedLayersRunAsHandWrittenOnes(t *testing.T) { checkLayers(t, storedLayers) }
