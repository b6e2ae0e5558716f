package vm

import (
	"encoding/binary"
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
)

// Value is a bundle of vectors or of masks. An operation on it is written once for each
// part, which gives the processor independent work. A bundle of one part goes with any other.
//
// It has three fields, so that Go passes three operands in registers. A fourth makes every program larger.
type Value struct {
	*location
	Parts int
	Type  dtype.DType // Bool for a mask
}

// location says where a Value is. Copies of the Value share it, so it never changes.
type location struct {
	b     *Builder
	bits  uint64 // of a constant
	width uint8  // of a lane in bytes; for a mask, of the lanes that it came from
	first Reg    // 0 for a constant, which takes a register only where it is used
	imag  Reg    // of a complex bundle, whose real parts start at first
}

func (v Value) laneBytes() int { return int(v.width) }

//go:noinline
func (b *Builder) value(t dtype.DType, laneBytes int, first Reg, parts int) Value {
	return Value{&location{b: b, width: uint8(laneBytes), first: first}, parts, t}
}

// NewValue returns a bundle of unspecified contents.
func (b *Builder) NewValue(t dtype.DType, parts int) Value {
	if t.Is(dtype.Complex) {
		return Complex(b.NewValue(t.Part(), parts), b.NewValue(t.Part(), parts))
	}
	return b.value(t, t.Size(), b.target.New(regalloc.Vector, parts), parts)
}

func (b *Builder) newMask(laneBytes, parts int) Value {
	return b.value(dtype.Bool, laneBytes, b.target.New(regalloc.Mask, parts), parts)
}

// Bits returns the constant with the given bits in every lane. For Bool, any but 0 is true.
//
//go:noinline
func (b *Builder) Bits(t dtype.DType, bits uint64) Value {
	if t == dtype.Bool {
		return Value{&location{b: b, bits: bits, width: 4}, 1, t}
	}
	bits &= math.MaxUint64 >> (64 - t.Bits())
	return Value{&location{b: b, bits: bits, width: uint8(t.Size())}, 1, t}
}

// Const returns the constant v in every lane.
//
//go:noinline
func (b *Builder) Const(t dtype.DType, v float64) Value {
	switch t {
	case dtype.F32:
		return b.Bits(t, uint64(math.Float32bits(float32(v))))
	case dtype.F64:
		return b.Bits(t, math.Float64bits(v))
	}
	return b.Bits(t, uint64(int64(v)))
}

// Sequence returns one vector of integers: start, start+step, and so on.
func (b *Builder) Sequence(t dtype.DType, start, step int) Value {
	return b.value(t, t.Size(), b.constant(t.Size(), uint64(start), uint64(step)), 1)
}

func (b *Builder) constant(laneBytes int, bits, step uint64) Reg {
	var data [64 + 8]byte
	for lane := range b.Lanes {
		binary.LittleEndian.PutUint64(data[lane*laneBytes:], bits+uint64(lane)*step)
	}
	return b.target.Constant(data[:b.Lanes*laneBytes])
}

// FirstLanes returns the mask of the first count lanes, for choosing among values like v.
func (v Value) FirstLanes(count int) Value {
	return v.b.value(dtype.Bool, v.laneBytes(), v.b.target.FirstLanes(count, v.laneBytes()), 1)
}

// Splat returns a scalar in every lane.
func (b *Builder) Splat(t dtype.DType, s Scalar) Value {
	v := b.NewValue(t, 1)
	b.target.Splat(v.first, t, s)
	return v
}

// Const returns the constant c with v's type.
//
//go:noinline
func (v Value) Const(c float64) Value { return v.b.Const(v.Type, c) }

// ConstOf returns the constant c with another type than v's.
func (v Value) ConstOf(t dtype.DType, c float64) Value { return v.b.Const(t, c) }

// Bits returns a constant with v's type and the given bits.
//
//go:noinline
func (v Value) Bits(bits uint64) Value { return v.b.Bits(v.Type, bits) }

// Float returns the value of a float constant.
func (v Value) Float() (value float64, isConstant bool) {
	if v.Type == dtype.F32 {
		return float64(math.Float32frombits(uint32(v.bits))), v.first == 0
	}
	return math.Float64frombits(v.bits), v.first == 0 && v.Type == dtype.F64
}

// As reads v's bits as another type of the same width.
func (v Value) As(t dtype.DType) Value {
	v.Type = t
	return v
}

// Slice returns some of v's parts. A bundle of one part stands for any of them.
//
//go:noinline
func (v Value) Slice(from, to int) Value {
	if v.Parts <= 1 {
		return v
	}
	if v.isComplex() {
		return Complex(v.Real().Slice(from, to), v.Imag().Slice(from, to))
	}
	return v.b.value(v.Type, v.laneBytes(), v.reg(from), to-from)
}

// Part returns one of v's parts.
//
//go:noinline
func (v Value) Part(i int) Value { return v.Slice(i, i+1) }

func (v Value) inRegisters() Value {
	switch {
	case v.first != 0:
	case v.Type == dtype.Bool:
		return v.FirstLanes(int(min(v.bits, 1)) * v.b.Lanes)
	default:
		return v.b.value(v.Type, v.laneBytes(), v.b.constant(v.laneBytes(), v.bits, 0), v.Parts)
	}
	return v
}

func (v Value) reg(part int) Reg {
	switch v.Parts {
	case 0:
		return 0
	case 1:
		return v.first
	}
	return v.first + Reg(part)
}

// Variable returns a bundle that starts as v, and that Set and Update may change.
func (v Value) Variable(parts int) Value {
	variable := v.b.NewValue(v.Type, parts)
	if v.Type == dtype.Bool {
		variable = v.b.newMask(v.laneBytes(), parts)
	}
	variable.Set(v)
	return variable
}

// Set copies x into the variable v.
func (v Value) Set(x Value) {
	if v.isComplex() {
		v.Imag().Set(x.Imag())
	}
	if v.Type == dtype.Bool {
		x = x.maskFor(v.laneBytes())
	}
	x = x.inRegisters()
	for part := range v.Parts {
		v.b.target.Move(v.reg(part), x.reg(part))
	}
}

// Update puts the result of an operation straight into the variable v.
func (v Value) Update(op Op, args ...Value) {
	var loaded [3]Value
	for i, arg := range args {
		loaded[i] = arg.inRegisters()
	}
	for part := range v.Parts {
		regs := [3]Reg{loaded[0].reg(part), loaded[1].reg(part), loaded[2].reg(part)}
		v.b.target.Apply(op, args[len(args)-1].Type, v.reg(part), regs)
	}
}

func partsOf(args ...Value) (parts int) {
	for _, arg := range args {
		parts = max(parts, arg.Parts)
	}
	return parts
}

func apply(op Op, args ...Value) Value {
	last := args[len(args)-1]
	result := last.b.NewValue(last.Type, partsOf(args...))
	result.Update(op, args...)
	return result
}

// Convert changes the type of the lanes; Target.Convert lists the pairs.
func (v Value) Convert(to dtype.DType) Value {
	if v.Type == to {
		return v
	}
	if v.isComplex() {
		return Complex(v.Real().Convert(to.Part()), v.Imag().Convert(to.Part()))
	}
	v = v.inRegisters()
	result := v.b.NewValue(to, v.Parts)
	for part := range v.Parts {
		v.b.target.Convert(result.reg(part), to, v.reg(part), v.Type)
	}
	return result
}

// Fold combines all the lanes of all v's parts, and returns the result in every lane.
func (v Value) Fold(combine func(a, b Value) Value) Value {
	v = v.FoldParts(combine).inRegisters()
	for group := v.b.Lanes / 2; group >= 1; group /= 2 {
		v = combine(v, v.swapped(group))
	}
	return v
}

func (v Value) swapped(lanes int) Value {
	if v.Type == dtype.Bool {
		zero := v.ConstOf(dtype.I32, 0)
		return zero.Less(v.Select(zero.Const(1), zero).swapped(lanes))
	}
	if v.isComplex() {
		return Complex(v.Real().swapped(lanes), v.Imag().swapped(lanes))
	}
	swapped := v.b.NewValue(v.Type, 1)
	v.b.target.Swap(swapped.first, v.Type, v.first, lanes*v.laneBytes())
	return swapped
}

// FoldParts combines v's parts into one, lane by lane.
func (v Value) FoldParts(combine func(a, b Value) Value) Value {
	if v.Parts == 1 {
		return v
	}
	return combine(v.Slice(0, v.Parts/2).FoldParts(combine), v.Slice(v.Parts/2, v.Parts).FoldParts(combine))
}
