package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/onnx"
)

// guess is a way to make up the inputs that the user did not give.
type guess struct {
	openSize int     // of any axis but the first
	integer  float64 // the value of all that is not a float
}

// Ones come first because a mask of zeros hides the work; zeros are a safer index.
var guesses = []guess{{128, 1}, {128, 0}, {1, 1}, {1, 0}}

// withSampleInputs completes given in one way after another, and returns the first inputs that use accepts.
func withSampleInputs(
	model *onnx.Model, given map[string]tenon.Tensor, use func(map[string]tenon.Tensor) error,
) (map[string]tenon.Tensor, error) {
	var first error
	for _, g := range guesses {
		inputs, err := g.inputs(model, given)
		if err != nil {
			return nil, err
		}
		err = use(inputs)
		if err == nil || len(inputs) == len(given) {
			return inputs, err
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("%w (with made-up inputs; give real ones with --input)", first)
}

func (g guess) inputs(model *onnx.Model, given map[string]tenon.Tensor) (map[string]tenon.Tensor, error) {
	inputs, rng := maps.Clone(given), tenon.NewRNG(1)
	for _, port := range model.Inputs() {
		if port.Type != "" {
			return nil, fmt.Errorf("the input %v is not a tensor of numbers, and only those can be explained", port)
		}
		if _, ok := given[port.Name]; ok {
			continue
		}
		if port.DType == 0 || port.Sizes == nil {
			return nil, fmt.Errorf("the file does not give the shape of the input %v; use --input", port)
		}
		sizes := slices.Clone(port.Sizes)
		for axis, size := range sizes {
			if size == tenon.Auto {
				sizes[axis] = g.sizeOf(model, given, port, axis)
			}
		}
		values := tenon.Full(tenon.NewShape(tenon.F32, sizes...), g.integer)
		if dtype.DType(port.DType).Is(dtype.Float) {
			values, rng = rng.Uniform(values.Shape(), 0, 1)
		}
		inputs[port.Name] = values.Cast(port.DType)
	}
	return inputs, nil
}

// sizeOf gives axes of one name the same size, which is that in a given input if there is one.
func (g guess) sizeOf(model *onnx.Model, given map[string]tenon.Tensor, of onnx.Port, axis int) int {
	isFirst := axis == 0
	for _, port := range model.Inputs() {
		same := slices.Index(port.Names, of.Names[axis])
		if of.Names[axis] == "" || same < 0 {
			continue
		}
		if same < given[port.Name].Rank() {
			return given[port.Name].Size(tenon.Axis(same))
		}
		isFirst = isFirst || same == 0
	}
	if isFirst {
		return 1
	}
	return g.openSize
}

func hasOpenSize(port onnx.Port) bool { return slices.Contains(port.Sizes, tenon.Auto) }
