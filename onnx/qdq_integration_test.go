//go:build integration

package onnx_test

import (
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/onnx"
)

func TestQuantisedModelsRunOnADevice(t *testing.T) {
	options := onnx.Options{Compile: []tenon.Option{tenon.OnDevice(pjrttest.Quick(t).Devices()[0])}}
	for _, name := range []string{"qdq_convolutions", "qdq_products", "qdq_moves", "integer_convolutions"} {
		folder := filepath.Join(cases, name)
		model := must(onnx.Load(filepath.Join(folder, "model.onnx"), options))
		got, want, err := replay(folder, model, func(in tensors) (tensors, error) { return model.Run(t.Context(), in) })
		if err != nil {
			t.Fatal(name, err)
		}
		for i := range got {
			got[i] = got[i].To(tenon.DefaultDevice())
		}
		agree(t, name, got, want, 1e-4, 2e-5)
	}
}
