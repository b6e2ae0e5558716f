package onnx_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

// FuzzParse requires that any bytes give an error or a model, and any model an error or all its outputs.
func FuzzParse(f *testing.F) {
	for _, path := range must(filepath.Glob(filepath.Join(cases, "*", "model.onnx"))) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		model, err := onnx.Parse(data, onnx.Options{Compile: []tenon.Option{tenon.MemoryLimit(1 << 22)}})
		if (model == nil) == (err == nil) {
			t.Fatalf("got %v and %v", model, err)
		}
		if err != nil {
			return
		}
		inputs := map[string]any{}
		for _, port := range model.Inputs() {
			for i, size := range port.Sizes {
				if size == tenon.Auto || size > 1000 {
					port.Sizes[i] = 2
				}
			}
			x := tenon.Ones(port.DType, port.Sizes...)
			if x.Shape().Count() > 1<<16 {
				return
			}
			inputs[port.Name] = x
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		outputs, err := model.RunValues(ctx, inputs) // Run leaves out strings and sequences
		for _, port := range model.Outputs() {
			value, given := outputs[port.Name]
			if y, isTensor := value.(tenon.Tensor); err == nil && (!given || isTensor && y.Err() != nil) {
				t.Errorf("%v is %v", port, value)
			}
		}
	})
}
