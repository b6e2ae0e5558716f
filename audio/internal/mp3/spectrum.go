package mp3

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/audio/internal/bitstream"
)

// A codebook is looked up by a code's first bits. The entry of a longer code leads to a table for the rest.
type codebook []entry

type entry struct {
	value, length uint8
	rest          uint16
}

const firstBits, restBits = 9, 10

// newCodebook gives each code its row and column as a value, in four bits each.
func newCodebook(codes []uint32, columns int) codebook {
	book := make(codebook, 1<<firstBits)
	for i, marked := range codes {
		length := bits.Len32(marked) - 1
		code, start, free := int(marked)&^(1<<length), 0, firstBits-length
		if free < 0 {
			first := code >> -free
			if book[first].rest == 0 {
				book[first].rest = uint16(len(book))
				book = append(book, make(codebook, 1<<restBits)...)
			}
			code, start, free = code&(1<<-free-1), int(book[first].rest), free+restBits
		}
		for j := range 1 << free {
			book[start+code<<free+j] = entry{value: uint8(i/columns<<4 | i%columns), length: uint8(length)}
		}
	}
	return book
}

func (book codebook) read(r *bitstream.Reader) int {
	ahead := r.Peek()
	e := book[ahead>>(64-firstBits)]
	if e.rest != 0 {
		e = book[int(e.rest)+int(ahead<<firstBits>>(64-restBits))]
	}
	r.At += int(e.length)
	return int(e.value)
}

// escapeBits follow a value of 15. The tables from 16 and from 24 differ only in these.
var escapeBits = [32]int{16: 1, 2, 3, 4, 6, 8, 10, 13, 4, 5, 6, 7, 8, 9, 11, 13}

type codebooks struct {
	pairs  [32]codebook // nil for a region of zeros
	quads  codebook
	powers [15 + 1<<13]float32 // of 4/3
}

var loadCodebooks = sync.OnceValue(func() *codebooks {
	c := &codebooks{quads: newCodebook(quadCodes, len(quadCodes))}
	for table := range c.pairs {
		if codes := pairCodes[table]; codes != nil {
			c.pairs[table] = newCodebook(codes, int(math.Sqrt(float64(len(codes)))))
		} else if escapeBits[table] > 0 {
			c.pairs[table] = c.pairs[table-1]
		}
	}
	for i := range c.powers {
		c.powers[i] = float32(float64(i) * math.Cbrt(float64(i)))
	}
	return c
})

// value reads the escape and the sign that follow a code.
func (c *codebooks) value(r *bitstream.Reader, size, escape int) float32 {
	if size == 0 {
		return 0
	}
	if size == 15 {
		size += r.Bits(escape)
	}
	return c.powers[size] * float32(1-2*r.Bits(1))
}

// readSpectrum reads pairs of values, and then fours up to the bit end.
func (g *granule) readSpectrum(r *bitstream.Reader, end int) {
	c, i := loadCodebooks(), 0
	for region, table := range g.tables {
		book := c.pairs[table]
		for ; i < min(g.regionEnds[region], 2*g.pairs); i += 2 {
			if book != nil && r.At < end {
				pair := book.read(r)
				g.spectrum[i] = c.value(r, pair>>4, escapeBits[table])
				g.spectrum[i+1] = c.value(r, pair&15, escapeBits[table])
			}
		}
	}
	for ; i < lines && r.At < end; i += 4 {
		var quad int
		if g.plainQuads {
			quad = 15 - r.Bits(4)
		} else {
			quad = c.quads.read(r)
		}
		var values [4]float32
		for j := range values {
			values[j] = c.value(r, quad>>(3-j)&1, 0)
		}
		if r.At <= end { // or else those bits were padding
			copy(g.spectrum[i:], values[:])
		}
	}
	r.At = end
}

var (
	emphasis      = [39]int{11: 1, 1, 1, 1, 2, 2, 3, 3, 3, 2}
	quarterPowers = [4]float64{1, math.Pow(2, 0.25), math.Sqrt2, math.Pow(2, 0.75)}
)

func (g *granule) scale() {
	const unitGain = 210
	for i, b := range g.bands {
		factor := g.factors[i]
		if g.preemphasis && b.window == noWindow {
			factor += emphasis[i]
		}
		if g.coarse {
			factor *= 2
		}
		quarters := g.gain - unitGain - 8*g.windowGain[b.window] - 2*factor
		gain := float32(math.Ldexp(quarterPowers[quarters&3], quarters>>2))
		for j := b.start; j < b.end; j++ {
			g.spectrum[j] *= gain
		}
	}
}

// separate turns joint stereo into left and right. With intensity stereo, the bands past the last one
// that the right channel uses are shared, and its scale factors are their positions.
func separate(h Header, left, right *granule) {
	lastUsed := [4]int{-1, -1, -1, -1} // for each window, and for any
	for i, b := range right.bands {
		if !h.usesIntensity() || slices.ContainsFunc(right.spectrum[b.start:b.end], isNonzero) {
			lastUsed[b.window], lastUsed[noWindow] = i, i
		}
	}
	for i, b := range right.bands {
		l, r := left.spectrum[b.start:b.end], right.spectrum[b.start:b.end]
		toLeft, toRight, isShared := float32(0), float32(0), false
		if i > lastUsed[b.window] {
			toLeft, toRight, isShared = right.position(h, i)
		}
		switch {
		case isShared:
			for j, x := range l {
				l[j], r[j] = x*toLeft, x*toRight
			}
		case h.usesMidSide():
			for j, mid := range l {
				l[j], r[j] = (mid+r[j])*(math.Sqrt2/2), (mid-r[j])*(math.Sqrt2/2)
			}
		}
	}
}

func isNonzero(x float32) bool { return x != 0 }

func (g *granule) position(h Header, band int) (left, right float32, valid bool) {
	windows := 3
	if g.kind == long {
		windows = 1
	}
	if band >= len(g.bands)-windows { // the highest band has no factor of its own
		band -= windows
	}
	position := g.factors[band]
	if h.isMPEG1() {
		sin, cos := math.Sincos(float64(position) * math.Pi / 12)
		return float32(sin / (sin + cos)), float32(cos / (sin + cos)), position < 7
	}
	quieter := float32(math.Exp2(-float64((position+1)/2*(g.compress&1+1)) / 4))
	if position%2 == 1 {
		return quieter, 1, !g.isLargest[band]
	}
	return 1, quieter, !g.isLargest[band]
}
