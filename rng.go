package tenon

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/random"
)

// RNG is a generator of random numbers, and a value: each draw returns the next RNG, and drawing twice from
// one gives the same numbers. They depend on the seed alone, not on the CPU back end or the thread count.
// No algorithm here is fit for cryptography. A draw that fails returns its RNG unchanged.
//
// A function given to [Compile], [Scan], [While] or [Vmap] takes its RNG as an argument and returns the next.
// Advancing one that it captured is an [ErrValue], since every run would repeat the same numbers.
type RNG struct {
	// State is a U64 of rank 0 from [NewRNG], or else U32 with the sizes {4} for [Threefry] and {2, 2} for [Philox].
	// As a leaf of a tree it is saved with a model, and a new one causes no new trace.
	State Tensor
}

// NewRNG returns the generator for a seed. Its algorithm is Threefry-2x32-20, which is the quickest here.
func NewRNG(seed uint64) RNG { return RNG{Scalar(seed)} }

// RNGAlgorithm is a counter-based generator that [NewRNG128] offers.
type RNGAlgorithm int

// The algorithms.
const (
	// Threefry is Threefry-4x32-20. Its bits are those of JAX's "threefry4x32" with the same key.
	Threefry RNGAlgorithm = iota
	// Philox is Philox-4x32-10. The key's low half keys the cipher, and its high half is the upper half of the
	// counter. If that is 0, the bits are those of JAX's "philox4x32".
	Philox
)

// NewRNG128 returns a generator with a key of 128 bits. Those that follow from it have its algorithm.
func NewRNG128(algorithm RNGAlgorithm, high, low uint64) RNG {
	// Made of numbers and not of data, the state goes to whichever device needs it.
	words := func(a, b uint64) Tensor {
		return Stack(0, Scalar(uint32(a>>32)), Scalar(uint32(a)), Scalar(uint32(b>>32)), Scalar(uint32(b)))
	}
	switch algorithm {
	case Threefry:
		return RNG{words(high, low)}
	case Philox:
		return RNG{words(low, high).Reshape(random.PhiloxSizes...)}
	}
	return RNG{failed(newError("NewRNG128", fault.New(ErrValue, "%d is no RNGAlgorithm", algorithm)))}
}

func (r RNG) stream(dims []int) random.Stream { return random.New(r.drawnState(), dims) }

func (r RNG) drawnState() *ir.Node {
	if !random.IsState(r.State.node) {
		fault.Raise(ErrValue, "the state of an RNG is a u64 of rank 0, or u32 of sizes [4] or [2 2], not %v",
			*r.State.shape)
	}
	draws.Add(1)
	r.State.node.MarkDrawn()
	return r.State.node
}

// A drawing is a draw that has its state and its sizes.
type drawing struct {
	state *ir.Node
	dims  []int
}

// of returns f's values of a type. The name must tell f from any other.
func (d drawing) of(name string, dt dtype.DType, f func(random.Stream, dtype.DType) *ir.Node) *ir.Node {
	return memoized(name, append([]int{int(dt)}, d.dims...), d.state, func(state *ir.Node) *ir.Node {
		return f(random.New(state, d.dims), dt)
	})
}

func (d drawing) bits(dt dtype.DType) *ir.Node { return d.of("Bits", dt, random.Stream.Bits) }

func (d drawing) gumbel(dt dtype.DType) *ir.Node { return d.of("Gumbel", dt, random.Stream.Gumbel) }

func (r RNG) draw(name string, build func() Tensor, operands ...Tensor) (Tensor, RNG) {
	if r.State.absent() {
		return failed(newError(name, fault.New(ErrValue, "this is the zero RNG; use NewRNG"))), r
	}
	values := recordSymbolic(name, build, append(operands, r.State)...)
	if values.node == nil {
		return values, r
	}
	next := memoized("Next", nil, r.State.node, random.Next)
	return values, RNG{r.State.with(next).stamped(values.node.Source)}
}

// fill draws a tensor of shape s. It gives f the type in which s's own accumulates, and casts f's result.
func (r RNG) fill(name string, s Shape, kind dtype.Kind, f func(drawing, dtype.DType) *ir.Node) (Tensor, RNG) {
	return r.draw(name, func() Tensor {
		s.usable()
		dt := s.dtype.checked()
		if !dt.Is(kind) {
			fault.Raise(ErrDType, "needs %v, not %v", kind, s)
		}
		return newTensor(ir.NewCast(f(drawing{r.drawnState(), s.sizes()}, dt.Accumulator()), dt), s)
	})
}

// Bits returns integers whose every bit is random.
func (r RNG) Bits(s Shape) (Tensor, RNG) { return r.fill("Bits", s, dtype.Integer, drawing.bits) }

// Uniform returns values from lo up to but not including hi. For floats, equal bounds give that value. For
// integers the bounds are whole numbers up to 2^53 in size, and no value is favoured by more than (hi-lo) / 2^64.
func (r RNG) Uniform(s Shape, lo, hi float64) (Tensor, RNG) {
	return r.fill("Uniform", s, dtype.Real, func(d drawing, dt dtype.DType) *ir.Node {
		if dt.Is(dtype.Integer) {
			return uniformIntegers(d, dt, lo, hi)
		}
		own := s.dtype.checked()
		if width := dt.Round(hi - lo); !(width >= 0) || !allFinite(width, own.Round(lo), own.Round(hi)) {
			fault.Raise(ErrValue, "cannot draw %v from %v up to %v", own, lo, hi)
		}
		values := random.Scaled(d.of("Unit", dt, random.Stream.Unit), dt.Round(hi)-dt.Round(lo), lo)
		if lo == hi {
			return values
		}
		least := firstRounded(own, lo, 1, func(v float64) bool { return v >= lo })
		greatest := firstRounded(own, hi, -1, func(v float64) bool { return v < hi })
		if !(least <= greatest) {
			fault.Raise(ErrValue, "%v has no value from %v up to %v", own, lo, hi)
		}
		return clamp(values, scalarNode(dt, values.Dims, least), scalarNode(dt, values.Dims, greatest))
	})
}

func allFinite(values ...float64) bool {
	for _, v := range values {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return false
		}
	}
	return true
}

// firstRounded returns the first value of a float type, from start on in a direction, that suits; or else one that is
// not finite.
func firstRounded(dt dtype.DType, start, direction float64, suits func(float64) bool) float64 {
	v := dt.Round(start)
	for gap := max(math.Abs(start)*0x1p-54, math.SmallestNonzeroFloat64); allFinite(v) && !suits(v); gap *= 2 {
		v = dt.Round(start + direction*gap)
	}
	return v
}

func uniformIntegers(d drawing, dt dtype.DType, lo, hi float64) *ir.Node {
	whole := lo == math.Trunc(lo) && hi == math.Trunc(hi)
	if !whole || lo >= hi || lo < max(float64(dt.Lowest()), -1<<53) || hi > min(float64(dt.Highest())+1, 1<<53) {
		fault.Raise(ErrValue, "cannot draw %v from %v up to %v", dt, lo, hi)
	}
	offsets := ir.NewCast(random.Below(d.bits(dtype.U64), uint64(int64(hi)-int64(lo))), dtype.I64)
	return ir.Apply(ir.Add, offsets, ir.NewScalar(dtype.I64, offsets.Dims, dtype.Int(int64(lo))))
}

// Normal returns floats from the normal distribution with a mean and a standard deviation.
func (r RNG) Normal(s Shape, mean, std float64) (Tensor, RNG) {
	return r.fill("Normal", s, dtype.Float, func(d drawing, dt dtype.DType) *ir.Node {
		if std < 0 || !allFinite(mean, std) {
			fault.Raise(ErrValue, "needs a finite mean and a finite std of 0 or more, not %v and %v", mean, std)
		}
		return random.Scaled(d.of("Normal", dt, random.Stream.Normal), std, mean)
	})
}

// Gumbel returns floats from the standard Gumbel distribution. They are always finite.
func (r RNG) Gumbel(s Shape) (Tensor, RNG) {
	return r.fill("Gumbel", s, dtype.Float, drawing.gumbel)
}

// Bernoulli returns 1, or true, with probability p and otherwise 0, in the type of s.
func (r RNG) Bernoulli(s Shape, p float64) (Tensor, RNG) {
	return r.fill("Bernoulli", s, dtype.Any, func(d drawing, _ dtype.DType) *ir.Node {
		if !(p >= 0 && p <= 1) {
			fault.Raise(ErrValue, "a probability lies from 0 to 1, not at %v", p)
		}
		return random.Bernoulli(d.bits(dtype.U32), p)
	})
}

// Categorical draws positions along an axis, as I64, with the probabilities logits.Softmax(a).
// The result has the other axes. A logit of -Inf is never drawn unless all are.
func (r RNG) Categorical(a Axis, logits Tensor) (Tensor, RNG) {
	return r.draw("Categorical", func() Tensor {
		logits.requireKind(dtype.Float)
		x, axis := ir.Widen(logits.node), logits.shape.axis(a)
		// Large logits would round the noise away.
		shifted := ir.Apply(ir.Sub, x, ir.Restore(logits.extreme(ir.Max, x, []int{axis}), x.Dims, axis))
		return logits.with(ir.Apply(ir.Add, shifted, drawing{r.drawnState(), x.Dims}.gumbel(x.DType))).ArgMax(a)
	}, logits)
}

// Permutation returns the numbers from 0 to n-1 in a random order, as I64.
func (r RNG) Permutation(n int) (Tensor, RNG) {
	return r.draw("Permutation", func() Tensor {
		s := unnamedShape(U64, []int{n})
		return newTensor(r.stream(s.Sizes()).Bits(dtype.U64), s).ArgSort(0, Ascending)
	})
}

// mostSplits bounds the memory that Split takes at once.
const mostSplits = 1 << 16

// Split returns n independent generators, up to 65,536, to use in r's place. For any other n it returns one that
// carries the error. [RNG.Bits] gives any number of states as one tensor; after [NewRNG], the same ones.
func (r RNG) Split(n int) []RNG {
	if n < 0 || n > mostSplits {
		refusal := fault.New(ErrValue, "cannot split into %d generators; the most is %d", n, mostSplits)
		return []RNG{{failed(newError("Split", refusal))}}
	}
	states, _ := r.draw("Split", func() Tensor {
		return newTensor(r.stream([]int{n}).States(r.State.node.Dims), r.State.shape.spliced(0, 0, Unnamed.Of(n)))
	})
	generators := make([]RNG, n)
	for i := range generators {
		generators[i].State = states.Index(0, i)
	}
	return generators
}
