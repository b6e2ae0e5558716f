package nn

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon"
)

// StackOptions are the choices of [NewStackedLSTM] and [NewStackedGRU].
type StackOptions struct {
	Layers        int // 0 means 1
	Bidirectional bool
	Dropout       float64 // the rate between layers
	Projection    int     // if not 0, the size of an LSTM's output: see [LSTM.Projection]
}

// RecurrentOptions adjust one run of a [StackedLSTM] or a [StackedGRU].
type RecurrentOptions struct {
	// Lengths has the number of real steps for each entry of a padded batch, whose input then has three axes.
	// As with PyTorch's packed sequences, padding is never read, its output is 0, and both directions end or
	// begin at the last real step. A length that does not fit is a [tenon.ErrIndex] at evaluation.
	Lengths tenon.Tensor
	// RNG is what dropout draws from. If it is nil, as for inference, nothing is dropped.
	RNG *tenon.RNG
}

// StackedLSTM is layers of [LSTM], in one direction or both, as torch.nn.LSTM is.
type StackedLSTM struct {
	Forward  []LSTM
	Backward []LSTM  `safetensors:",optional"` // one for each of Forward, or none
	Dropout  float64 // the rate for the output of each layer but the last
}

// NewStackedLSTM returns layers whose parameters are uniform within 1/√hidden.
func NewStackedLSTM(rng *tenon.RNG, in, hidden tenon.Dim, o StackOptions) StackedLSTM {
	const op = "NewStackedLSTM"
	s := StackedLSTM{Dropout: o.Dropout}
	failure := attempt(op, func() tenon.Tensor {
		output := o.output(hidden)
		s.Forward, s.Backward = newLayers(in, output, o, func(in tenon.Dim) (l LSTM) {
			l.Input, l.Hidden = gateMap(op, rng, in, hidden, lstmGates), gateMap(op, rng, output, hidden, lstmGates)
			if o.Projection > 0 {
				l.Projection = Uniform(rng, weightShape(hidden, output), recurrentBound(hidden))
			}
			return l
		})
		return tenon.Tensor{}
	})
	if present(failure) {
		s.Forward = []LSTM{{Input: Linear{Weight: failure}, Hidden: Linear{Weight: failure}}}
	}
	return s
}

// Apply runs along the axis over of x, and returns the last layer's output at every step, with the axes of x.
// With both directions, the backward one's features follow the forward one's.
//
// There is a state for each layer and direction, in PyTorch's order: the first layer's forward state,
// its backward one, then the second layer's. With no states, all start from zeros.
func (s StackedLSTM) Apply(
	x tenon.Tensor, over tenon.Axis, states []LSTMState, o RecurrentOptions,
) (y tenon.Tensor, last []LSTMState) {
	return stack[LSTM, LSTMState]{s.Forward, s.Backward, s.Dropout}.apply("StackedLSTM", x, over, states, o)
}

// StackedGRU is layers of [GRU], in one direction or both, as torch.nn.GRU is.
type StackedGRU struct {
	Forward  []GRU
	Backward []GRU   `safetensors:",optional"` // one for each of Forward, or none
	Dropout  float64 // the rate for the output of each layer but the last
}

// NewStackedGRU returns layers whose parameters are uniform within 1/√hidden.
func NewStackedGRU(rng *tenon.RNG, in, hidden tenon.Dim, o StackOptions) StackedGRU {
	s := StackedGRU{Dropout: o.Dropout}
	failure := attempt("NewStackedGRU", func() tenon.Tensor {
		if o.Projection != 0 {
			refuse(tenon.ErrValue, "only an LSTM has a Projection")
		}
		layer := func(in tenon.Dim) GRU { return NewGRU(rng, in, hidden) }
		s.Forward, s.Backward = newLayers(in, hidden, o, layer)
		return tenon.Tensor{}
	})
	if present(failure) {
		s.Forward = []GRU{{Input: Linear{Weight: failure}, Hidden: Linear{Weight: failure}}}
	}
	return s
}

// Apply is as [StackedLSTM.Apply].
func (s StackedGRU) Apply(
	x tenon.Tensor, over tenon.Axis, states []tenon.Tensor, o RecurrentOptions,
) (y tenon.Tensor, last []tenon.Tensor) {
	return stack[GRU, tenon.Tensor]{s.Forward, s.Backward, s.Dropout}.apply("StackedGRU", x, over, states, o)
}

// mostLayers refuses a mistaken count before its weights are made.
const mostLayers = 1 << 12

// output returns the features that one direction gives.
func (o StackOptions) output(hidden tenon.Dim) tenon.Dim {
	s := shapeOf(hidden)
	if o.Projection < 0 || o.Projection > s.Size(0) {
		refuse(tenon.ErrValue, "cannot project %v to %d features", hidden, o.Projection)
	}
	return s.Name(0).Of(cmp.Or(o.Projection, s.Size(0)))
}

func newLayers[L any](in, output tenon.Dim, o StackOptions, layer func(in tenon.Dim) L) (forward, backward []L) {
	if o.Layers < 0 || o.Layers > mostLayers {
		refuse(tenon.ErrValue, "there can be 1 to %d layers, not %d", mostLayers, o.Layers)
	}
	requireRate(o.Dropout)
	s := shapeOf(output)
	if o.Bidirectional {
		output = s.Name(0).Of(2 * s.Size(0))
	}
	for range max(o.Layers, 1) {
		forward = append(forward, layer(in))
		if o.Bidirectional {
			backward = append(backward, layer(in))
		}
		in = output
	}
	return forward, backward
}

// recurrentLayer is an [LSTM] or a [GRU], with the state S.
type recurrentLayer[S any] interface {
	run(x tenon.Tensor, p pass, state S) (tenon.Tensor, S)
	input() Linear
	failedState(failed tenon.Tensor) S
}

type stack[L recurrentLayer[S], S any] struct {
	forward, backward []L
	dropout           float64
}

func (s stack[L, S]) apply(
	op string, x tenon.Tensor, over tenon.Axis, states []S, o RecurrentOptions,
) (y tenon.Tensor, last []S) {
	count := len(s.forward) + len(s.backward)
	y = attempt(op, func() tenon.Tensor {
		switch {
		case len(s.forward) == 0 || len(s.backward) != 0 && len(s.backward) != len(s.forward):
			refuse(tenon.ErrValue, "cannot run %d forward and %d backward layers", len(s.forward), len(s.backward))
		case len(states) == 0:
			states = make([]S, count)
		case len(states) != count:
			refuse(tenon.ErrValue, "needs %d states, one for each layer and direction, not %d", count, len(states))
		}
		y, last = s.run(x, over, states, o)
		return y
	})
	if y.Err() != nil {
		var layer L
		return y, slices.Repeat([]S{layer.failedState(y)}, max(count, 1))
	}
	return y, last
}

func (s stack[L, S]) run(x tenon.Tensor, over tenon.Axis, states []S, o RecurrentOptions) (_ tenon.Tensor, last []S) {
	feature, p := s.forward[0].input().input(x), pass{over: locate(x, over)}
	if present(o.Lengths) {
		x, p.real = withoutPadding(x, p.over, feature, o.Lengths)
	}
	run := func(layer L, backward bool) tenon.Tensor {
		p.backward = backward
		y, state := layer.run(x, p, states[len(last)])
		last = append(last, state)
		return y
	}
	for i, layer := range s.forward {
		if i > 0 {
			x = Dropout{s.dropout}.Apply(x, o.RNG)
		}
		y := run(layer, false)
		if len(s.backward) > 0 {
			y = tenon.Concat(feature, y, run(s.backward[i], true))
		}
		x = y
	}
	return x, last
}

// withoutPadding zeroes the padding of x, so that a NaN there reaches no gradient. It also returns which
// steps are real, as {steps, batch}.
func withoutPadding(x tenon.Tensor, steps, feature tenon.Axis, lengths tenon.Tensor) (zeroed, isReal tenon.Tensor) {
	requireRank("lengths", lengths, 1)
	requireApart(x, steps, feature)
	if x.Rank() != 3 {
		refuse(tenon.ErrShape, "with Lengths the input must have a batch, steps and features, unlike %v", x.Shape())
	}
	batch := 0 + 1 + 2 - steps - feature // the position that is left
	if !lengths.SymbolicSize(0).Equal(x.SymbolicSize(batch)) {
		refuse(tenon.ErrShape, "the lengths %v do not fit axis %v of %v", lengths.Shape(), batch, x.Shape())
	}
	s := x.SymbolicShape().Permute(steps, batch, feature).Remove(2).WithDType(tenon.I64)
	isReal = tenon.Iota(s, 0).Less(lengths.Cast(tenon.I64).BroadcastAlong(s, 1))
	isReal = isReal.ReverseSequence(0, 1, lengths) // which changes nothing, but checks the lengths
	require(isReal)
	return tenon.Where(isReal.BroadcastAlong(x.SymbolicShape(), steps, batch), x, x.Const(0)), isReal
}
