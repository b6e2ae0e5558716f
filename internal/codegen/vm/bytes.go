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
	DotBF16Pairs                 // with BF16Pairs: adds the products of two halves to the F32 destination
	DotSignedQuads               // with I8Quads: DotQuads for a first operand that is signed too
	LookUpBytes                  // each byte of the second, below 16, picks one from the same piece of the first
	ByteOpCount
)

// Digit is some bits of several quads of weights.
type Digit struct {
	Quads   []Value
	Largest int // of any byte: below 128, unless the machine multiplies quads
	Factor  int // what it counts for: 1 if the machine multiplies quads
}

// MultipliesQuads reports whether one instruction multiplies four whole bytes.
func (m *Machine) MultipliesQuads() bool { return m.DotProducts.Has(U8I8Quads | I8Quads) }

// DotBytes adds to the I32 variable v the products of the weights' bytes with those of values, which are above -128.
// A machine with I8Quads reads the weights as signed.
func (v Value) DotBytes(digits []Digit, values func(quad int) Value) {
	shorts := make([]Value, len(digits))
	dotQuads := DotQuads
	if v.b.Machine.DotProducts.Has(I8Quads) {
		dotQuads = DotSignedQuads
	}
	for i := range digits[0].Quads {
		x := values(i)
		for d, digit := range digits {
			if v.b.Machine.MultipliesQuads() {
				v.applyToBytes(dotQuads, digit.Quads[i], x)
				continue
			}
			products := v.fresh().applyToBytes(DotBytePairs, digit.Quads[i], x)
			fitting := math.MaxInt16 / (2 * digit.Largest * math.MaxInt8)
			if i%fitting != 0 {
				products = v.fresh().applyToBytes(AddShorts, shorts[d], products)
			}
			shorts[d] = products
			if (i+1)%fitting == 0 || i == len(digit.Quads)-1 {
				factors := v.Bits(uint64(digit.Factor<<16 | digit.Factor)).inRegisters()
				v.Update(Add, v, v.fresh().applyToBytes(DotShortPairs, products, factors))
			}
		}
	}
}

// DotWords adds to the variable v the products of the elements in each lane of x and y. Those
// of y have the given type: BF16, I16, or I8, for which those of x are U8.
func (v Value) DotWords(element dtype.DType, x, y Value) {
	switch element {
	case dtype.BF16:
		v.applyToBytes(DotBF16Pairs, x, y)
	case dtype.I8:
		v.applyToBytes(DotQuads, x, y)
	default:
		v.Update(Add, v, v.fresh().applyToBytes(DotShortPairs, x, y))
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
