package onnx

import (
	"fmt"
	"math"

	"github.com/tenon-ml/tenon/onnx/internal/weights"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// Description is what a file declares. A type that Tenon lacks is given as 0.
type Description struct {
	Inputs, Outputs []Port
	Weights         []Port // the main graph's initializers, in the file's order
	Metadata        map[string]string
	// Problem is why [Load] would fail, or nil.
	Problem error
}

// Describe reads a model that perhaps cannot be loaded. It fails only if the file is not a whole ONNX model.
func Describe(path string) (Description, error) {
	store, data, err := weights.Open(path)
	if err != nil {
		return Description{}, fmt.Errorf("onnx: %w", err)
	}
	defer store.Close()
	file, err := wire.ReadModel(data)
	if err != nil {
		return Description{}, fmt.Errorf("onnx: %s: %w", path, err)
	}
	d, isWeight := Description{Metadata: file.Metadata}, map[string]bool{}
	model, problem := newModel(data, store, Options{})
	d.Problem = problem
	// What is wrong with a declaration is in Problem, and so the errors below add nothing.
	for _, t := range file.Graph.Initializers {
		port := Port{Name: t.Name, Sizes: []int{}, Names: make([]string, len(t.Dims))}
		port.DType, _ = weights.DType(t.Type)
		for _, size := range t.Dims {
			port.Sizes = append(port.Sizes, int(min(size, math.MaxInt)))
		}
		d.Weights, isWeight[t.Name] = append(d.Weights, port), true
	}
	for _, info := range file.Graph.Inputs {
		if port, _ := declaredPort(info); !isWeight[port.Name] {
			d.Inputs = append(d.Inputs, port.Port)
		}
	}
	for _, info := range file.Graph.Outputs {
		port, _ := declaredPort(info)
		d.Outputs = append(d.Outputs, port.Port)
	}
	if problem == nil {
		d.Outputs = model.Outputs() // which have their keys
	}
	return d, nil
}
