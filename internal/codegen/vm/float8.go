package vm

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// The layout of an F32, and the parts of an 8-bit float.
const (
	singleMantissaBits = 23
	singleBias         = 127
	singleInfinity     = 0xFF << singleMantissaBits

	float8Sign      = 0x80
	float8Magnitude = 0x7F
)

// DecodeFloat8 returns as F32 the 8-bit floats of type t whose patterns are the I32 v. A NaN keeps its bits.
func (v Value) DecodeFloat8(t dtype.DType) Value {
	format := t.Minifloat()
	mantissaBits, bias := format.Layout()
	magnitude := v.And(v.Bits(float8Magnitude))
	moved := magnitude.ShiftLeft(singleMantissaBits - mantissaBits)
	normal := moved.Add(v.Bits(uint64(singleBias-bias) << singleMantissaBits))
	subnormal := magnitude.Convert(dtype.F32).Mul(v.ConstOf(dtype.F32, format.Decode(1))).Signed()
	size := magnitude.Less(v.Bits(1<<mantissaBits)).Select(subnormal, normal)
	if format.HasSignedZero() {
		size = v.Bits(format.LargestPattern()).Less(magnitude).Select(moved.Or(v.Bits(singleInfinity)), size)
	} else {
		size = v.Equal(v.Bits(float8Sign)).Select(v.ConstOf(dtype.F32, math.NaN()).Signed(), size)
	}
	return size.Or(v.Xor(magnitude).ShiftLeft(24)).As(dtype.F32)
}

// EncodeFloat8 is the inverse of DecodeFloat8, for lanes that hold values of type t.
func (v Value) EncodeFloat8(t dtype.DType) Value {
	format := t.Minifloat()
	mantissaBits, bias := format.Layout()
	bits := v.Signed()
	size := bits.And(bits.Bits(math.MaxInt32))
	moved := size.ShiftRight(singleMantissaBits - mantissaBits)
	normal := moved.Sub(bits.Bits(uint64(singleBias-bias) << mantissaBits))
	subnormal := size.As(dtype.F32).Mul(v.Const(1 / format.Decode(1))).Convert(dtype.I32)
	magnitude := normal.Less(bits.Bits(1<<mantissaBits)).Select(subnormal, normal)
	sign, finite := bits.Xor(size).Unsigned().ShiftRight(24), size.Less(bits.Bits(singleInfinity))
	switch {
	case format.HasInfinity():
		return finite.Select(magnitude, moved.And(bits.Bits(float8Magnitude))).Or(sign)
	case format.HasSignedZero():
		return magnitude.Min(bits.Bits(float8Magnitude)).Or(sign)
	}
	return finite.Select(magnitude.Or(sign), bits.Bits(float8Sign))
}
