package nn

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// LSTM is one layer of long short-term memory. Its maps give the input, forget, cell and output
// gates, in that order. Stack layers for depth, and use [tenon.Tensor.Reverse] to run backwards.
type LSTM struct {
	Input  Linear // to 4 × hidden
	Hidden Linear // from hidden to 4 × hidden
}

// LSTMState is what an [LSTM] carries between steps. Each tensor has the shape of one step's output.
type LSTMState struct{ Hidden, Cell tenon.Tensor }

// NewLSTM returns a layer whose parameters are uniform within 1/√hidden.
func NewLSTM(rng *tenon.RNG, in, hidden tenon.Dim) LSTM {
	return LSTM{gateMap("NewLSTM", rng, in, hidden, 4), gateMap("NewLSTM", rng, hidden, hidden, 4)}
}

// Apply runs along the axis over of x from a state, in which an absent tensor stands for zeros.
// It returns the hidden values at every step, with the axes of x, and the last state.
func (l LSTM) Apply(x tenon.Tensor, over tenon.Axis, state LSTMState) (y tenon.Tensor, last LSTMState) {
	y = attempt("LSTM", func() tenon.Tensor {
		r := newRecurrence(l.Input, l.Hidden, 4, x, over)
		step := func(s LSTMState, input tenon.Tensor) (LSTMState, tenon.Tensor) {
			gates := input.Add(l.Hidden.Apply(s.Hidden)).Chunk(r.feature, 4)
			s.Cell = gates[1].Sigmoid().Mul(s.Cell).Add(gates[0].Sigmoid().Mul(gates[2].Tanh()))
			s.Hidden = gates[3].Sigmoid().Mul(s.Cell.Tanh())
			return s, s.Hidden
		}
		last, y = tenon.Scan(step, LSTMState{r.initial(state.Hidden), r.initial(state.Cell)}, r.inputs, r.steps)
		return moved(y, 0, r.steps)
	})
	if y.Err() != nil {
		return y, LSTMState{y, y}
	}
	return y, last
}

// GRU is one layer of gated recurrent units. Its maps give the reset, update and new gates,
// in that order, and the reset gate applies after the Hidden map, as in PyTorch.
type GRU struct {
	Input  Linear // to 3 × hidden
	Hidden Linear // from hidden to 3 × hidden
}

// NewGRU returns a layer whose parameters are uniform within 1/√hidden.
func NewGRU(rng *tenon.RNG, in, hidden tenon.Dim) GRU {
	return GRU{gateMap("NewGRU", rng, in, hidden, 3), gateMap("NewGRU", rng, hidden, hidden, 3)}
}

// Apply runs along the axis over of x from a state, or from zeros if that is absent.
// It returns the state after every step, with the axes of x, and the last one.
func (g GRU) Apply(x tenon.Tensor, over tenon.Axis, state tenon.Tensor) (y, last tenon.Tensor) {
	y = attempt("GRU", func() tenon.Tensor {
		r := newRecurrence(g.Input, g.Hidden, 3, x, over)
		step := func(h, input tenon.Tensor) (tenon.Tensor, tenon.Tensor) {
			fresh, old := input.Chunk(r.feature, 3), g.Hidden.Apply(h).Chunk(r.feature, 3)
			reset, update := fresh[0].Add(old[0]).Sigmoid(), fresh[1].Add(old[1]).Sigmoid()
			candidate := fresh[2].Add(reset.Mul(old[2])).Tanh()
			h = candidate.Add(update.Mul(h.Sub(candidate)))
			return h, h
		}
		last, y = tenon.Scan(step, r.initial(state), r.inputs, r.steps)
		return moved(y, 0, r.steps)
	})
	if y.Err() != nil {
		return y, y
	}
	return y, last
}

func gateMap(op string, rng *tenon.RNG, in, hidden tenon.Dim, gates int) (l Linear) {
	l.Weight = attempt(op, func() tenon.Tensor {
		size := shapeOf(hidden).Size(0)
		out, bound := tenon.Unnamed.Of(gates*size), 1/math.Sqrt(float64(max(size, 1)))
		l.Bias = Uniform(rng, shapeOf(out), bound)
		return Uniform(rng, shapeOf(out, in), bound)
	})
	return l
}

// recurrence is the work that comes before the loop: the inputs' share of the gates is one product for all the steps.
type recurrence struct {
	inputs  tenon.Tensor
	steps   tenon.Axis // in inputs
	feature tenon.Axis // in one step
	state   tenon.Shape
}

func newRecurrence(input, hidden Linear, gates int, x tenon.Tensor, over tenon.Axis) recurrence {
	requireRank("hidden weight", hidden.Weight, 2)
	r := recurrence{inputs: input.Apply(x), steps: locate(x, over), feature: input.input(x)}
	size := hidden.Weight.Size(1)
	if input.Weight.Size(0) != gates*size || hidden.Weight.Size(0) != gates*size {
		refuse(tenon.ErrShape, "the weights %v and %v must each give %d gates of %d",
			input.Weight.Shape(), hidden.Weight.Shape(), gates, size)
	}
	if name := hidden.Weight.Shape().Name(1); name != tenon.Unnamed {
		r.inputs = r.inputs.Rename(r.feature, name)
	} else if r.feature != locate(x, -1) {
		refuse(tenon.ErrShape, "the hidden size has no name, so the features must come last in %v", x.Shape())
	}
	require(r.inputs)
	r.state = r.inputs.SymbolicShape().Resize(r.feature, size).Remove(r.steps)
	switch {
	case r.steps == r.feature:
		refuse(tenon.ErrShape, "axis %v of %v cannot be both the steps and the features", over, x.Shape())
	case r.steps < r.feature:
		r.feature--
	}
	return r
}

func (r recurrence) initial(state tenon.Tensor) tenon.Tensor {
	if !present(state) {
		return tenon.Full(r.state, 0)
	}
	return castLike(state, r.inputs).BroadcastTo(r.state)
}
