package main

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/onnx"
)

// The exports of MiniLM are files of one repository.
const (
	miniLMRepository      = "Xenova/all-MiniLM-L6-v2"
	miniLMExport          = "onnx/model.onnx"
	quantizedMiniLMExport = "onnx/model_quantized.onnx"
)

// importedWorkloads run an ONNX file, through package onnx.
// Only resnet50 has a program in other peers than ONNX Runtime.
var importedWorkloads = []workload{
	{
		name: "resnet50", model: "resnet50", imported: true,
		inputs: []filler{normal(1, 3, 224, 224)}, flops: 8.18e9, bytes: 4 * 25.5e6,
	},
	importedMiniLM("onnx-minilm-1x16", 1, 16),
	importedMiniLM("onnx-minilm-1x128", 1, 128),
	importedMiniLM("onnx-minilm-32x128", 32, 128),
	importedEncoder("vit", normal(1, 3, 224, 224), 12, 197, 768),
	importedEncoder("whisper-encoder", normal(1, 80, 3000), 4, 1500, 384),
}

// importedEncoder counts the work of a transformer's layers, and not of what comes before them.
func importedEncoder(model string, input filler, layers, tokens, width int) workload {
	weights := layers * 12 * width * width
	return workload{
		name: "onnx-" + model, program: "onnx", model: model, imported: true, apart: true, inputs: []filler{input},
		flops: float64(tokens) * float64(2*weights+4*layers*tokens*width), bytes: 4 * weights,
	}
}

func importedMiniLM(name string, batch, length int) workload {
	w := miniLM(name, batch, length, length)
	w.program, w.model, w.imported, w.apart = "onnx", miniLMExport, true, true
	w.inputs = append(w.inputs, func(*rand.Rand) wire.Array {
		return wire.Array{Sizes: []int{batch, length}, Ints: make([]int64, batch*length)}
	})
	return w
}

// exportFile returns a model's ONNX file, which it downloads or has PyTorch export.
func exportFile(ctx context.Context, model string) (string, error) {
	if model == miniLMExport || model == quantizedMiniLMExport {
		files, err := hub.Open(ctx, miniLMRepository, hub.Options{Progress: os.Stderr})
		if err != nil {
			return "", err
		}
		return files.Path(ctx, model)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	python, err := findPython(ctx, filepath.Join(cache, "tenon", "bench", "venv"))
	if err != nil {
		return "", err
	}
	if model == ocrExport {
		return ocrFile(ctx, python, filepath.Join(cache, "tenon", "bench"))
	}
	script, name, folder := exporter(model)
	if slices.Contains(classicalModels, model) {
		script = "onnx_ml_models.py"
	}
	exports := filepath.Join(cache, "tenon", "onnx", folder)
	script = filepath.Join("..", "tools", "reference", script)
	return filepath.Join(exports, name, "model.onnx"), complete(command(ctx, nil, python, script, exports, name))
}

func loadONNX(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	model, err := onnx.Load(task.Model, onnx.Options{})
	if err != nil {
		return wire.Variant{}, err
	}
	ports := model.Inputs()
	run := func(inputs []tenon.Tensor) (map[string]tenon.Tensor, error) {
		feed := map[string]tenon.Tensor{}
		for i, port := range ports {
			feed[port.Name] = inputs[i]
		}
		return model.Run(context.Background(), feed)
	}
	variant := variantOf(func() (map[string]tenon.Tensor, error) { return run(inputs) })
	variant.AtSize = atSize(inputs, run)
	return variant, nil
}
