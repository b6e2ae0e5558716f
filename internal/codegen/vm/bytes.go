package vm

import (
	"bytes"
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// ByteOp multiplies the narrow elements within each 32-bit lane.
type ByteOp uint8

// The operations. The first operand's bytes are unsigned, and the second's are signed.
const (
	DotQuads       ByteOp = iota // with U8I8Quads: adds the products of four bytes to the destination
	DotBytePairs                 // the products of two bytes, the first below 128, make a 16-bit sum
	AddShorts                    // adds 16-bit halves
	DotShortPairs                // the products of two signed halves make a 32-bit sum
	AddShortPairs                // with U8I8Quads: adds that sum to the destination
	DotBF16Pairs                 // with BF16Pairs: adds the products of two halves to the F32 destination
	DotSignedQuads               // with I8Quads: DotQuads for a first operand that is signed too
	LookUpBytes                  // each byte of the second, below 16, picks one from the same piece of the first

	// These narrow the lanes of each piece of the first, and then those of the second. The values must fit.
	PackShorts
	PackUnsignedShorts
	PackBytes // from shorts
	PackUnsignedBytes

	ByteOpCount
)

// Digit is some bits of several quads of signed values.
type Digit struct {
	Quad    func(number int) Value
	Largest int // magnitude of any byte
	Factor  int // what it counts for: 1 if the machine multiplies quads
}

// MultipliesQuads reports whether one instruction multiplies four whole bytes.
func (m *Machine) MultipliesQuads() bool { return m.DotProducts.Has(U8I8Quads | I8Quads) }

// SignsWeights reports whether DotBytes reads the weights as signed.
func (m *Machine) SignsWeights() bool {
	return m.DotProducts.Has(I8Quads) || !m.DotProducts.Has(U8I8Quads|U8I8Pairs)
}

// DotBytes returns the I32 v plus the products of the bytes of weights, which are at most largest, with those of
// a digit. Unless the machine multiplies quads, two such products must fit in I16.
func (v Value) DotBytes(weights []Value, largest int, digit Digit) Value {
	if v.b.Machine.MultipliesQuads() {
		dotQuads := DotQuads
		if v.b.Machine.SignsWeights() {
			dotQuads = DotSignedQuads
		}
		v = v.Variable(weights[0].Parts)
		for i, quad := range weights {
			v.applyToBytes(dotQuads, quad, digit.Quad(i))
		}
		return v
	}
	fitting := math.MaxInt16 / (2 * largest * digit.Largest)
	factors := v.Bits(uint64(digit.Factor<<16 | digit.Factor)).inRegisters()
	var shorts Value
	for i, quad := range weights {
		products := quad.fresh().applyToBytes(DotBytePairs, quad, digit.Quad(i))
		if i%fitting != 0 {
			products = quad.fresh().applyToBytes(AddShorts, shorts, products)
		}
		shorts = products
		if (i+1)%fitting != 0 && i < len(weights)-1 {
			continue
		}
		if isZero := v.first == 0 && v.bits == 0; isZero {
			v = shorts.DotShorts(factors)
		} else {
			v = v.Add(shorts.DotShorts(factors))
		}
	}
	return v
}

// DotWords adds to the variable v the products of the elements in each lane of x and y. Those
// of y have the given type: BF16, I16, or I8, for which those of x are U8, or I8 with I8Quads.
func (v Value) DotWords(element dtype.DType, x, y Value) {
	switch element {
	case dtype.BF16:
		v.applyToBytes(DotBF16Pairs, x, y)
	case dtype.I8:
		if v.b.Machine.DotProducts.Has(I8Quads) {
			v.applyToBytes(DotSignedQuads, x, y)
		} else {
			v.applyToBytes(DotQuads, x, y)
		}
	default:
		if v.b.Machine.DotProducts.Has(U8I8Quads) {
			v.applyToBytes(AddShortPairs, x, y)
		} else {
			v.Update(Add, v, v.fresh().applyToBytes(DotShortPairs, x, y))
		}
	}
}

// AddBytePairs adds to each 16-bit half of v, wrapping, the products of the two U8 of x and the
// two I8 of y that lie there. It needs U8I8Pairs, and the sum of those two must fit in I16.
func (v Value) AddBytePairs(x, y Value) Value {
	sums := v.fresh()
	for part := range v.Parts {
		products := v.Part(part).fresh().applyToBytes(DotBytePairs, x.Part(part), y.Part(part))
		sums.Part(part).applyToBytes(AddShorts, v.Part(part), products)
	}
	return sums
}

// DotShorts returns the sum of the products of the two I16 in each lane of v and x.
func (v Value) DotShorts(x Value) Value { return v.fresh().applyToBytes(DotShortPairs, v, x) }

// LookUp replaces each byte of v, which is below 16, with that entry of a table.
func (v Value) LookUp(table [PieceBytes]byte) Value {
	repeated := bytes.Repeat(table[:], v.b.Machine.VectorBytes/PieceBytes)
	entries := v.b.value(v.Type, v.laneBytes(), v.b.target.Constant(repeated), 1)
	return v.fresh().applyToBytes(LookUpBytes, entries, v).As(v.Type)
}

func (v Value) fresh() Value { return v.b.NewValue(dtype.I32, v.Parts) }

func (v Value) applyToBytes(op ByteOp, x, y Value) Value {
	for part := range v.Parts {
		v.b.target.ApplyToBytes(op, v.reg(part), x.reg(part), y.reg(part))
	}
	return v
}
