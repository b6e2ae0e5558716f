package ops

import (
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
)

var gateActivations = map[string]activation{
	"relu": withNothing(tensor.Relu), "tanh": withNothing(tensor.Tanh), "sigmoid": withNothing(tensor.Sigmoid),
	"softsign": withNothing(softsign), "softplus": withNothing(tensor.Softplus),
	"leakyrelu": leakyRelu, "thresholdedrelu": thresholdedRelu, "elu": elu, "hardsigmoid": hardSigmoid,
	"affine": affine, "scaledtanh": scaledTanh,
}

// readActivations gives each one that takes a parameter the next in that parameter's list.
func readActivations(a *attributes, defaults []string) []func(tensor) tensor {
	names, lists := a.strings("activations"), [2][]float64{a.floats("activation_alpha"), a.floats("activation_beta")}
	if names == nil {
		names = defaults
	}
	if len(names) < len(defaults) {
		fail("it needs %d activations, not %q", len(defaults), names)
	}
	return mapped(names, func(name string) func(tensor) tensor {
		f, ok := gateActivations[strings.ToLower(name)]
		if !ok {
			fail("the activation %q is not supported", name)
		}
		var p [2]float64
		for i, each := range f.parameters {
			p[i] = float64(each.otherwise)
			if len(lists[i]) > 0 {
				p[i], lists[i] = lists[i][0], lists[i][1:]
			}
		}
		return func(x tensor) tensor { return f.apply(x, p[0], p[1]) }
	})
}

// projection gives all the gates from the input or from the hidden state.
type projection struct {
	weights  tensor // {in, gates × hidden}
	multiply func(x, weights tensor) tensor
}

func (p projection) apply(x tensor) tensor { return p.multiply(x, p.weights) }

// projector reads one direction of an input of weights.
type projector func(c *call, input, direction int) projection

func floatProjection(c *call, input, direction int) projection {
	return projection{c.ofRank(input, 3, 3).Index(0, direction).Permute(), tensor.MatMul}
}

// cell is one direction of a recurrent operator.
type cell struct {
	projection         // of the hidden state
	bias        tensor // that goes with it
	peepholes   tensor // may be absent
	activations []func(tensor) tensor
	limit       float64 // of what an activation is given; 0 for none
}

func (c cell) activate(i int, x tensor) tensor {
	if c.limit > 0 {
		x = x.ClampScalar(-c.limit, c.limit)
	}
	return c.activations[i](x)
}

func (c cell) project(hidden tensor) tensor { return c.apply(hidden).Add(c.bias) }

// stepper gives the next state, the hidden one first, from an input that has been projected.
type stepper func(c cell, x tensor, state []tensor) []tensor

func rnn(a *attributes) function {
	return recurrent(a, floatProjection, 1, []string{"tanh"}, func(c cell, x tensor, state []tensor) []tensor {
		return []tensor{c.activate(0, x.Add(c.project(state[0])))}
	})
}

func gru(a *attributes) function {
	resetLast := a.flag("linear_before_reset")
	defaults := []string{"sigmoid", "tanh"}
	return recurrent(a, floatProjection, 1, defaults, func(c cell, x tensor, state []tensor) []tensor {
		old := state[0]
		gates := 2
		if resetLast {
			gates = 3
		}
		in, own := x.Chunk(-1, 3), c.gruGates(0, gates).project(old).Chunk(-1, gates)
		update, reset := c.activate(0, in[0].Add(own[0])), c.activate(0, in[1].Add(own[1]))
		var recalled tensor
		if resetLast {
			recalled = reset.Mul(own[2])
		} else {
			recalled = c.gruGates(2, 3).project(reset.Mul(old))
		}
		fresh := c.activate(1, in[2].Add(recalled))
		return []tensor{line(update, -1, 1).Mul(fresh).Add(update.Mul(old))}
	})
}

// gruGates returns the cell that projects only a range of a GRU's three gates.
func (c cell) gruGates(from, to int) cell {
	hidden := c.bias.Size(-1) / 3
	c.weights, c.bias = c.weights.Slice(-1, from*hidden, to*hidden), c.bias.Slice(-1, from*hidden, to*hidden)
	return c
}

func lstm(a *attributes) function { return projectedLSTM(a, floatProjection) }

func projectedLSTM(a *attributes, project projector) function {
	coupled, defaults := a.flag("input_forget"), []string{"sigmoid", "tanh", "tanh"}
	return recurrent(a, project, 2, defaults, func(c cell, x tensor, state []tensor) []tensor {
		gates := x.Add(c.project(state[0])).Chunk(-1, 4)
		gate := func(i int, memory tensor) tensor {
			if present(c.peepholes) {
				return c.activate(0, gates[i].Add(c.peepholes.Chunk(0, 3)[i].Mul(memory)))
			}
			return c.activate(0, gates[i])
		}
		input, forget := gate(0, state[1]), gate(2, state[1])
		if coupled {
			forget = line(input, -1, 1)
		}
		memory := forget.Mul(state[1]).Add(input.Mul(c.activate(1, gates[3])))
		return []tensor{gate(1, memory).Mul(c.activations[2](memory)), memory}
	})
}

// The inputs of the recurrent operators.
const (
	inputWeights = 1 + iota
	hiddenWeights
	gateBiases
	sequenceLengths
	initialStates // one for each state
	peepholes     = initialStates + 2
)

var runsBackwards = map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}

func recurrent(a *attributes, project projector, states int, defaults []string, step stepper) function {
	backwards := runsBackwards[a.choice("direction", "forward", "reverse", "bidirectional")]
	activations := readActivations(a, slices.Repeat(defaults, len(backwards)))
	limit := a.float("clip", 0)
	batchFirst := a.flag("layout")
	declared := a.int("hidden_size", 0)
	timeFirst := func(x tensor) tensor {
		if batchFirst {
			return x.SwapAxes(0, 1)
		}
		return x
	}
	return func(c *call) tensor {
		x := c.ofRank(0, 3, 3)
		own, r := c.ofRank(hiddenWeights, 3, 3), sizesOf(project(c, hiddenWeights, 0).weights)
		hidden, gates := r[0], r[1]
		if own.Size(0) != len(backwards) || declared != 0 && declared != hidden {
			fail("R is %v, for %d directions and a hidden size of %d", own.Shape(), len(backwards), declared)
		}
		x = timeFirst(x)
		outputs := make([][]tensor, 1+states) // for each, one from each direction
		for d, backward := range backwards {
			biases := tenon.Zeros(x.DType(), 2, gates)
			if c.has(gateBiases) {
				biases = c.in(gateBiases).Index(0, d).Reshape(2, gates)
			}
			unit := cell{
				projection:  project(c, hiddenWeights, d),
				bias:        biases.Index(0, 1),
				activations: activations[d*len(defaults):],
				limit:       limit,
			}
			if c.has(peepholes) {
				unit.peepholes = c.in(peepholes).Index(0, d)
			}
			zeros := tenon.Full(sizedShape(x.DType(), x.SymbolicSize(1), tenon.FixedSize(hidden)), 0)
			initial := slices.Repeat([]tensor{zeros}, states)
			for i := range initial {
				if c.has(initialStates + i) {
					initial[i] = timeFirst(c.in(initialStates+i)).Index(0, d)
				}
			}
			projected := project(c, inputWeights, d).apply(x).Add(biases.Index(0, 0))
			for i, t := range unit.run(step, projected, initial, c.optional(sequenceLengths), backward) {
				outputs[i] = append(outputs[i], t)
			}
		}
		for i := 1; i <= states; i++ {
			c.set(i, timeFirst(tenon.Stack(0, outputs[i]...)))
		}
		if batchFirst {
			return tenon.Stack(1, outputs[0]...).Permute(2, 0, 1, 3)
		}
		return tenon.Stack(1, outputs[0]...)
	}
}

// run returns the hidden state at every time, and then each last state. Past its length,
// a batch entry keeps its state and gives zeros.
func (c cell) run(step stepper, xs tensor, initial []tensor, lengths tensor, backward bool) []tensor {
	inputs := []tensor{reversedIf(backward, xs), reversedIf(backward, indicesTo(xs.SymbolicSize(0)))}
	final, ys := tenon.Scan(func(state, in []tensor) ([]tensor, tensor) {
		next := step(c, in[0], state)
		if !present(lengths) {
			return next, next[0]
		}
		active := in[1].Less(lengths.Cast(tenon.I64)).Unsqueeze(-1)
		for i := range next {
			next[i] = tenon.Where(active, next[i], state[i])
		}
		return next, tenon.Where(active, next[0], next[0].Const(0))
	}, initial, inputs, 0)
	if present(lengths) {
		// As in ONNX Runtime, an entry of no length ends with zeros, not with its initial state.
		hasRun := lengths.GreaterScalar(0).Unsqueeze(-1)
		final = mapped(final, func(t tensor) tensor { return tenon.Where(hasRun, t, t.Const(0)) })
	}
	return append([]tensor{reversedIf(backward, ys)}, final...)
}
