package main

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// classicalFeatures is the width of the rows that tools/reference/onnx_ml_models.py trains on.
const classicalFeatures = 30

// classicalModels are those that it trains.
var classicalModels = []string{"forest", "logistic", "lightgbm"}

// classicalWorkloads classify one row, and many.
func classicalWorkloads() (list []workload) {
	for _, model := range classicalModels {
		for _, rows := range []int{1, 10000} {
			list = append(list, workload{
				name: fmt.Sprintf("ml-%s-%d", model, rows), program: "onnx", model: model, imported: true, apart: true,
				inputs: []filler{normal(rows, classicalFeatures)}, clearUndefined: clearTiedLabels,
			})
		}
	}
	return list
}

// clearTiedLabels is for a row whose best classes have equal votes. ONNX Runtime's rounding then picks either.
func clearTiedLabels(results []wire.Array) {
	const tie = 1e-6
	labels, probabilities := results[0].Ints, results[1]
	classes := probabilities.Sizes[1]
	for i := range labels {
		row := slices.Sorted(slices.Values(probabilities.Floats[i*classes:][:classes]))
		if row[classes-1]-row[classes-2] < tie {
			labels[i] = -1
		}
	}
}
