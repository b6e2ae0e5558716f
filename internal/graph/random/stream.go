// Package random writes random draws as graphs of operations on a counter.
//
// Every step is exact or rounds as IEEE 754 prescribes, so each back end gives the same bits.
package random

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Stream is a key, and a counter for each element of a draw.
type Stream struct {
	key, counter [2]*ir.Node
	wide         *wideState // in place of key, for a state of 128 bits
}

// halves returns the high and low words of a 64-bit integer.
func halves(x *ir.Node) [2]*ir.Node {
	return [2]*ir.Node{ir.NewCast(ir.ApplyBits(ir.ShiftRightLogical, x, 32), dtype.I32), ir.NewCast(x, dtype.I32)}
}

// New numbers the elements of dims in row-major order. The state is one that IsState accepts.
func New(state *ir.Node, dims []int) Stream {
	s := keyed(state, dims)
	numbers := func(dt dtype.DType) *ir.Node { return ir.NewReshape(ir.NewIota(dt, []int{ir.Product(dims)}, 0), dims) }
	if ir.Product(dims) < math.MaxInt32 {
		s.counter = [2]*ir.Node{ir.NewConst(dtype.I32, dims, dtype.Int(0)), numbers(dtype.I32)}
	} else {
		s.counter = halves(numbers(dtype.I64))
	}
	return s
}

// keyed returns a Stream that has no counter yet.
func keyed(state *ir.Node, dims []int) (s Stream) {
	if state.Rank() > 0 {
		return Stream{wide: newWideState(state, dims)}
	}
	for i, word := range halves(state) {
		s.key[i] = ir.NewBroadcast(word, dims, nil)
	}
	return s
}

// Next returns the state that follows: the output for the last counter, which no draw reaches.
func Next(state *ir.Node) *ir.Node {
	last := ir.NewConst(dtype.I32, nil, dtype.Int(-1))
	s := keyed(state, nil)
	s.counter = [2]*ir.Node{last, last}
	return s.States(state.Dims)
}

// States returns a new state for each counter. Their sizes, which are those of the stream's own, come last.
func (s Stream) States(sizes []int) *ir.Node {
	if s.wide != nil {
		return s.wide.states(s.counter, sizes)
	}
	return s.Bits(dtype.U64)
}

// second returns an independent stream, for a draw that needs two numbers for each element.
func (s Stream) second() Stream {
	if high := s.counter[0]; high.Op == ir.Const {
		s.counter[0] = ir.Like(high, math.MinInt32)
	} else {
		s.counter[0] = ir.ApplyConst(ir.Or, high, math.MinInt32)
	}
	return s
}

// Bits returns integers whose every bit is random.
func (s Stream) Bits(dt dtype.DType) *ir.Node {
	word := dtype.UnsignedOf(max(dt.Bits(), 32))
	if s.wide != nil {
		return ir.NewCast(s.wide.bits(s.counter, word), dt)
	}
	return ir.NewCast(ir.NewThreefry(word, s.key[0], s.key[1], s.counter[0], s.counter[1]), dt)
}

// Below returns the remainders of U64 bits by span, as integers of 32 or 64 bits.
func Below(bits *ir.Node, span uint64) *ir.Node {
	const mostFolded, mostDivided = 1 << 20, 256 // of the span, and of the elements for which fewer nodes are quicker
	if span&(span-1) == 0 {
		return ir.ApplyBits(ir.And, bits, span-1)
	}
	if span > mostFolded || bits.Count() <= mostDivided {
		return ir.Apply(ir.Rem, bits, ir.NewScalar(dtype.U64, bits.Dims, dtype.Literal{Bits: span}))
	}
	// A long division costs more than the cipher. With 2^32 replaced by its own remainder, the number is exact in F64.
	// The words are taken as signed, less 2^31 each, since those convert quickly.
	number := func(v float64) *ir.Node { return ir.NewScalar(dtype.F64, bits.Dims, dtype.F64.Literal(v)) }
	centred := func(word *ir.Node) *ir.Node {
		return ir.NewCast(ir.ApplyConst(ir.Xor, word, math.MinInt32), dtype.F64)
	}
	words, weight := halves(bits), 1<<32%span
	offset := (weight + 1) << 31 % span
	folded := ir.Apply(ir.Add, ir.Apply(ir.Mul, centred(words[0]), number(float64(weight))), centred(words[1]))
	folded = ir.Apply(ir.Add, folded, number(float64(offset)))
	// The quotient is within 1 of the true one, so the rest lies between -span and span.
	divisor := number(float64(span))
	quotient := ir.Apply(ir.Round, ir.Apply(ir.Mul, folded, number(1/float64(span))))
	rest := ir.Apply(ir.Sub, folded, ir.Apply(ir.Mul, quotient, divisor))
	return ir.NewCast(ir.NewSelect(ir.ApplyConst(ir.Less, rest, 0), ir.Apply(ir.Add, rest, divisor), rest), dtype.I32)
}

// Bernoulli returns true with probability p, rounded to a multiple of 2^-31, given U32 bits.
func Bernoulli(bits *ir.Node, p float64) *ir.Node {
	bits = ir.ApplyBits(ir.ShiftRightLogical, bits, 1)
	return ir.Apply(ir.Less, bits, ir.NewScalar(dtype.U32, bits.Dims, dtype.Int(int64(math.Round(p*(1<<31))))))
}
