package statedict

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// PyTorch's names for some layers of package nn do not follow their fields. They are found by their exact types,
// since a method would also be promoted to any struct that embeds one.

// named holds a layer's tensors by their names within it.
type named = map[string]tenon.Tensor

// underPyTorchNames returns the tensors of such a layer, or else nil.
func underPyTorchNames(layer any) named {
	switch layer := layer.(type) {
	case nn.LSTM:
		return lstms.named([]nn.LSTM{layer}, nil)
	case nn.GRU:
		return grus.named([]nn.GRU{layer}, nil)
	case nn.StackedLSTM:
		return lstms.named(layer.Forward, layer.Backward)
	case nn.StackedGRU:
		return grus.named(layer.Forward, layer.Backward)
	case nn.Attention:
		if layer.Packed {
			return packedAttention(layer)
		}
	}
	return nil
}

// fillLayer fills such a layer, through a pointer to it. It leaves any other, and one that the file has by its fields.
func (l *loader) fillLayer(layer any, p place) (handled bool, err error) {
	p = place{name: p.name}
	byFields := l.has(p.child("Input"))
	switch layer := layer.(type) {
	case *nn.LSTM:
		if !byFields {
			return true, lstms.fillOne(l, layer, p)
		}
	case *nn.GRU:
		if !byFields {
			return true, grus.fillOne(l, layer, p)
		}
	case *nn.StackedLSTM:
		return true, lstms.fillStack(l, &layer.Forward, &layer.Backward, p)
	case *nn.StackedGRU:
		return true, grus.fillStack(l, &layer.Forward, &layer.Backward, p)
	case *nn.Attention:
		if l.has(p.child("in_proj_weight")) || l.has(p.child("q_proj_weight")) {
			return true, l.fillAttention(layer, p)
		}
	default:
		if bias := biasOf(layer); bias != nil && !l.has(p.child("bias")) {
			*bias = tenon.Tensor{} // or it would keep its random values
		}
	}
	return false, nil
}

// biasOf returns the bias of a layer that PyTorch can make without one, or else nil.
func biasOf(layer any) *tenon.Tensor {
	switch layer := layer.(type) {
	case *nn.Linear:
		return &layer.Bias
	case *nn.Conv:
		return &layer.Bias
	case *nn.ConvTranspose:
		return &layer.Bias
	case *nn.LayerNorm:
		return &layer.Bias
	}
	return nil
}

// fillBias is fillTensor, but removes a bias that the file lacks, as after bias=False.
func (l *loader) fillBias(bias *tenon.Tensor, p place) error {
	if !l.has(p) {
		*bias = tenon.Tensor{}
		return nil
	}
	return l.fillTensor(bias, p)
}

// refuse reports a tensor, if the file has it, without which the layer would compute something else.
func (l *loader) refuse(p place, why string) {
	if l.has(p) {
		l.faults = append(l.faults, fmt.Sprintf("%q has no place in its layer: %s", p.name, why))
	}
}

// allOrNoBiases returns the biases of some maps. PyTorch has one switch for them all, so zeros fill any gaps.
func allOrNoBiases(maps ...nn.Linear) []tenon.Tensor {
	biases := make([]tenon.Tensor, len(maps))
	if !slices.ContainsFunc(maps, func(l nn.Linear) bool { return present(l.Bias) }) {
		return biases
	}
	for i, l := range maps {
		biases[i] = l.Bias
		if !present(l.Bias) {
			biases[i] = tenon.Full(l.Weight.Shape().Remove(-1), 0)
		}
	}
	return biases
}
