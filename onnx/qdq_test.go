package onnx_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

// In each of the first two cases, one product has a scale that varies along its depth, or an operand that is no bytes.
func TestQDQProductsRunInIntegers(t *testing.T) {
	for name, want := range map[string]int{"qdq_convolutions": 1, "qdq_products": 1, "varying_qdq": 0} {
		model := must(loadFolder(filepath.Join(cases, name)))
		e := must(model.Measure(t.Context(), readInputs(model, filepath.Join(cases, name, "test_data_set_0"))))
		products, inFloats := 0, 0
		for _, k := range e.Kernels {
			if k.Method != "" {
				products++
			}
			if strings.Contains(k.Method, "f32") {
				inFloats++
			}
		}
		if products > 0 && inFloats != want { // portable names no methods
			t.Errorf("%s: %d products are in floats, not %d, in\n%v", name, inFloats, want, e)
		}
	}
}

// Output c is linear in the scales of its weights, a column to each.
func TestQDQScalesCanBeReplacedAndDifferentiated(t *testing.T) {
	folder := filepath.Join(cases, "qdq_products")
	set, model := filepath.Join(folder, "test_data_set_0"), must(loadFolder(folder))
	stored, scales := readTensor(set, "output", 2), model.Weights()["ws"]
	apply := func(scales tenon.Tensor) tensors {
		inputs := maps.Clone(readInputs(model, set))
		inputs["ws"] = scales
		return must(model.Apply(inputs))
	}
	doubled := apply(scales.MulScalar(2))
	tenontest.Equal(t, doubled["c"], stored.MulScalar(2))
	// Output d is c plus a bias, whose own scale has not changed.
	tenontest.Equal(t, doubled["d"], readTensor(set, "output", 3).Add(stored))
	_, slopes := tenon.Grad(func(scales tenon.Tensor) tenon.Tensor { return apply(scales)["c"].Sum() }, scales)
	tenontest.Equal(t, slopes, stored.Sum(0).Div(scales))
}
