package main

import (
	"context"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

// export writes the model for other runtimes, for any number of images like the given ones.
func (m Model) export(ctx context.Context, path string, images tenon.Tensor) error {
	classify := tenon.Compile(func(images tenon.Tensor) tenon.Tensor {
		logits, _ := m.Logits(images, nil)
		return logits
	})
	return onnx.Export(ctx, path, classify, images, onnx.ExportOptions{
		Varying:     []onnx.VaryingAxis{{Axis: Batch}},
		InputNames:  map[string]string{"": "images"},
		OutputNames: map[string]string{"": "logits"},
	})
}
