package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// roundsTwice reports whether a cast to a narrow float has to round on the way through F32.
func roundsTwice(from, to dtype.DType) bool {
	return isNarrowFloat(to) && from != dtype.F32 && from.Size() >= 4
}

func isNarrowFloat(t dtype.DType) bool { return t.Is(dtype.Float) && t.Size() < 4 }

// castsThroughF64 reports whether a cast between types of 32 bits or fewer needs wider lanes.
func castsThroughF64(from, to dtype.DType) bool {
	return roundsTwice(from, to) || from == dtype.U32 && to.Is(dtype.Float) || from.Is(dtype.Float) && to == dtype.U32
}

// Cast converts x, which holds values of type from, as the Cast operation does.
func Cast(x vm.Value, from, to dtype.DType) vm.Value {
	lane := vm.LaneType(to)
	switch {
	case from == to:
		return x
	case from.Is(dtype.Complex) || to.Is(dtype.Complex):
		return castComplex(x, from, to)
	case to == dtype.Bool:
		return x.NotEqual(x.Const(0))
	case from == dtype.Bool:
		return x.Select(x.ConstOf(lane, 1), x.ConstOf(lane, 0))
	case roundsTwice(from, to):
		if from.Is(dtype.Integer) {
			x = toFloat(oddAt53Bits(x), dtype.F64)
		}
		return narrow(oddSingle(x), to)
	case from.Is(dtype.Float) && to.Is(dtype.Float):
		return narrow(x.Convert(lane), to)
	case from.Is(dtype.Float):
		return truncate(x, to)
	case to.Is(dtype.Float):
		return narrow(toFloat(x, lane), to)
	}
	return narrow(resize(x, lane), to)
}

// narrow rounds or wraps lanes to the values of a type that they stand for.
func narrow(x vm.Value, to dtype.DType) vm.Value {
	switch {
	case to.Bits() >= 32 || to == dtype.Bool:
		return x
	case to == dtype.F16:
		return x.Apply(vm.RoundF16)
	case to == dtype.BF16:
		bits := x.Unsigned()
		odd := bits.ShiftRight(16).And(bits.Bits(1))
		rounded := bits.Add(bits.Bits(0x7FFF)).Add(odd).And(bits.Bits(0xFFFF0000))
		return x.Equal(x).Select(rounded.As(dtype.F32), x.Const(math.NaN()))
	case to.IsFloat8():
		return roundToFloat8(x, to.Minifloat())
	case to.Is(dtype.Unsigned):
		return x.And(x.Bits(to.Highest()))
	default:
		return extendSign(x, to.Bits())
	}
}

// roundToFloat8 adds and takes away a power of two whose last bit is worth as much as the result's.
func roundToFloat8(x vm.Value, format *dtype.Minifloat) vm.Value {
	mantissaBits, _ := format.Layout()
	largest, overflowed := format.Decode(uint16(format.LargestPattern())), math.NaN()
	if format.HasInfinity() {
		overflowed = math.Inf(1)
	}
	size := atMost(abs(x), 2*largest)
	binade := atLeast(size, format.Decode(1<<mantissaBits)).And(x.Const(math.Inf(1)))
	rounder := binade.Mul(x.Const(math.Ldexp(1, single.mantissaBits-mantissaBits)))
	size = size.Add(rounder).Sub(rounder)
	rounded := x.Const(largest).Less(size).Select(x.Const(overflowed), size).Or(signOf(x))
	if !format.HasSignedZero() {
		rounded = rounded.Add(x.Const(0))
	}
	return x.Equal(x).Select(rounded, x.Const(math.NaN()))
}

// resize converts between integer lanes.
func resize(x vm.Value, to dtype.DType) vm.Value {
	switch {
	case x.Type.Size() > to.Size():
		x = x.Signed().Convert(dtype.I32)
	case x.Type == dtype.U32 && to.Size() == 8:
		x = x.Convert(dtype.U64)
	case to.Size() == 8 && x.Type == dtype.I32:
		x = x.Convert(dtype.I64)
	}
	return x.As(to)
}

// toFloat rounds integers once.
func toFloat(x vm.Value, to dtype.DType) vm.Value {
	switch x.Type {
	case dtype.I32:
		return x.Convert(to)
	case dtype.U32:
		return smallToFloat(x.Convert(dtype.U64)).Convert(to)
	case dtype.U64:
		return longToFloat(x, to)
	}
	// Adding an integer of up to 51 bits to the rounder's bits adds it to its value, and leaves the exponent alone.
	rounder := x.ConstOf(dtype.F64, double.rounder())
	sum := x.Add(rounder.Signed())
	result := sum.As(dtype.F64).Sub(rounder).Convert(to).Variable(x.Parts)
	moved := sum.Xor(rounder).Unsigned().ShiftRight(double.mantissaBits).Signed()
	moved.Const(0).Less(moved).Rarely(func(part int) { result.Part(part).Set(longToFloat(x.Part(part), to)) })
	return result
}

// longToFloat takes the halves of 64-bit integers apart.
func longToFloat(x vm.Value, to dtype.DType) vm.Value {
	if to == dtype.F32 {
		x = oddAt53Bits(x)
	}
	high := x.Unsigned().ShiftRight(32)
	upper := smallToFloat(high)
	if x.Type == dtype.I64 {
		upper = high.Signed().Convert(dtype.I32).Convert(dtype.F64)
	}
	return upper.MulAdd(upper.Const(1<<32), smallToFloat(x.And(x.Bits(math.MaxUint32)))).Convert(to)
}

// oddAt53Bits rounds integers to values of F64. Rounding to odd keeps a second rounding from seeing a false tie.
func oddAt53Bits(x vm.Value) vm.Value {
	if x.Type.Size() < 8 {
		return x
	}
	const lostBits = 1<<11 - 1
	odd := x.Or(x.And(x.Bits(lostBits)).Add(x.Bits(lostBits))).And(x.Bits(^uint64(lostBits)))
	return abs(x).Unsigned().ShiftRight(53).Equal(x.Unsigned().Const(0)).Select(x, odd)
}

// oddSingle rounds F64 to F32, likewise to odd.
func oddSingle(x vm.Value) vm.Value {
	nearest := x.Convert(dtype.F32)
	bits, size, nearestSize := nearest.Unsigned(), abs(x), abs(nearest.Convert(dtype.F64))
	truncated := size.Less(nearestSize).Select(bits.Sub(bits.Const(1)), bits)
	return size.NotEqual(nearestSize).Select(truncated.Or(bits.Const(1)), bits).As(dtype.F32)
}

// smallToFloat converts U64 below 2^51 to F64.
func smallToFloat(x vm.Value) vm.Value {
	rounder := x.ConstOf(dtype.F64, double.rounder())
	return x.As(dtype.F64).Or(rounder).Sub(rounder)
}

// truncate converts floats to integers, saturating, with NaN giving 0.
func truncate(x vm.Value, to dtype.DType) vm.Value {
	if to != dtype.I64 {
		return saturate(x, to)
	}
	x = x.Convert(dtype.F64)
	rounder := x.Const(double.rounder())
	result := x.Apply(vm.Trunc).Add(rounder).Signed().Sub(rounder.Signed()).Variable(x.Parts)
	abs(x).Less(x.Const(0x1p51)).Not().Rarely(func(part int) { result.Part(part).Set(saturate(x.Part(part), to)) })
	return result
}

// saturate is truncate for values of any size.
func saturate(x vm.Value, to dtype.DType) vm.Value {
	lane := vm.LaneType(to)
	if lane != dtype.I32 {
		x = x.Convert(dtype.F64)
	}
	if to.Is(dtype.Signed) { // otherwise Max does this
		x = x.Equal(x).Select(x, x.Const(0))
	}
	x = x.Max(x.Const(float64(to.Lowest())))
	if to.Bits() < 32 { // every float type of the lanes holds the highest
		return x.Min(x.Const(float64(to.Highest()))).Convert(lane)
	}
	tooLarge := x.Const(float64(to.Highest())).LessEqual(x)
	highest := x.ConstOf(lane, 0).Bits(to.Highest())
	if lane == dtype.I32 {
		return tooLarge.Select(highest, x.Convert(lane))
	}
	whole, rounder := x.Apply(vm.Trunc), x.Const(double.rounder())
	upper := whole.Mul(x.Const(0x1p-32)).Apply(vm.Floor)
	lower := upper.Apply(vm.NegMulAdd, x.Const(1<<32), whole).Add(rounder).Unsigned()
	joined := upper.Add(rounder).Unsigned().ShiftLeft(32).Or(lower.And(lower.Bits(math.MaxUint32)))
	return tooLarge.Select(highest, resize(joined, lane))
}
