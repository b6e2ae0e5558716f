// Package bitstream reads fields of bits from bytes, the highest bit first.
package bitstream

import "encoding/binary"

// A Reader gives zeros past the end of its data, so that a decoder need only ask [Reader.Overrun] now and then.
type Reader struct {
	Data []byte
	At   int // in bits
}

// Peek returns the next 57 bits or more, at the top of the result.
func (r *Reader) Peek() uint64 {
	if i := r.At >> 3; i+8 <= len(r.Data) {
		return binary.BigEndian.Uint64(r.Data[i:]) << (r.At & 7)
	}
	return r.peekAtEnd()
}

func (r *Reader) peekAtEnd() uint64 {
	var last [8]byte
	copy(last[:], r.Data[min(r.At>>3, len(r.Data)):])
	return binary.BigEndian.Uint64(last[:]) << (r.At & 7)
}

// Bits reads a field of at most 31 bits.
func (r *Reader) Bits(n int) int {
	value := r.Peek() >> uint(64-n)
	r.At += n
	return int(value)
}

// Flag reads one bit.
func (r *Reader) Flag() bool { return r.Bits(1) == 1 }

// Signed reads a field of at most 57 bits, in two's complement.
func (r *Reader) Signed(n int) int64 {
	if n == 0 {
		return 0
	}
	value := int64(r.Peek()) >> uint(64-n)
	r.At += n
	return value
}

// Overrun reports whether more has been read than there is.
func (r *Reader) Overrun() bool { return r.At > 8*len(r.Data) }
