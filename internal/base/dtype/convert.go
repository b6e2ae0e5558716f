package dtype

import (
	"math"
	"math/bits"
)

// Round returns the value of the float type d that is nearest to v.
func (d DType) Round(v float64) float64 {
	switch d {
	case F64:
		return v
	case F32:
		return float64(float32(v))
	}
	format := d.Minifloat()
	return format.Decode(format.Encode(v))
}

// Lowest returns the least value of an integer type or Bool.
func (d DType) Lowest() int64 {
	if d.Is(Signed) {
		return -1 << (d.Bits() - 1)
	}
	return 0
}

// Highest returns the greatest value of an integer type or Bool.
//
//go:noinline
func (d DType) Highest() uint64 {
	switch d.Kind() {
	case Boolean:
		return 1
	case Signed:
		return 1<<(d.Bits()-1) - 1
	}
	return math.MaxUint64 >> (64 - d.Bits())
}

// Saturate truncates v to the integer type d, clamping it, with NaN giving 0.
// A U64 result is the same bits as an int64.
func (d DType) Saturate(v float64) int64 {
	switch {
	case v != v:
		return 0
	case v <= float64(d.Lowest()):
		return d.Lowest()
	case v >= float64(d.Highest()):
		return int64(d.Highest())
	case v < 0:
		return int64(v)
	}
	return int64(uint64(v))
}

// FromInteger converts v, a value of the integer type from, to a float64 that
// rounds to the same value of the float type d as v itself would.
func (d DType) FromInteger(v int64, from DType) float64 {
	magnitude, sign := uint64(v), 1.0
	if v < 0 && from != U64 {
		magnitude, sign = -magnitude, -1
	}
	// Rounding to odd keeps the second rounding from seeing a false tie.
	if excess := bits.Len64(magnitude) - 53; excess > 0 && d != F64 {
		if lost := magnitude & (1<<excess - 1); lost != 0 {
			magnitude = magnitude - lost | 1<<excess
		}
	}
	return sign * float64(magnitude)
}
