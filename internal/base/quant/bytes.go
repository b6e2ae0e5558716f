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
	fields   []field
	scale    int
	minScale int
	scales   int
}

var storages = [FormatCount]storage{
	Q8_0: {fields: []field{{0, 8, 0, 8, 2, 0}}},
	Q4_0: {fields: nibbles(8, 4, 2)},
	Q5_0: {fields: nibbles(8, 4, 6)},
	Q4_K: {fields: nibbles(64, 8, 16), minScale: 2, scales: 4},
	Q5_K: {fields: append(nibbles(64, 8, 48), highBits(1, 16)...), minScale: 2, scales: 4},
	Q6_K: {fields: append(nibbles(64, 16, 0), highBits(2, 128)...), scales: 192, scale: 208},

	Q4_F32: {fields: nibbles(8, 4, 8), minScale: 4},
	Q8_F32: {fields: []field{{0, 8, 0, 8, 8, 0}}, minScale: 4},

	Q8_BF16: {fields: []field{{0, 8, 0, 8, 2, 0}}},
}

// nibbles keeps the low four bits of alternate runs in the low and the high halves of the same bytes.
func nibbles(quads, run, at int) (fields []field) {
	for i := range quads / run {
		fields = append(fields, field{i * run, run, 0, 4, at + i/2*run*4, i % 2 * 4})
	}
	return fields
}

// highBits keeps the bits above those of as many groups as fit in the same bytes.
func highBits(bits, at int) (fields []field) {
	for group := range MostLength / GroupLength {
		fields = append(fields, field{group * 8, 8, 4, bits, at + group*bits/8*GroupLength, group * bits % 8})
	}
	return fields
}

const (
	signBits      = 0x80 * EveryByte
	fifthBitsAt   = 2          // Q5_0 has them in one word, in order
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
	b.Scale = l.readScale(data[s.scale:])
	b.Scales[0], b.Mins[0] = 1, 1
	if l.HasMins {
		b.MinScale = l.readScale(data[s.minScale:])
	}
	switch scales := data[s.scales:]; f {
	case Q8_0:
		for i := range 8 {
			b.Quads[i] ^= signBits
		}
	case Q5_0:
		for i, fifths := 0, littleEndian.Uint32(data[fifthBitsAt:]); i < 8; i++ {
			b.Quads[i] |= fifths >> (4 * i) & 15 * spreadNibble & EveryByte << 4
		}
	case Q4_K, Q5_K:
		// Sixteen numbers of six bits. The first four scales and mins have a byte each,
		// whose top two bits belong to the last four.
		for i := range 4 {
			b.Scales[i], b.Scales[i+4] = int8(scales[i]&63), int8(scales[i+8]&15|scales[i]>>6<<4)
			b.Mins[i], b.Mins[i+4] = int8(scales[i+4]&63), int8(scales[i+8]>>4|scales[i+4]>>6<<4)
		}
	case Q6_K:
		for i := range b.Scales {
			b.Scales[i] = int8(scales[i])
		}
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
	l.PutScale(data[s.scale:], b.Scale)
	if l.HasMins {
		l.PutScale(data[s.minScale:], b.MinScale)
	}
	switch scales := data[s.scales:]; f {
	case Q8_0:
		for i := range 8 {
			merge(s.fields[0].at+4*i, signBits)
		}
	case Q5_0:
		for i := range 8 {
			merge(fifthBitsAt, b.Quads[i]>>4&EveryByte*collectNibble>>24&15<<(4*i))
		}
	case Q4_K, Q5_K:
		for i := range 4 {
			scales[i] = byte(b.Scales[i]) | byte(b.Scales[i+4])>>4<<6
			scales[i+4] = byte(b.Mins[i]) | byte(b.Mins[i+4])>>4<<6
			scales[i+8] = byte(b.Scales[i+4])&15 | byte(b.Mins[i+4])<<4
		}
	case Q6_K:
		for i, scale := range b.Scales {
			scales[i] = byte(scale)
		}
	}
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
