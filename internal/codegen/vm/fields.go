package vm

import (
	"bytes"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// A field is an integer of 8 or 16 bits that shares a U32 lane with its neighbours in memory.

// LoadBytes reads so many bytes into as many parts as they need. The rest of the last part is 0.
func (b *Builder) LoadBytes(start Address, count int) Value {
	width := b.Machine.VectorBytes
	v := b.NewValue(dtype.U32, (count+width-1)/width)
	for part := range v.Parts {
		b.target.LoadBytes(v.reg(part), start.Plus(part*width), min(count-part*width, width))
	}
	return v
}

// StoreBytes writes the first bytes of v.
func (b *Builder) StoreBytes(start Address, count int, v Value) {
	width := b.Machine.VectorBytes
	v = v.inRegisters()
	for part := 0; part*width < count; part++ {
		b.target.StoreBytes(v.reg(part), start.Plus(part*width), min(count-part*width, width))
	}
}

// FirstBytes returns the U32 vector that has all the bits of so many bytes set.
func (b *Builder) FirstBytes(count int) Value {
	return b.value(dtype.U32, 4, b.target.Constant(bytes.Repeat([]byte{0xFF}, count)), 1)
}

// SwapBytes reverses the bytes of each 32-bit lane.
func (v Value) SwapBytes() Value {
	places := make([]byte, v.b.Machine.VectorBytes)
	for i := range places {
		places[i] = byte(i%PieceBytes ^ 3)
	}
	return v.fresh().applyToBytes(LookUpBytes, v, v.b.value(v.Type, 4, v.b.target.Constant(places), 1)).As(v.Type)
}

// ApplyToFields returns Add, Sub, Max or Min of each field of v and w, or Mul of 16-bit ones.
//
//go:noinline
func (v Value) ApplyToFields(op Op, field dtype.DType, w Value) Value {
	v, w = v.inRegisters(), w.inRegisters()
	result := v.b.NewValue(dtype.U32, partsOf(v, w))
	for part := range result.Parts {
		v.b.target.ApplyToFields(op, field, result.reg(part), v.reg(part), w.reg(part))
	}
	return result
}
