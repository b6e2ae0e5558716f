package vm

import "github.com/tenon-ml/tenon/internal/base/dtype"

// Kernels call the small methods thousands of times over. Inlined, they add 100 KB to every program.

// Apply returns an operation on v and any further operands.
//
//go:noinline
func (v Value) Apply(op Op, others ...Value) Value {
	args := [3]Value{v}
	return apply(op, args[:1+copy(args[1:], others)]...)
}

// Add returns v + w.
//
//go:noinline
func (v Value) Add(w Value) Value { return apply(Add, v, w) }

// Sub returns v - w.
//
//go:noinline
func (v Value) Sub(w Value) Value { return apply(Sub, v, w) }

// Div returns v / w, for floats.
//
//go:noinline
func (v Value) Div(w Value) Value { return apply(Div, v, w) }

// MulAdd returns v*w + addend, for floats.
//
//go:noinline
func (v Value) MulAdd(w, addend Value) Value { return apply(MulAdd, v, w, addend) }

// Mul returns v * w.
func (v Value) Mul(w Value) Value {
	if !v.isLongInteger() {
		return apply(Mul, v, w)
	}
	high := func(x Value) Value { return x.As(dtype.U64).ShiftRight(32).As(v.Type) }
	crossed := apply(MulHalves, high(v), w).Add(apply(MulHalves, v, high(w)))
	return apply(MulHalves, v, w).Add(crossed.ShiftLeft(32))
}

func (v Value) isLongInteger() bool { return v.laneBytes() == 8 && v.Type.Is(dtype.Integer) }

// Max returns v where v > w, and otherwise w: so a NaN in either gives w.
func (v Value) Max(w Value) Value {
	if v.isLongInteger() {
		return w.Less(v).Select(v, w)
	}
	return apply(Max, v, w)
}

// Min returns v where v < w, and otherwise w.
func (v Value) Min(w Value) Value {
	if v.isLongInteger() {
		return v.Less(w).Select(v, w)
	}
	return apply(Min, v, w)
}

// SignBit returns the constant of v's type that has only its highest bit set.
func (v Value) SignBit() Value { return v.Bits(1 << (v.Type.Bits() - 1)) }

// Signed reads v's bits as signed integers.
func (v Value) Signed() Value {
	if v.laneBytes() == 8 {
		return v.As(dtype.I64)
	}
	return v.As(dtype.I32)
}

// Unsigned reads v's bits as unsigned integers.
func (v Value) Unsigned() Value {
	if v.laneBytes() == 8 {
		return v.As(dtype.U64)
	}
	return v.As(dtype.U32)
}

// ShiftLeft shifts integers by a constant.
//
//go:noinline
func (v Value) ShiftLeft(bits int) Value { return apply(ShiftLeft, v, v.Bits(uint64(bits))) }

// ShiftRight shifts integers by a constant, keeping the sign if they have one.
func (v Value) ShiftRight(bits int) Value { return v.ShiftRightBy(v.Bits(uint64(bits))) }

// ShiftRightBy shifts each integer by its own count, keeping the sign if it has one.
func (v Value) ShiftRightBy(bits Value) Value {
	if v.Type != dtype.I64 {
		return apply(ShiftRight, v, bits)
	}
	sign := v.Less(v.Const(0)).Select(v.Const(-1), v.Const(0))
	return apply(ShiftRight, v.Xor(sign).Unsigned(), bits.Unsigned()).Signed().Xor(sign)
}

// RotateLeft rotates 32-bit integers by a constant from 1 to 31.
func (v Value) RotateLeft(bits int) Value {
	v = v.inRegisters()
	rotated := v.b.NewValue(v.Type, v.Parts)
	for part := range v.Parts {
		v.b.target.RotateLeft(rotated.reg(part), v.reg(part), bits)
	}
	return rotated
}

// And works on bits or on masks.
//
//go:noinline
func (v Value) And(w Value) Value { return logic(And, v, w) }

// Or works on bits or on masks.
//
//go:noinline
func (v Value) Or(w Value) Value { return logic(Or, v, w) }

// Xor works on bits or on masks.
//
//go:noinline
func (v Value) Xor(w Value) Value { return logic(Xor, v, w) }

// Not works on bits or on masks.
func (v Value) Not() Value { return v.Xor(v.Bits(^uint64(0))) }

func logic(op Op, v, w Value) Value {
	if v.Type != dtype.Bool {
		return apply(op, v, w.As(v.Type))
	}
	v, w = v.inRegisters(), w.maskFor(v.laneBytes()).inRegisters()
	result := v.b.newMask(v.laneBytes(), partsOf(v, w))
	for part := range result.Parts {
		v.b.target.ApplyToMasks(op, v.laneBytes(), result.reg(part), v.reg(part), w.reg(part))
	}
	return result
}

// maskFor returns the mask v in the form that chooses among lanes of so many bytes.
func (v Value) maskFor(laneBytes int) Value {
	if v.laneBytes() == laneBytes {
		return v
	}
	if v.first == 0 {
		v.location = &location{b: v.b, bits: v.bits, width: uint8(laneBytes)}
		return v
	}
	resized := v.b.newMask(laneBytes, v.Parts)
	for part := range v.Parts {
		v.b.target.ResizeMask(resized.reg(part), laneBytes, v.reg(part))
	}
	return resized
}

// Select returns ifSet where the mask v is set, and ifClear elsewhere.
func (v Value) Select(ifSet, ifClear Value) Value {
	if ifSet.Type == dtype.Bool {
		return ifSet.Xor(ifClear).And(v).Xor(ifClear)
	}
	if ifSet.isComplex() {
		return Complex(v.Select(ifSet.Real(), ifClear.Real()), v.Select(ifSet.Imag(), ifClear.Imag()))
	}
	return apply(Select, v.maskFor(ifSet.laneBytes()), ifSet, ifClear)
}

func compare(op Op, v, w Value) Value {
	mask := v.b.newMask(v.laneBytes(), partsOf(v, w))
	mask.Update(op, v, w)
	return mask
}

// Equal returns the mask of v == w.
func (v Value) Equal(w Value) Value {
	if v.Type == dtype.Bool {
		return v.Xor(w).Not()
	}
	return compare(Equal, v, w)
}

// NotEqual returns the mask of v != w.
func (v Value) NotEqual(w Value) Value {
	if v.Type.Is(dtype.Float) {
		return compare(NotEqual, v, w)
	}
	return v.Equal(w).Not()
}

// Less returns the mask of v < w.
func (v Value) Less(w Value) Value {
	switch v.Type.Kind() {
	case dtype.Boolean:
		return v.Not().And(w)
	case dtype.Unsigned:
		return compare(Less, v.Xor(v.SignBit()).Signed(), w.Xor(w.SignBit()).Signed())
	}
	return compare(Less, v, w)
}

// LessEqual returns the mask of v <= w.
func (v Value) LessEqual(w Value) Value {
	if v.Type.Is(dtype.Float) {
		return compare(LessEqual, v, w)
	}
	return w.Less(v).Not()
}
