package flac

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/tenon-ml/tenon/audio/internal/bitstream"
)

// The layouts of a pair that is stored with its difference. A lower one is the number of channels less one.
const (
	leftSide = 8 + iota
	sideRight
	midSide
)

var (
	errHeader   = errors.New("its header is invalid")
	errFormat   = errors.New("its channels or bits are not the file's")
	errSubframe = errors.New("a subframe is invalid")
	errChecksum = errors.New("its checksum is wrong")
)

type header struct {
	first        int64 // the number of its first sample
	size, layout int
}

func (info Info) readHeader(r *bitstream.Reader) (header, error) {
	const sync = 0x7ffc
	if r.Bits(15) != sync {
		return header{}, errHeader
	}
	countsSamples := r.Flag()
	sizeCode, rateCode := r.Bits(4), r.Bits(4)
	h := header{layout: r.Bits(4)}
	width := [8]int{info.bits, 8, 12, 0, 16, 20, 24, 32}[r.Bits(3)]
	r.At++

	// The number is coded as a character is in UTF-8.
	lead := uint8(r.Bits(8))
	ones := bits.LeadingZeros8(^lead)
	h.first = int64(lead & (0x7f >> ones))
	for range ones - 1 {
		h.first = h.first<<6 | int64(r.Bits(8)&0x3f)
	}
	if !countsSamples {
		h.first *= int64(info.blockSize)
	}
	switch sizeCode {
	case 0:
		return h, errHeader
	case 1:
		h.size = 192
	case 2, 3, 4, 5:
		h.size = 144 << sizeCode
	case 6, 7:
		h.size = r.Bits(8*(sizeCode-5)) + 1
	default:
		h.size = 1 << sizeCode
	}
	r.At += [16]int{12: 8, 13: 16, 14: 16}[rateCode] + 8
	channels := h.layout + 1
	if h.layout >= leftSide {
		channels = 2
	}
	switch {
	case r.Overrun() || h.layout > midSide || crc8.of(r.Data[:r.At/8]) != 0:
		return h, errHeader
	case channels != info.channels || width != info.bits:
		return h, errFormat
	}
	return h, nil
}

// readFrame reads what follows the header into d.channels.
func (d *Decoder) readFrame(r *bitstream.Reader, h header) error {
	for c := range d.info.channels {
		width := d.info.bits
		if c == 0 && h.layout == sideRight || c == 1 && (h.layout == leftSide || h.layout == midSide) {
			width++
		}
		d.channels[c] = slices.Grow(d.channels[c][:0], h.size)[:h.size]
		if !readSubframe(r, d.channels[c], width) {
			return errSubframe
		}
	}
	r.At = (r.At+7)&^7 + 16
	if r.Overrun() || crc16.of(r.Data[:r.At/8]) != 0 {
		return errChecksum
	}
	return nil
}

// fixedPredictors have the oldest sample's coefficient first.
var fixedPredictors = [][]int64{{}, {1}, {-1, 2}, {1, -3, 3}, {-1, 4, -6, 4}}

func readSubframe(r *bitstream.Reader, samples []int64, width int) (ok bool) {
	const constant, verbatim, firstFixed, firstLinear = 0, 1, 8, 32
	kind, wasted := r.Bits(7), 0
	if r.Flag() {
		wasted = int(min(readUnary(r), 64)) + 1
	}
	width -= wasted
	switch {
	case width < 1:
	case kind == constant:
		value := r.Signed(width)
		for i := range samples {
			samples[i] = value
		}
		ok = true
	case kind == verbatim:
		readPlain(r, samples, width)
		ok = true
	case kind >= firstFixed && kind < firstFixed+len(fixedPredictors) && kind-firstFixed <= len(samples):
		order := kind - firstFixed
		readPlain(r, samples[:order], width)
		ok = readResiduals(r, samples, order)
		predict(samples, fixedPredictors[order], 0)
	case kind >= firstLinear && kind < 2*firstLinear && kind-firstLinear < len(samples):
		var space [32]int64
		coefficients := space[:kind-firstLinear+1]
		readPlain(r, samples[:len(coefficients)], width)
		precision, shift := r.Bits(4)+1, r.Signed(5)
		readPlain(r, coefficients, precision)
		slices.Reverse(coefficients)
		ok = shift >= 0 && readResiduals(r, samples, len(coefficients))
		predict(samples, coefficients, uint(shift))
	}
	if wasted > 0 {
		for i := range samples {
			samples[i] <<= wasted
		}
	}
	return ok
}

func readPlain(r *bitstream.Reader, values []int64, width int) {
	for i := range values {
		values[i] = r.Signed(width)
	}
}

func readUnary(r *bitstream.Reader) uint64 {
	const step = 56
	start := r.At
	for r.Peek()>>(64-step) == 0 && !r.Overrun() {
		r.At += step
	}
	r.At += bits.LeadingZeros64(r.Peek()) + 1
	return uint64(r.At - 1 - start)
}

// readResiduals reads the Rice codes of the samples that follow the first few.
func readResiduals(r *bitstream.Reader, samples []int64, order int) bool {
	parameterBits := 4 + r.Bits(2)
	partitions := 1 << r.Bits(4)
	size := len(samples) / partitions
	if parameterBits > 5 || size*partitions != len(samples) || size < order {
		return false
	}
	for p := 0; p < partitions && !r.Overrun(); p++ {
		part := samples[max(order, p*size) : (p+1)*size]
		k := r.Bits(parameterBits)
		if k == 1<<parameterBits-1 {
			readPlain(r, part, r.Bits(5))
			continue
		}
		for i := range part {
			var folded uint64
			ahead := r.Peek()
			if zeros := bits.LeadingZeros64(ahead); zeros+1+k <= 57 {
				folded = uint64(zeros)<<k | ahead<<(zeros+1)>>(64-k)
				r.At += zeros + 1 + k
			} else {
				folded = readUnary(r) << k
				folded |= uint64(r.Bits(k))
			}
			part[i] = int64(folded>>1) ^ -int64(folded&1)
		}
	}
	return true
}

// predict adds to each residual its prediction from the samples before it.
func predict(samples, coefficients []int64, shift uint) {
	order := len(coefficients)
	for i := order; i < len(samples); i++ {
		var sum int64
		for j, past := range samples[i-order:][:order] {
			sum += past * coefficients[j]
		}
		samples[i] += sum >> shift
	}
}

// A crc is the table of a polynomial, aligned to the top of 16 bits. Data with its own checksum appended sums to 0.
type crc [256]uint16

var crc8, crc16 = newCRC(0x07 << 8), newCRC(0x8005)

func newCRC(polynomial uint16) *crc {
	var table crc
	for i := range table {
		sum := uint16(i) << 8
		for range 8 {
			sum = sum<<1 ^ sum>>15*polynomial
		}
		table[i] = sum
	}
	return &table
}

func (table *crc) of(data []byte) (sum uint16) {
	for _, b := range data {
		sum = sum<<8 ^ table[byte(sum>>8)^b]
	}
	return sum
}
