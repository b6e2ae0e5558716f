package main

import "strings"

// int8Prefix starts the names of the models that tools/reference/onnx_int8.py quantises.
const int8Prefix = "int8-"

// leastDynamicCosine is for MiniLM with scales that come from its activations, so that one tie can move them all.
// It is a little below how well ONNX Runtime agrees with itself; see leastQuantizedCosine.
const leastDynamicCosine = 0.96

// int8Workloads are ResNet-18 and MiniLM as each of ONNX Runtime's methods quantises them: with its defaults,
// with unsigned bytes, and with a scale for each channel.
func int8Workloads() (all []workload) {
	for _, model := range []workload{
		{name: "resnet18", inputs: []filler{normal(1, 3, 224, 224)}}, importedMiniLM("minilm", 1, 128),
	} {
		for _, method := range []string{"dynamic", "qdq", "qoperator"} {
			leastCosine := leastQuantizedCosine
			if model.name == "minilm" && method == "dynamic" {
				leastCosine = leastDynamicCosine
			}
			for _, variant := range []string{"", "-u8", "-channels"} {
				name := int8Prefix + model.name + "-" + method + variant
				all = append(all, workload{
					name: name, program: "onnx-int8", model: name, imported: true, apart: true,
					inputs: model.inputs, leastCosine: leastCosine,
				})
			}
		}
	}
	return all
}

// exporter returns the script that writes a model, the model's name for it, and its folder within the cache.
func exporter(model string) (script, name, folder string) {
	if name, ok := strings.CutPrefix(model, int8Prefix); ok {
		return "onnx_int8.py", name, "int8"
	}
	if name, ok := strings.CutPrefix(model, sequencePrefix); ok {
		return "onnx_sequences.py", name, "sequences"
	}
	return "onnx_exports.py", model, ""
}
