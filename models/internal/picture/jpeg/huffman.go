package jpeg

import (
	"encoding/binary"
	"errors"
)

// lookupBits is the length of the longest code that one look-up decodes.
const lookupBits = 10

type huffman struct {
	short   [1 << lookupBits]uint16 // length<<8 | symbol, or 0 for a longer code
	limit   [17]int32               // the first number that is no code of each length
	offset  [17]int32               // from a code of each length to its symbol's index
	symbols []byte
}

// readHuffmanTables follows B.2.4.2 and annex C.
func (d *decoder) readHuffmanTables(s []byte) error {
	bad := errors.New("bad Huffman table")
	for len(s) > 0 {
		class, index := s[0]>>4, s[0]&15
		if len(s) < 17 || class > 1 || index > 3 {
			return bad
		}
		h := &huffman{symbols: s[17:]}
		var code, seen int32
		for length := 1; length <= 16; length++ {
			count := int32(s[length])
			if code+count > 1<<length || int(seen+count) > len(h.symbols) {
				return bad
			}
			h.limit[length], h.offset[length] = code+count, seen-code
			if spare := lookupBits - length; spare >= 0 {
				for i := range count << spare {
					h.short[code<<spare+i] = uint16(length)<<8 | uint16(h.symbols[seen+i>>spare])
				}
			}
			code, seen = (code+count)<<1, seen+count
		}
		d.huffman[class][index], s = h, s[17+seen:]
	}
	return nil
}

// bitReader reads entropy-coded data. Past its end it gives zeros, and counts them.
type bitReader struct {
	rest    []byte
	buffer  uint64 // the next bits, from the top
	count   uint
	padding uint
	damaged bool
}

// overrun reports whether any bit was taken from past the end.
func (r *bitReader) overrun() bool { return r.count < r.padding }

// ensure makes ready enough bits for a code and its value.
func (r *bitReader) ensure() {
	if r.count < 32 {
		r.fill()
	}
}

func (r *bitReader) fill() {
	if len(r.rest) >= 4 {
		word := binary.BigEndian.Uint32(r.rest)
		if noByteIsFF := (^word-0x01010101)&word&0x80808080 == 0; noByteIsFF {
			r.buffer |= uint64(word) << (32 - r.count)
			r.count += 32
			r.rest = r.rest[4:]
			return
		}
	}
	for ; r.count < 32; r.count += 8 {
		var next byte
		switch {
		case len(r.rest) > 0 && r.rest[0] != 0xff:
			next, r.rest = r.rest[0], r.rest[1:]
		case len(r.rest) > 1 && r.rest[1] == 0:
			next, r.rest = 0xff, r.rest[2:]
		default:
			r.padding += 8
		}
		r.buffer |= uint64(next) << (56 - r.count)
	}
}

// take returns up to 16 bits that are ready.
func (r *bitReader) take(n uint) int32 {
	value := int32(r.buffer >> 32 >> ((32 - n) & 63))
	r.buffer <<= n & 63
	r.count -= n
	return value
}

func (r *bitReader) bit() bool {
	r.ensure()
	return r.take(1) != 0
}

// signed reads the value that follows a symbol, as in figure F.12.
func (r *bitReader) signed(n uint) int32 {
	negative := ^int32(int64(r.buffer) >> 63)
	return r.take(n) + negative&(1-1<<(n&31))
}

// symbol decodes one code, and leaves 16 bits ready.
func (r *bitReader) symbol(h *huffman) uint {
	r.ensure()
	if entry := h.short[r.buffer>>(64-lookupBits)]; entry != 0 {
		r.take(uint(entry >> 8))
		return uint(entry & 0xff)
	}
	for length := uint(lookupBits + 1); length <= 16; length++ {
		if code := int32(r.buffer >> (64 - length)); code < h.limit[length] {
			r.take(length)
			return uint(h.symbols[code+h.offset[length]])
		}
	}
	r.damaged = true
	return 0
}
