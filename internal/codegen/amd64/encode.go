package amd64

import (
	"encoding/binary"
	"math/bits"
)

const (
	none         = -1 // no register
	inMemory     = -2 // r/m is the memory operand
	codeRelative = -3 // as a base: the displacement counts from the next instruction
	rdi          = 7
)

// operands are the fields of one instruction, with the processor's register numbers.
type operands struct {
	reg, vvvv, rm      int
	base, index, scale int
	disp               int32
	width              int // in bytes
	predicate          int // a mask register, or 0
	immediate          byte
}

// encode appends one instruction. It also returns where a four-byte displacement lies, if there is one.
func encode(code []byte, f *form, opcode byte, evex bool, o *operands) (_ []byte, dispAt int) {
	b, x := o.rm>>3&1, o.rm>>4&1
	if o.rm == inMemory {
		b, x = max(o.base, 0)>>3, max(o.index, 0)>>3
	}
	r, vvvv := o.reg>>3&1, max(o.vvvv, 0)
	rxb, length := byte(r<<2|x<<1|b), byte(bits.Len(uint(o.width/32)))
	unit := 1
	evex = evex && !f.legacy && !f.alwaysVEX
	switch {
	case f.legacy:
		if f.w || rxb != 0 {
			code = append(code, 0x40|bit(f.w)<<3|rxb)
		}
		if f.space == 1 {
			code = append(code, 0x0F)
		}
	case evex:
		code = append(code, 0x62,
			^rxb<<5|bit(o.reg < 16)<<4|f.space,
			bit(f.w || f.wIfEVEX)<<7|byte(^vvvv&15)<<3|4|f.prefix,
			bit(f.zeroing && o.predicate != 0)<<7|length<<5|bit(vvvv < 16)<<3|byte(o.predicate))
		unit = f.dispUnit
		if unit == wholeVector {
			unit = o.width
		}
	case f.space == 1 && !f.w && rxb&3 == 0:
		code = append(code, 0xC5, byte(r^1)<<7|byte(^vvvv&15)<<3|length<<2|f.prefix)
	default:
		code = append(code, 0xC4, ^rxb<<5|f.space, bit(f.w)<<7|byte(^vvvv&15)<<3|length<<2|f.prefix)
	}
	code, dispAt = appendModRM(append(code, opcode), o, int32(unit))
	if f.immediate || f.layout == rvmr {
		code = append(code, o.immediate)
	}
	return code, dispAt
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// appendModRM counts a one-byte displacement in the given unit, and uses none such if that is 0.
func appendModRM(code []byte, o *operands, unit int32) (_ []byte, dispAt int) {
	const withSIB, noBase = 4, 5
	reg := byte(o.reg&7) << 3
	if o.rm != inMemory {
		return append(code, 0xC0|reg|byte(o.rm&7)), 0
	}
	if o.base == codeRelative {
		return binary.LittleEndian.AppendUint32(append(code, reg|noBase), uint32(o.disp)), len(code) + 1
	}
	mode, base := byte(0x80), byte(o.base&7)
	switch {
	case o.disp == 0 && base != noBase:
		mode = 0
	case unit != 0 && o.disp%unit == 0 && o.disp/unit == int32(int8(o.disp/unit)):
		mode = 0x40
	}
	switch {
	case o.index != none:
		code = append(code, mode|reg|withSIB, byte(bits.TrailingZeros(uint(o.scale))<<6|o.index&7<<3)|base)
	case base == withSIB:
		code = append(code, mode|reg|withSIB, withSIB<<3|base)
	default:
		code = append(code, mode|reg|base)
	}
	switch mode {
	case 0x40:
		return append(code, byte(o.disp/unit)), 0
	case 0x80:
		return binary.LittleEndian.AppendUint32(code, uint32(o.disp)), len(code)
	}
	return code, 0
}
