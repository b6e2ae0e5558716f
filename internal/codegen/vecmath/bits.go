package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// ownBits returns the bits of an integer of type t as unsigned lanes, without the copies of its sign that widen it.
func ownBits(x vm.Value, t dtype.DType) vm.Value {
	if t.Is(dtype.Signed) {
		x = narrow(x, dtype.UnsignedOf(t.Bits()))
	}
	return x.Unsigned()
}

func shiftLeft(x, by vm.Value) vm.Value { return x.Apply(vm.ShiftLeft, by) }

func shiftRightLogical(t dtype.DType, args []vm.Value) vm.Value {
	return ownBits(args[0], t).ShiftRightBy(args[1].Unsigned()).As(args[0].Type)
}

func shiftRightArithmetic(t dtype.DType, args []vm.Value) vm.Value {
	x := args[0].Signed()
	if t.Is(dtype.Unsigned) {
		x = extendSign(x, t.Bits())
	}
	return x.ShiftRightBy(args[1].Signed()).As(args[0].Type)
}

// extendSign reads so many low bits of signed lanes as a signed number.
func extendSign(x vm.Value, bits int) vm.Value {
	if spare := x.Type.Bits() - bits; spare > 0 {
		return x.ShiftLeft(spare).ShiftRight(spare)
	}
	return x
}

func onesCount(t dtype.DType, args []vm.Value) vm.Value {
	return countOnes(ownBits(args[0], t), t.Bits()).As(args[0].Type)
}

// countOnes adds neighbouring bits, then pairs of them, and so on up to the width.
func countOnes(x vm.Value, width int) vm.Value {
	const everyByte = math.MaxUint64 / 0xFF
	x = x.Sub(x.ShiftRight(1).And(x.Bits(0x55 * everyByte)))
	x = x.And(x.Bits(0x33 * everyByte)).Add(x.ShiftRight(2).And(x.Bits(0x33 * everyByte)))
	x = x.Add(x.ShiftRight(4)).And(x.Bits(0x0F * everyByte))
	for by := 8; by < width; by *= 2 {
		x = x.Add(x.ShiftRight(by))
	}
	return x.And(x.Bits(0xFF))
}

func leadingZeros(t dtype.DType, args []vm.Value) vm.Value {
	filled := ownBits(args[0], t)
	for by := 1; by < t.Bits(); by *= 2 {
		filled = filled.Or(filled.ShiftRight(by))
	}
	return filled.Const(float64(t.Bits())).Sub(countOnes(filled, t.Bits())).As(args[0].Type)
}

// canBitCast leaves out F16, which loses the bits of a signalling NaN on its way into a lane.
func canBitCast(from, to dtype.DType) bool { return from != dtype.F16 && to != dtype.F16 }

func bitCast(x vm.Value, from, to dtype.DType) vm.Value {
	if from == dtype.BF16 {
		x = x.Unsigned().ShiftRight(16)
	}
	if from.IsFloat8() {
		x = x.EncodeFloat8(from)
	}
	if to.IsFloat8() {
		return narrow(x, dtype.U8).DecodeFloat8(to)
	}
	if to == dtype.BF16 {
		return x.ShiftLeft(16).As(dtype.F32)
	}
	return narrow(x.As(vm.LaneType(to)), to)
}

func threefry(to dtype.DType, words []vm.Value) vm.Value {
	x0, x1 := ir.WordArithmetic[vm.Value]{
		Add:        vm.Value.Add,
		Xor:        vm.Value.Xor,
		RotateLeft: vm.Value.RotateLeft,
		Const:      func(bits uint32) vm.Value { return words[0].Bits(uint64(bits)) },
	}.Threefry(words[0], words[1], words[2], words[3])
	x0, x1 = x0.Unsigned(), x1.Unsigned()
	if to == dtype.U32 {
		return x0.Xor(x1)
	}
	return x0.Convert(to).ShiftLeft(32).Or(x1.Convert(to))
}
