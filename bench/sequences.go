package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// sequencePrefix starts the names of the models that tools/reference/onnx_sequences.py exports.
const sequencePrefix = "sequence-"

// The recurrent networks have two layers of these sizes.
const sequenceSteps, sequenceFeatures, sequenceHidden = 100, 128, 256

// sequences are recurrent and windowed networks with random weights: as PyTorch exports them, and in package nn.
func sequences() []workload {
	exported := func(name string, sizes ...int) workload {
		return workload{
			name: "onnx-" + name, program: "onnx", model: sequencePrefix + name, imported: true,
			inputs: []filler{normal(sizes...)},
		}
	}
	return []workload{
		exported("bilstm", 1, sequenceSteps, sequenceFeatures),
		exported("bilstm-8", 8, sequenceSteps, sequenceFeatures),
		exported("gru", 1, sequenceSteps, sequenceFeatures),
		exported("rnn", 1, sequenceSteps, sequenceFeatures),
		exported("crnn", 1, 1, 32, 160),
		exported("swin", 1, 3, 224, 224),
		recurrentNetwork(lstmLayer, 1, 2).workload("nn-bilstm"),
		recurrentNetwork(lstmLayer, 8, 2).workload("nn-bilstm-8"),
		recurrentNetwork(gruLayer, 1, 1).workload("nn-gru"),
	}
}

// A recurrentLayer is an operator of ONNX, and the same in package nn.
type recurrentLayer struct {
	operator, attributes string
	gates                []int // for each of nn's, its place among ONNX's
	apply                func(x tenon.Tensor, input, hidden []nn.Linear) tenon.Tensor
}

var lstmLayer = recurrentLayer{
	operator: "LSTM", gates: []int{0, 2, 3, 1},
	apply: func(x tenon.Tensor, input, hidden []nn.Linear) tenon.Tensor {
		var layers []nn.LSTM
		for d := range input {
			layers = append(layers, nn.LSTM{Input: input[d], Hidden: hidden[d]})
		}
		y, _ := nn.StackedLSTM{Forward: layers[:1], Backward: layers[1:]}.Apply(x, 0, nil, nn.RecurrentOptions{})
		return y
	},
}

var gruLayer = recurrentLayer{
	operator: "GRU", attributes: ", linear_before_reset=1", gates: []int{1, 0, 2},
	apply: func(x tenon.Tensor, input, hidden []nn.Linear) tenon.Tensor {
		var layers []nn.GRU
		for d := range input {
			layers = append(layers, nn.GRU{Input: input[d], Hidden: hidden[d]})
		}
		y, _ := nn.StackedGRU{Forward: layers[:1], Backward: layers[1:]}.Apply(x, 0, nil, nn.RecurrentOptions{})
		return y
	},
}

func recurrentNetwork(layer recurrentLayer, batch, directions int) *network {
	n, x := newNetwork(sequenceSteps, batch, sequenceFeatures)
	n.recur(n.recur(x, layer, directions), layer, directions)
	return n
}

// recur takes steps, batch and features.
func (n *network) recur(x value, layer recurrentLayer, directions int) value {
	first, gates, deviation := len(n.constants), len(layer.gates)*sequenceHidden, 1/math.Sqrt(3*sequenceHidden)
	n.constants = append(n.constants, scaled(deviation, 0, directions, gates, x.sizes[2]),
		scaled(deviation, 0, directions, gates, sequenceHidden), scaled(deviation, 0, directions, 2*gates))
	n.flops += 2 * float64(x.sizes[0]*x.sizes[1]*directions*gates*(x.sizes[2]+sequenceHidden))

	sizes := []int{x.sizes[0], x.sizes[1], directions * sequenceHidden}
	direction := []string{"forward", "bidirectional"}[directions-1]
	fmt.Fprintf(&n.onnx, "states%d = %s<hidden_size=%d, direction=%q%s>(v%d, c%d, c%d, c%d)\n",
		first, layer.operator, sequenceHidden, direction, layer.attributes, x.number, first, first+1, first+2)
	fmt.Fprintf(&n.onnx, "moved%[1]d = Transpose<perm=[0, 2, 1, 3]>(states%[1]d)\n", first)
	fmt.Fprintf(&n.onnx, "sizes%d = Constant<value_ints=%s>()\n", first, list(sizes))

	reordered := func(t tenon.Tensor) tenon.Tensor {
		chunks := t.Chunk(0, len(layer.gates))
		ordered := slices.Clone(chunks)
		for gate, place := range layer.gates {
			ordered[gate] = chunks[place]
		}
		return tenon.Concat(0, ordered...)
	}
	return n.step(sizes, fmt.Sprintf("Reshape(moved%[1]d, sizes%[1]d)", first), func(v, c []tenon.Tensor) tenon.Tensor {
		var maps [2][]nn.Linear // of the input, and of the hidden state
		for d := range directions {
			for i, bias := range c[first+2].Index(0, d).Chunk(0, len(maps)) {
				maps[i] = append(maps[i], nn.Linear{Weight: reordered(c[first+i].Index(0, d)), Bias: reordered(bias)})
			}
		}
		return layer.apply(v[x.number], maps[0], maps[1])
	})
}
