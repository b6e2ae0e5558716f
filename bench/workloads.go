package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// A workload is a program and the arrays to run it on.
type workload struct {
	name      string
	program   string // its key in programs and in each peer's table; name if empty
	inputs    []filler
	constants []filler
	model     string  // a name on the Hub, or of an export
	imported  bool    // the model is an ONNX file
	gguf      string  // the format of the GGUF file to make of the model, if any
	flops     float64 // the arithmetic that it cannot avoid, if that matters
	bytes     int     // the memory that it must touch, beyond its arrays and results
	apart     bool    // it is listed below the others, and left out of their mean
	doubles   bool    // its floats are F64
	trains    bool    // it is a step of training, for which memory is reported too

	sizes       sizeRange // if each call has a new one
	leastCosine float64   // if results are compared so, and not element by element

	precision tenon.DType // if Tenon may round its products' operands
	note      string      // what a reader of its row should know

	// One of a sweep brings its own programs.
	sweep string
	load  loader
	onnx  string

	clearUndefined func(results []wire.Array) // if contenders may differ in part of them
}

var workloads = slices.Concat([]workload{
	{name: "matmul", inputs: []filler{normal(1024, 1024), normal(1024, 1024)}, flops: 2 * 1024 * 1024 * 1024},
	{
		name: "linear", flops: 2 * 128 * 384 * 1536,
		inputs: []filler{normal(128, 384)}, constants: []filler{normal(384, 1536)},
	},
	{name: "gelu-chain", inputs: []filler{normal(1 << 20), normal(1 << 20), normal(1 << 20)}},
	{name: "softmax", inputs: []filler{normal(1024, 1024)}},
	{name: "layernorm", inputs: []filler{normal(1024, 1024)}, constants: []filler{normal(1024), normal(1024)}},
	{
		name: "attention", flops: 2 * 12 * 1024 * 1025 * 64,
		inputs: []filler{normal(12, 1024, 64), normal(12, 1024, 64), normal(12, 1024, 64)},
	},
	{
		name: "conv", flops: 2 * 8 * 28 * 28 * 128 * 128 * 9,
		inputs: []filler{normal(8, 128, 28, 28)}, constants: []filler{normal(128, 128, 3, 3)},
	},
	{name: "sort", inputs: []filler{normal(64, 16384)}},
	{name: "topk", inputs: []filler{normal(64, 50000)}},
	{name: "cumsum", inputs: []filler{normal(1024, 1024)}},
	{
		name: "tiny-mlp", flops: 2 * (32*64 + 64*8),
		inputs: []filler{normal(1, 32)}, constants: []filler{normal(32, 64), normal(64), normal(64, 8), normal(8)},
	},
	miniLM("minilm-1x16", 1, 16, 16),
	miniLM("minilm-1x128", 1, 128, 128),
	miniLM("minilm-32x128", 32, 128, 128),
	miniLM("minilm-padded", 32, 128, 8),
	rounded(miniLM("minilm-32x128-bf16", 32, 128, 128), tenon.BF16),
	rounded(miniLM("minilm-32x128-i8", 32, 128, 128), tenon.I8),
}, importedWorkloads, int8Workloads(), variedWorkloads, trainingWorkloads, languageWorkloads(), expertWorkloads(),
	attentionWorkloads(), loopWorkloads(), speechWorkloads, photoWorkloads, textWorkloads, randomModelWorkloads(),
	linalgWorkloads(), loraWorkloads(), classicalWorkloads())

// programs is Tenon's side of the workloads, as functions of inputs x and constants c.
// A workload that has none runs on the peers alone.
var programs = map[string]loader{
	"matmul":     compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return x[0].MatMul(x[1]) }),
	"linear":     compiled(func(x, c []tenon.Tensor) tenon.Tensor { return x[0].MatMul(c[0]) }),
	"gelu-chain": compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return x[0].Mul(x[1]).Add(x[2]).GeluTanh() }),
	"softmax":    compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return x[0].Softmax(-1) }),
	"layernorm": compiled(func(x, c []tenon.Tensor) tenon.Tensor {
		return x[0].LayerNorm(-1, 1e-5).Mul(c[0]).Add(c[1])
	}),
	"attention": compiled(func(x, _ []tenon.Tensor) tenon.Tensor {
		return tenon.Attention(x[0], x[1], x[2], -2, -2, -1, tenon.AttentionOptions{Causal: true})
	}),
	"conv": compiled(func(x, c []tenon.Tensor) tenon.Tensor {
		return x[0].Conv(c[0], tenon.ConvOptions{Padding: []int{1}}).Relu()
	}),
	"sort":   compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return x[0].Sort(-1, tenon.Ascending) }),
	"cumsum": compiled(func(x, _ []tenon.Tensor) tenon.Tensor { return x[0].CumSum(-1) }),
	"topk": compiled(func(x, _ []tenon.Tensor) []tenon.Tensor {
		values, indices := x[0].TopK(-1, 50, tenon.Descending)
		return []tenon.Tensor{values, indices}
	}),
	"tiny-mlp": compiled(func(x, c []tenon.Tensor) tenon.Tensor {
		return x[0].MatMul(c[0]).Add(c[1]).Relu().MatMul(c[2]).Add(c[3])
	}),
	"attention-paged":          decoding(tenon.F32),
	"attention-paged-f16":      decoding(tenon.F16),
	"attention-contiguous":     decoding(tenon.F32),
	"attention-contiguous-f16": decoding(tenon.F16),
	"attention-window":         compiled(windowed),

	"loop-fill":        valueOf(fillRows),
	"loop-fill-grad":   gradientOf(fillRows),
	"loop-take":        valueOf(takeRows),
	"loop-take-grad":   gradientOf(takeRows),
	"loop-scalar":      valueOf(recur),
	"loop-scalar-grad": gradientOf(recur),

	"embed":             loadTexts,
	"rerank":            loadTexts,
	"minilm-mixed":      loadMixedBERT,
	"minilm":            loadBERT,
	"minilm-bf16":       loadBERT,
	"minilm-i8":         loadBERT,
	"resnet50":          loadONNX,
	"onnx":              loadONNX,
	"onnx-int8":         loadONNX,
	"photos":            loadPhotos,
	"append":            loadAppend,
	"users":             loadUsers,
	"transcribe":        loadTranscribe,
	"perplexity":        loadPerplexity,
	"lora":              loadLoRA(0),
	"lora-q8_0":         loadLoRA(tenon.Q8_0),
	"train-mlp":         training(mlp),
	"train-cnn":         training(cnn),
	"train-transformer": training(transformer),

	"experts":            chosenExperts(0),
	"experts-fixed":      fixedExperts(0),
	"experts-q4_0":       chosenExperts(tenon.Q4_0),
	"experts-q4_0-fixed": fixedExperts(tenon.Q4_0),
}

// A filler makes one of a workload's arrays.
type filler func(random *rand.Rand) wire.Array

func normal(sizes ...int) filler {
	return func(random *rand.Rand) wire.Array {
		values := make([]float32, wire.Count(sizes))
		for i := range values {
			values[i] = float32(random.NormFloat64())
		}
		return wire.Array{Sizes: sizes, Floats: values}
	}
}

// arrays returns the same values every time.
func (w workload) arrays() (inputs, constants []wire.Array) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, fill := range w.inputs {
		inputs = append(inputs, fill(random))
	}
	for _, fill := range w.constants {
		constants = append(constants, fill(random))
	}
	for i := 0; i < len(inputs) && w.doubles; i++ {
		inputs[i] = wire.Array{Sizes: inputs[i].Sizes, Doubles: inputs[i].Widened()}
	}
	return inputs, constants
}

// task describes the workload but for its files, and fetches its model.
func (w workload) task(ctx context.Context) (task wire.Task, err error) {
	task.Program, task.ONNX, task.Precision = cmp.Or(w.program, w.name), w.onnx, uint8(w.precision)
	task.Varies = w.sizes.varies()
	if w.program == "users" {
		task.Model, err = randomGGUF(ctx, w.model, w.gguf)
	} else if w.gguf != "" {
		task.Model, err = ggufFile(ctx, w.model, w.gguf)
	} else if w.program == "transcribe" {
		task.Model, err = prepareSpeech(ctx, w.model)
	} else if w.imported {
		task.Model, err = exportFile(ctx, w.model)
	} else if w.model != "" {
		task.Model, err = modelFolder(ctx, w.model)
	}
	return task, err
}
