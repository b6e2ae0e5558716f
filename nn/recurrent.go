package nn

import (
	"math"

	"github.com/tenon-ml/tenon"
)

const lstmGates, gruGates = 4, 3

// LSTM is one layer of long short-term memory, in one direction; see [StackedLSTM] for more.
// Its maps give the input, forget, cell and output gates, in that order.
type LSTM struct {
	Input  Linear // to 4 × hidden
	Hidden Linear // from the output to 4 × hidden

	// Projection, if present, maps the hidden values to a narrower output, as with PyTorch's proj_size.
	Projection tenon.Tensor `safetensors:",optional" checkpoint:"omitzero"` // {output, hidden}
}

// LSTMState is what an [LSTM] carries between steps. Hidden has the shape of one step's output,
// and so has Cell unless the layer has a Projection.
type LSTMState struct{ Hidden, Cell tenon.Tensor }

// NewLSTM returns a layer whose parameters are uniform within 1/√hidden.
func NewLSTM(rng *tenon.RNG, in, hidden tenon.Dim) LSTM {
	return LSTM{
		Input:  gateMap("NewLSTM", rng, in, hidden, lstmGates),
		Hidden: gateMap("NewLSTM", rng, hidden, hidden, lstmGates),
	}
}

// Apply runs along the axis over of x from a state, in which an absent tensor stands for zeros.
// It returns the hidden values at every step, with the axes of x, and the last state.
func (l LSTM) Apply(x tenon.Tensor, over tenon.Axis, state LSTMState) (y tenon.Tensor, last LSTMState) {
	y = attempt("LSTM", func() tenon.Tensor {
		y, last = l.run(x, pass{over: over}, state)
		return y
	})
	if y.Err() != nil {
		return y, l.failedState(y)
	}
	return y, last
}

func (l LSTM) run(x tenon.Tensor, p pass, state LSTMState) (tenon.Tensor, LSTMState) {
	requireRank("hidden weight", l.Hidden.Weight, 2)
	output := l.Hidden.Weight.Size(1)
	size := output
	if present(l.Projection) {
		requireRank("projection", l.Projection, 2)
		size = l.Projection.Size(1)
	}
	r := newRecurrence(l.Input, l.Hidden, lstmGates, size, x, p)
	step := func(old LSTMState, in stepInput) (s LSTMState, y tenon.Tensor) {
		gates := in.Gates.Add(l.Hidden.Apply(old.Hidden)).Chunk(r.feature, lstmGates)
		s.Cell = gates[1].Sigmoid().Mul(old.Cell).Add(gates[0].Sigmoid().Mul(gates[2].Tanh()))
		s.Hidden = gates[3].Sigmoid().Mul(s.Cell.Tanh())
		if present(l.Projection) {
			s.Hidden = Linear{Weight: l.Projection}.Apply(s.Hidden)
		}
		next := LSTMState{r.either(in, s.Hidden, old.Hidden), r.either(in, s.Cell, old.Cell)}
		return next, r.either(in, s.Hidden, s.Hidden.Const(0))
	}
	last, y := tenon.Scan(step, LSTMState{r.initial(state.Hidden, output), r.initial(state.Cell, size)}, r.inputs, 0)
	return r.result(y), last
}

func (l LSTM) input() Linear { return l.Input }

func (LSTM) failedState(failed tenon.Tensor) LSTMState { return LSTMState{failed, failed} }

// GRU is one layer of gated recurrent units, in one direction; see [StackedGRU] for more. Its maps give the reset,
// update and new gates, in that order, and the reset gate applies after the Hidden map, as in PyTorch.
type GRU struct {
	Input  Linear // to 3 × hidden
	Hidden Linear // from hidden to 3 × hidden
}

// NewGRU returns a layer whose parameters are uniform within 1/√hidden.
func NewGRU(rng *tenon.RNG, in, hidden tenon.Dim) GRU {
	return GRU{gateMap("NewGRU", rng, in, hidden, gruGates), gateMap("NewGRU", rng, hidden, hidden, gruGates)}
}

// Apply runs along the axis over of x from a state, or from zeros if that is absent.
// It returns the state after every step, with the axes of x, and the last one.
func (g GRU) Apply(x tenon.Tensor, over tenon.Axis, state tenon.Tensor) (y, last tenon.Tensor) {
	y = attempt("GRU", func() tenon.Tensor {
		y, last = g.run(x, pass{over: over}, state)
		return y
	})
	if y.Err() != nil {
		return y, y
	}
	return y, last
}

func (g GRU) run(x tenon.Tensor, p pass, state tenon.Tensor) (y, last tenon.Tensor) {
	requireRank("hidden weight", g.Hidden.Weight, 2)
	size := g.Hidden.Weight.Size(1)
	r := newRecurrence(g.Input, g.Hidden, gruGates, size, x, p)
	step := func(h tenon.Tensor, in stepInput) (tenon.Tensor, tenon.Tensor) {
		fresh, old := in.Gates.Chunk(r.feature, gruGates), g.Hidden.Apply(h).Chunk(r.feature, gruGates)
		reset, update := fresh[0].Add(old[0]).Sigmoid(), fresh[1].Add(old[1]).Sigmoid()
		candidate := fresh[2].Add(reset.Mul(old[2])).Tanh()
		next := candidate.Add(update.Mul(h.Sub(candidate)))
		return r.either(in, next, h), r.either(in, next, next.Const(0))
	}
	last, y = tenon.Scan(step, r.initial(state, size), r.inputs, 0)
	return r.result(y), last
}

func (g GRU) input() Linear { return g.Input }

func (GRU) failedState(failed tenon.Tensor) tenon.Tensor { return failed }

func gateMap(op string, rng *tenon.RNG, in, hidden tenon.Dim, gates int) (l Linear) {
	l.Weight = attempt(op, func() tenon.Tensor {
		out := tenon.Unnamed.Of(gates * shapeOf(hidden).Size(0))
		l.Bias = Uniform(rng, shapeOf(out), recurrentBound(hidden))
		return Uniform(rng, shapeOf(out, in), recurrentBound(hidden))
	})
	return l
}

func recurrentBound(hidden tenon.Dim) float64 {
	return 1 / math.Sqrt(float64(max(shapeOf(hidden).Size(0), 1)))
}

// pass is one layer's way through its input.
type pass struct {
	over     tenon.Axis
	backward bool
	real     tenon.Tensor // {steps, batch}, false for padding; or absent
}

// stepInput is what a step takes beside the state.
type stepInput struct {
	Gates tenon.Tensor // the input's share
	Real  tenon.Tensor // as in pass
}

// recurrence is the work that comes before the loop: the inputs' share of the gates is one product for all the steps.
type recurrence struct {
	inputs   stepInput  // with the steps first, in the order of the pass
	steps    tenon.Axis // in x
	feature  tenon.Axis // in one step
	backward bool
}

func newRecurrence(input, hidden Linear, gates, size int, x tenon.Tensor, p pass) recurrence {
	r := recurrence{steps: locate(x, p.over), feature: input.input(x), backward: p.backward}
	inputs := input.Apply(x)
	if input.Weight.Size(0) != gates*size || hidden.Weight.Size(0) != gates*size {
		refuse(tenon.ErrShape, "the weights %v and %v must each give %d gates of %d",
			input.Weight.Shape(), hidden.Weight.Shape(), gates, size)
	}
	if name := hidden.Weight.Shape().Name(1); name != tenon.Unnamed {
		inputs = inputs.Rename(r.feature, name)
	} else if r.feature != locate(x, -1) {
		refuse(tenon.ErrShape, "the hidden size has no name, so the features must come last in %v", x.Shape())
	}
	require(inputs)
	requireApart(x, r.steps, r.feature)
	if r.steps < r.feature {
		r.feature--
	}
	r.inputs = stepInput{r.inOrder(moved(inputs, r.steps, 0)), r.inOrder(p.real)}
	return r
}

func requireApart(x tenon.Tensor, steps, feature tenon.Axis) {
	if steps == feature {
		refuse(tenon.ErrShape, "axis %v of %v cannot be both the steps and the features", steps, x.Shape())
	}
}

// inOrder reverses the steps of a backward pass. That meets its padding first, where the state stays as it began.
func (r recurrence) inOrder(t tenon.Tensor) tenon.Tensor {
	if r.backward && present(t) {
		return t.Reverse(0)
	}
	return t
}

func (r recurrence) result(stacked tenon.Tensor) tenon.Tensor {
	return moved(r.inOrder(stacked), 0, r.steps)
}

// either returns value for the entries of the batch whose step is real, and otherwise padding.
func (r recurrence) either(in stepInput, value, padding tenon.Tensor) tenon.Tensor {
	if !present(in.Real) {
		return value
	}
	batch := 1 - r.feature
	return tenon.Where(in.Real.BroadcastAlong(value.SymbolicShape(), batch), value, padding)
}

func (r recurrence) initial(state tenon.Tensor, size int) tenon.Tensor {
	s := r.inputs.Gates.SymbolicShape().Remove(0).Resize(r.feature, size)
	if !present(state) {
		return tenon.Full(s, 0)
	}
	return castLike(state, r.inputs.Gates).BroadcastTo(s)
}
