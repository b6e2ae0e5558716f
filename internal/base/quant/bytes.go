package quant

import (
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

var littleEndian = binary.LittleEndian

// field says where some bits of a run of a block's integers are stored: one integer to a byte.
type field struct {
	quad, quads int // the run
	bit, bits   int // of each integer
	at, shift   int // the first byte, and the place in each byte
}

// storage says where a format keeps each part of a block.
type storage struct {
	fields          []field
	fifthBits       int // if not 0, a word with the fifth bit of each integer, in order
	scale, minScale int
	scales, mins    []Piece
	scaleZero       int8 // is added to each of the scales
}

// Q4_K and Q5_K have sixteen numbers of six bits. The first four scales and mins have a byte each,
// whose top two bits belong to the last four.
var (
	sixBitScales = []Piece{{0, 4, 0, 6, 4, 0}, {4, 4, 0, 4, 12, 0}, {4, 4, 4, 2, 4, 6}}
	sixBitMins   = []Piece{{0, 4, 0, 6, 8, 0}, {4, 4, 0, 4, 12, 4}, {4, 4, 4, 2, 8, 6}}
)

var storages = [FormatCount]storage{
	Q8_0: {fields: []field{{0, 8, 0, 8, 2, 0}}},
	Q4_0: {fields: nibbles(8, 4, 2)},
	Q4_1: {fields: nibbles(8, 4, 4), minScale: 2},
	Q5_0: {fields: nibbles(8, 4, 6), fifthBits: 2},
	Q5_1: {fields: nibbles(8, 4, 8), fifthBits: 4, minScale: 2},
	Q2_K: {
		fields: planes(0, 2, 16), scale: 80, minScale: 82,
		scales: []Piece{{0, 16, 0, 4, 0, 0}}, mins: []Piece{{0, 16, 0, 4, 0, 4}},
	},
	Q3_K: {
		fields: append(planes(0, 2, 32), planes(2, 1, 0)...), scale: 108,
		scales: append(interleaved(16, 8, 0, 4, 96), interleaved(16, 4, 4, 2, 104)...), scaleZero: 32,
	},
	Q4_K: {fields: nibbles(64, 8, 16), minScale: 2, scales: sixBitScales, mins: sixBitMins},
	Q5_K: {
		fields: append(nibbles(64, 8, 48), planes(4, 1, 16)...), minScale: 2,
		scales: sixBitScales, mins: sixBitMins,
	},
	Q6_K: {
		fields: append(nibbles(64, 16, 0), planes(4, 2, 128)...), scale: 208,
		scales: []Piece{{0, 16, 0, 8, 192, 0}},
	},

	IQ4_NL: {fields: nibbles(8, 4, 2)},
	IQ4_XS: {
		fields: nibbles(64, 4, 8),
		scales: append(interleaved(8, 1, 0, 4, 4), interleaved(8, 1, 4, 2, 2)...), scaleZero: 32,
	},
	MXFP4: {fields: nibbles(8, 4, 1)},

	Q4_F32: {fields: nibbles(8, 4, 8), minScale: 4},
	Q8_F32: {fields: []field{{0, 8, 0, 8, 8, 0}}, minScale: 4},

	Q8_BF16: {fields: []field{{0, 8, 0, 8, 2, 0}}},
}

// nibbles keeps the low four bits of alternate runs in the low and the high halves of the same bytes.
//
//go:noinline
func nibbles(quads, run, at int) (fields []field) {
	for i := range quads / run {
		fields = append(fields, field{i * run, run, 0, 4, at + i/2*run*4, i % 2 * 4})
	}
	return fields
}

// planes keeps some bits of as many groups as fit in the same bytes.
func planes(bit, bits, at int) (fields []field) {
	for group := range MostLength / GroupLength {
		fields = append(fields, field{group * 8, 8, bit, bits, at + group*bits/8*GroupLength, group * bits % 8})
	}
	return fields
}

const (
	signBits      = 0x80 * EveryByte
	spreadNibble  = 0x00204081 // moves bit i of a nibble to the bottom of byte i
	collectNibble = 0x01020408 // and back, to the top byte
)

// Read fills b from the block at the start of data.
func (f Format) Read(b *Block, data []byte) {
	l, s := &layouts[f], &storages[f]
	clear(b.Quads[:l.Length/4])
	for _, part := range s.fields {
		mask := uint32(1<<part.bits-1) * EveryByte
		for i := range part.quads {
			b.Quads[part.quad+i] |= littleEndian.Uint32(data[part.at+4*i:]) >> part.shift & mask << part.bit
		}
	}
	if f == Q8_0 {
		for i := range 8 {
			b.Quads[i] ^= signBits
		}
	}
	if s.fifthBits != 0 {
		for i, fifths := 0, littleEndian.Uint32(data[s.fifthBits:]); i < 8; i++ {
			b.Quads[i] |= fifths >> (4 * i) & 15 * spreadNibble & EveryByte << 4
		}
	}
	if f == MXFP4 {
		b.Scale = scaleOfExponent(data[s.scale])
	} else {
		b.Scale = l.readScale(data[s.scale:])
	}
	if l.HasMins {
		b.MinScale = l.readScale(data[s.minScale:]) ^ f.minSign()
	}
	b.Scales[0], b.Mins[0] = 1, 1
	if l.HasScales() {
		b.Scales, b.Mins = readPieces(data, s.scales, s.scaleZero), readPieces(data, s.mins, 0)
	}
}

// Write is the inverse of Read.
func (f Format) Write(data []byte, b *Block) {
	l, s := &layouts[f], &storages[f]
	clear(data[:l.Bytes])
	merge := func(at int, bits uint32) { littleEndian.PutUint32(data[at:], littleEndian.Uint32(data[at:])^bits) }
	for _, part := range s.fields {
		mask := uint32(1<<part.bits-1) * EveryByte
		for i := range part.quads {
			merge(part.at+4*i, b.Quads[part.quad+i]>>part.bit&mask<<part.shift)
		}
	}
	if f == Q8_0 {
		for i := range 8 {
			merge(s.fields[0].at+4*i, signBits)
		}
	}
	if s.fifthBits != 0 {
		for i := range 8 {
			merge(s.fifthBits, b.Quads[i]>>4&EveryByte*collectNibble>>24&15<<(4*i))
		}
	}
	if f == MXFP4 {
		data[s.scale] = exponentOfScale(b.Scale)
	} else {
		l.PutScale(data[s.scale:], b.Scale)
	}
	if l.HasMins {
		l.PutScale(data[s.minScale:], b.MinScale^f.minSign())
	}
	writePieces(data, s.scales, &b.Scales, s.scaleZero)
	writePieces(data, s.mins, &b.Mins, 0)
}

// minSign returns the bit of MinScale that is stored inverted, by the formats that add their minimum.
func (f Format) minSign() uint32 {
	if f == Q4_1 || f == Q5_1 {
		return 0x8000
	}
	return 0
}

// MXFP4 stores the exponent e of a scale of 2^(e-127), for values that are half of its Levels.
// A Block has half of that scale as BF16, in which the two smallest are subnormal.
const (
	NaNExponent   = 255
	ExponentShift = 7    // the bits of a BF16's fraction
	SmallestScale = 0x20 // 2^-128
	nanScale      = 0x7FC0
)

func scaleOfExponent(e byte) uint32 {
	switch {
	case e == NaNExponent:
		return nanScale
	case e < 2:
		return SmallestScale << e
	}
	return uint32(e-1) << ExponentShift
}

func exponentOfScale(bits uint32) byte {
	if bits == SmallestScale {
		return 0
	}
	return byte(min(bits>>ExponentShift+1, NaNExponent))
}

func (l *Layout) readScale(data []byte) uint32 {
	if l.ScaleType == dtype.F32 {
		return littleEndian.Uint32(data)
	}
	return uint32(littleEndian.Uint16(data))
}

// PutScale writes a block's Scale or MinScale.
func (l *Layout) PutScale(data []byte, bits uint32) {
	if l.ScaleType == dtype.F32 {
		littleEndian.PutUint32(data, bits)
	} else {
		littleEndian.PutUint16(data, uint16(bits))
	}
}
