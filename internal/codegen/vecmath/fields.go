package vecmath

import (
	"encoding/binary"
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Fields writes operations on elements of so many bytes, 1 or 2, that fill the U32 lanes as they lie in memory.
// Bool is 0 or 1. Floats are only their bits.
type Fields int

// HasFields reports whether Fields can write an elementwise operation whose last argument has type from.
// It can also write a shift, if every field has the same count.
func HasFields(op ir.Op, from, to dtype.DType) bool {
	switch op {
	case ir.Select, ir.BitCast:
		return true
	case ir.Neg, ir.Abs:
		return !from.IsFloat8()
	case ir.Add, ir.Sub, ir.Mul, ir.Sign, ir.Max, ir.Min, ir.And, ir.Or, ir.Xor, ir.Not, ir.Cast:
		return from.Is(dtype.Bitwise) && to.Is(dtype.Bitwise)
	}
	return op.Compares() && from.Is(dtype.Bitwise)
}

func (f Fields) unsigned() dtype.DType { return dtype.UnsignedOf(8 * int(f)) }

// ones returns the word that has 1 in each field.
func (f Fields) ones() uint64 { return math.MaxUint32 / f.unsigned().Highest() }

// Constant returns a literal in every field.
func (f Fields) Constant(b *vm.Builder, t dtype.DType, value dtype.Literal) vm.Value {
	stored := value.Stored(t)
	return b.Bits(dtype.U32, uint64(binary.LittleEndian.Uint16(stored[:]))*f.ones())
}

// Load reads count elements at a stride of 1, 0 or, for whole vectors, -1.
func (f Fields) Load(b *vm.Builder, t dtype.DType, at vm.Address, stride, count int) (x vm.Value) {
	switch stride {
	case 0:
		x = b.Broadcast(f.unsigned(), at).Unsigned()
		x = x.Mul(x.Bits(f.ones()))
	case 1:
		x = b.LoadBytes(at, count*int(f))
	default:
		x = f.reversed(b.LoadBytes(at.Plus((1-count)*int(f)), count*int(f)))
	}
	if t == dtype.Bool {
		return f.isNonzero(x)
	}
	return x
}

func (f Fields) reversed(x vm.Value) vm.Value {
	if f == 1 {
		x = x.SwapBytes()
	} else {
		x = x.RotateLeft(16)
	}
	result := x.Variable(x.Parts)
	for part := range x.Parts {
		result.Part(part).Set(x.Part(x.Parts - 1 - part).Reversed())
	}
	return result
}

//go:noinline
func (f Fields) isNonzero(x vm.Value) vm.Value {
	return x.ApplyToFields(vm.Min, f.unsigned(), x.Bits(f.ones()))
}

// Apply writes an operation that HasFields accepts.
func (f Fields) Apply(op ir.Op, from, to dtype.DType, args ...vm.Value) vm.Value {
	x, y, field := args[0], args[len(args)-1], f.unsigned()
	if from.Is(dtype.Signed) {
		field = from
	}
	zero, one, signs := x.Bits(0), x.Bits(f.ones()), x.Bits(f.ones()<<(field.Bits()-1))
	switch op {
	case ir.Select:
		return args[1].Xor(y).And(zero.ApplyToFields(vm.Sub, field, x)).Xor(y)
	case ir.Add:
		return x.ApplyToFields(vm.Add, field, y)
	case ir.Sub:
		return x.ApplyToFields(vm.Sub, field, y)
	case ir.ShiftLeft:
		count, kept := f.shiftBy(y)
		return x.And(kept).Apply(vm.ShiftLeft, count)
	case ir.ShiftRightLogical:
		count, kept := f.shiftBy(y)
		return x.ShiftRightBy(count).And(kept)
	case ir.ShiftRightArithmetic:
		count, kept := f.shiftBy(y)
		negative := zero.ApplyToFields(vm.Sub, field, f.isNonzero(x.And(signs)))
		return x.Xor(negative).ShiftRightBy(count).And(kept).Xor(negative)
	case ir.Mul:
		return f.mul(x, y)
	case ir.Max:
		return x.ApplyToFields(vm.Max, field, y)
	case ir.Min:
		return x.ApplyToFields(vm.Min, field, y)
	case ir.And, ir.Or, ir.Xor:
		return functions[op].binary(x, y)
	case ir.NotEqual:
		return f.isNonzero(x.Xor(y))
	case ir.Equal:
		return f.isNonzero(x.Xor(y)).Xor(one)
	case ir.Less:
		return f.isNonzero(x.ApplyToFields(vm.Max, field, y).Xor(x))
	case ir.LessEqual:
		return f.isNonzero(x.ApplyToFields(vm.Max, field, y).Xor(y)).Xor(one)
	}
	switch {
	case op == ir.Not && to == dtype.Bool:
		return x.Xor(one)
	case op == ir.Not:
		return x.Not()
	case op == ir.Neg && from.Is(dtype.Float):
		return x.Xor(signs)
	case op == ir.Neg:
		return zero.ApplyToFields(vm.Sub, field, x)
	case op == ir.Sign && from.Is(dtype.Signed):
		return x.ApplyToFields(vm.Min, field, one).ApplyToFields(vm.Max, field, x.Bits(math.MaxUint32))
	case op == ir.Abs && from.Is(dtype.Float):
		return x.And(signs.Not())
	case op == ir.Abs && from.Is(dtype.Signed):
		return x.ApplyToFields(vm.Max, field, zero.ApplyToFields(vm.Sub, field, x))
	case op == ir.Sign || to == dtype.Bool:
		return f.isNonzero(x)
	}
	return x
}

// shiftBy returns the count that all fields have, and the low bits of each that a shift by it keeps within the field.
func (f Fields) shiftBy(counts vm.Value) (count, kept vm.Value) {
	whole := counts.Bits(f.unsigned().Highest())
	count = counts.And(whole)
	return count, whole.ShiftRightBy(count).Mul(counts.Bits(f.ones()))
}

// mul takes the even and the odd bytes apart, since x86 multiplies nothing narrower than 16 bits.
func (f Fields) mul(x, y vm.Value) vm.Value {
	product := x.ApplyToFields(vm.Mul, dtype.U16, y)
	if f == 2 {
		return product
	}
	const evenBytes = 0x00FF00FF
	odd := x.ShiftRight(8).ApplyToFields(vm.Mul, dtype.U16, y.And(y.Bits(evenBytes<<8)))
	return product.And(x.Bits(evenBytes)).Or(odd)
}

// Fold combines all the fields of all x's parts, and returns the result in every field.
func (f Fields) Fold(x vm.Value, combine func(a, b vm.Value) vm.Value) vm.Value {
	x = x.Fold(combine)
	for bits := 16; bits >= 8*int(f); bits /= 2 {
		x = combine(x, x.RotateLeft(bits))
	}
	return x
}
