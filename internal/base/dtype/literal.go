package dtype

import (
	"encoding/binary"
	"math"
)

// Literal is one value of any type. It holds bits, so == tells -0 from +0 and matches NaN.
type Literal struct {
	Bits     uint64 // an int64 for Bool and integers, a float64 otherwise
	ImagBits uint64
}

// Int returns the literal of an integer type or Bool.
func Int(v int64) Literal { return Literal{Bits: uint64(v)} }

// Literal converts v to type d as a cast does.
func (d DType) Literal(v float64) Literal {
	switch {
	case d.Is(Inexact):
		return Literal{Bits: math.Float64bits(d.Part().Round(v))}
	case d == Bool && v != 0:
		return Int(1)
	}
	return Int(d.Saturate(v))
}

// Int returns the value of an integer or Bool literal.
func (l Literal) Int() int64 { return int64(l.Bits) }

// Float returns the value of a float literal, or the real part of a complex one.
func (l Literal) Float() float64 { return math.Float64frombits(l.Bits) }

// Stored returns the literal as it lies in memory, in the first d.Size() bytes.
func (l Literal) Stored(d DType) (stored [16]byte) {
	part := d.Part()
	for i, bits := range []uint64{l.Bits, l.ImagBits} {
		switch value := math.Float64frombits(bits); {
		case part == F32:
			bits = uint64(math.Float32bits(float32(value)))
		case part.Is(Float) && part != F64:
			bits = uint64(part.Minifloat().Encode(value))
		}
		switch to := stored[i*part.Size():]; part.Size() {
		case 1:
			to[0] = byte(bits)
		case 2:
			binary.NativeEndian.PutUint16(to, uint16(bits))
		case 4:
			binary.NativeEndian.PutUint32(to, uint32(bits))
		default:
			binary.NativeEndian.PutUint64(to, bits)
		}
	}
	return stored
}
