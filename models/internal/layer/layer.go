// Package layer builds the layers of pretrained models from their configs. The layers are package nn's,
// with a placeholder for each weight, which gives its sizes and the names of its axes until a checkpoint fills it.
// A weight that is left absent is not read.
package layer

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// Weight returns a placeholder.
func Weight(dims ...tenon.Dim) tenon.Tensor {
	return tenon.Full(tenon.NewShape(tenon.F32).Insert(0, dims...), 0)
}

// WeightIf returns a placeholder for a weight that only some configs have.
func WeightIf(used bool, dims ...tenon.Dim) tenon.Tensor {
	if !used {
		return tenon.Tensor{}
	}
	return Weight(dims...)
}

// Linear returns a layer whose weight is {out, in}. The two may have the same name.
func Linear(in, out tenon.Dim, bias bool) Dense {
	return Dense{Weight: Weight(outputOf(in, out), in), Bias: WeightIf(bias, out)}
}

// Conv returns a layer whose weight is {out, in, window...}, where in is the channels of one group.
func Conv(in, out tenon.Dim, window []int, bias bool, o tenon.ConvOptions) nn.Conv {
	dims := []tenon.Dim{outputOf(in, out), in}
	for _, size := range window {
		dims = append(dims, tenon.Unnamed.Of(size))
	}
	return nn.Conv{Weight: Weight(dims...), Bias: WeightIf(bias, out), Options: o}
}

// outputOf drops the name of an output that is the input's, since a name cannot appear twice. The layer then keeps it.
func outputOf(in, out tenon.Dim) tenon.Dim {
	from, to := Weight(in).Shape(), Weight(out).Shape()
	if from.Err() == nil && to.Err() == nil && from.Name(0) == to.Name(0) {
		return tenon.Unnamed.Of(to.Size(0))
	}
	return out
}

// Embedding returns a table of {entries, width}. See [Lookup].
func Embedding(entries, width tenon.Dim) Table {
	return Table{Weight: Weight(entries, width)}
}

// LayerNorm returns a norm with a weight, and perhaps a bias.
func LayerNorm(width tenon.Dim, eps float64, bias bool) nn.LayerNorm {
	return nn.LayerNorm{Weight: Weight(width), Bias: WeightIf(bias, width), Eps: eps}
}

// RMSNorm returns a norm with a weight.
func RMSNorm(width tenon.Dim, eps float64) nn.RMSNorm {
	return nn.RMSNorm{Weight: Weight(width), Eps: eps}
}

// Stack returns count layers, each made from its index.
func Stack[T any](count int, layer func(i int) T) []T {
	layers := make([]T, count)
	for i := range layers {
		layers[i] = layer(i)
	}
	return layers
}
