package kernel

import (
	"encoding/binary"
	"math/bits"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// BlockPanel is how quantised weights are packed: a few columns side by side, one to a lane, so
// that no kernel looks across lanes. It takes hardly more room than their blocks. For each block it has
//
//	the scales, then any min scales; then for each group of 32 values:
//	any I8 scales of its sub-blocks, any I8 mins, and one word of each column for each bit of an integer.
//
// With 8 bits those words are the quads. With 4 or 5, word i has the low four bits of quads i and i+4; with fewer,
// the low two bits of every second quad from i. In each byte of a further word, bit i is one higher bit of quad i.
// For 6 bits see packSixBits. Where a group has two scales and two mins, each min is the high half of its scale's byte.
type BlockPanel struct {
	*quant.Layout
	Format  quant.Format
	Columns int
}

const quadsPerGroup = quant.GroupLength / 4

// NewBlockPanel returns the widest panel whose unpacked group fills half of a machine's registers.
func NewBlockPanel(m *vm.Machine, f quant.Format) BlockPanel {
	return BlockPanel{f.Layout(), f, m.Registers / 2 / quadsPerGroup * m.VectorBytes / 4}
}

func (p BlockPanel) headerBytes() int {
	if p.HasMins {
		return 2 * p.ScaleType.Size() * p.Columns
	}
	return p.ScaleType.Size() * p.Columns
}

func (p BlockPanel) scaleBytes() int {
	switch {
	case !p.HasScales():
		return 0
	case p.HasMins || p.SubLength < quant.GroupLength:
		return 2 * p.Columns // two sub-blocks, or a scale and a min
	}
	return p.Columns
}

// pairsScales reports whether a scale and a min share a byte.
func (p BlockPanel) pairsScales() bool { return p.HasMins && p.SubLength < quant.GroupLength }

// lowBits returns how many bits of an integer lie together, which is also the number of words that hold those.
func (p BlockPanel) lowBits() int { return 1 << (bits.Len(uint(p.Bits)) - 1) }

func (p BlockPanel) groupBytes() int { return p.scaleBytes() + 4*p.Bits*p.Columns }

// BlockBytes returns the size of one block of all the columns.
func (p BlockPanel) BlockBytes() int {
	return p.headerBytes() + p.Length/quant.GroupLength*p.groupBytes()
}

// Pack writes one column of the panel's block at to.
func (p BlockPanel) Pack(to []byte, column int, b *quant.Block) {
	low := p.lowBits()
	lowMask := uint32(1<<low-1) * quant.EveryByte
	p.PutScale(to[p.ScaleType.Size()*column:], b.Scale)
	if p.HasMins {
		p.PutScale(to[p.ScaleType.Size()*(p.Columns+column):], b.MinScale)
	}
	for group := range p.Length / quant.GroupLength {
		at := p.headerBytes() + group*p.groupBytes()
		if p.HasScales() {
			p.packScales(to[at+column:], group, b)
		}
		words, quads := to[at+p.scaleBytes()+4*column:], b.Quads[group*quadsPerGroup:][:quadsPerGroup]
		for i := range p.Bits {
			var word uint32
			if p.Bits == 6 {
				word = packSixBits(quads[i/3*4:][:4], i%3)
			} else if i < low {
				for j := 0; j < quadsPerGroup; j += low {
					word |= quads[i+j] & lowMask << j
				}
			} else {
				for j, quad := range quads {
					word |= quad >> i & quant.EveryByte << j
				}
			}
			binary.LittleEndian.PutUint32(words[4*i*p.Columns:], word)
		}
	}
}

const sixBits = 63 * quant.EveryByte

// packSixBits returns one of the three words that hold four quads of 6-bit integers. Each has a quad in the low bits
// of its bytes. The top bits are chosen so that the fourth quad is the low bits of w[0]>>6 ^ w[1]>>4 ^ w[2]>>2.
func packSixBits(quads []uint32, number int) uint32 {
	missing := quads[3] ^ quads[0]>>6 ^ quads[1]>>4 ^ quads[2]>>2
	return quads[number] | missing<<(6-2*number)&^sixBits
}

func (p BlockPanel) packScales(to []byte, group int, b *quant.Block) {
	switch {
	case p.pairsScales():
		to[0] = byte(b.Scales[2*group] | b.Mins[2*group]<<4)
		to[p.Columns] = byte(b.Scales[2*group+1] | b.Mins[2*group+1]<<4)
	case p.HasMins:
		to[0], to[p.Columns] = byte(b.Scales[group]), byte(b.Mins[group])
	case p.SubLength < quant.GroupLength:
		to[0], to[p.Columns] = byte(b.Scales[2*group]), byte(b.Scales[2*group+1])
	default:
		to[0] = byte(b.Scales[group])
	}
}

// panelReader writes the code that goes through a panel.
type panelReader struct {
	BlockPanel
	b               *vm.Builder
	at              vm.Scalar
	scale, minScale vm.Value
}

// panelAhead is how far ahead a panel is prefetched. The processor's own prefetching stops at each page.
const panelAhead = 1024

// groups writes the loop over the groups of one block.
func (r *panelReader) groups(body func()) {
	r.b.Prefetch(vm.At(r.at, panelAhead), r.headerBytes())
	r.scale = r.b.Load(r.ScaleType, vm.At(r.at, 0), r.Columns)
	if r.HasMins {
		r.minScale = r.b.Load(r.ScaleType, vm.At(r.at, r.headerBytes()/2), r.Columns)
	}
	r.b.Advance(r.at, r.headerBytes())
	r.b.Times(r.Length/quant.GroupLength, func() {
		r.b.Prefetch(vm.At(r.at, panelAhead), r.groupBytes())
		body()
		r.b.Advance(r.at, r.groupBytes())
	})
}

func (r *panelReader) smallScale(number int) vm.Value {
	return r.b.Load(dtype.I8, vm.At(r.at, number*r.Columns), r.Columns).Convert(dtype.F32)
}

// pairedScale returns the scale or the min of a quad's sub-block, from its half of their byte.
func (r *panelReader) pairedScale(quad, shift int) vm.Value {
	both := r.b.Load(dtype.U8, vm.At(r.at, 4*quad/r.SubLength*r.Columns), r.Columns)
	if shift != 0 {
		return both.ShiftRight(shift).Convert(dtype.F32)
	}
	return both.And(both.Bits(15)).Convert(dtype.F32)
}

// step returns what one unit is worth in a quad of the present group.
func (r *panelReader) step(quad int) vm.Value {
	if !r.HasScales() {
		return r.scale
	}
	if r.pairsScales() {
		return r.scale.Mul(r.pairedScale(quad, 0))
	}
	return r.scale.Mul(r.smallScale(4 * quad / r.SubLength))
}

// offset returns what a format with mins takes off the values in a quad of the present group.
func (r *panelReader) offset(quad int) vm.Value {
	if !r.HasScales() {
		return r.minScale
	}
	if r.pairsScales() {
		return r.minScale.Mul(r.pairedScale(quad, 4))
	}
	return r.minScale.Mul(r.smallScale(1))
}

func (r *panelReader) word(number int) vm.Value {
	return r.b.Load(dtype.U32, vm.At(r.at, r.scaleBytes()+4*number*r.Columns), r.Columns)
}

// quad returns four unsigned weights of the present group for each column.
func (r *panelReader) quad(number int) vm.Value {
	if r.Levels != nil {
		return r.lookUp(r.integers(number), func(weight byte) byte { return weight })
	}
	return r.integers(number)
}

// lookUp returns a function of the weights that integers stand for, in a format with levels.
func (r *panelReader) lookUp(integers vm.Value, of func(weight byte) byte) vm.Value {
	var table [vm.PieceBytes]byte
	for q, level := range r.Levels {
		table[q] = of(byte(int(level) + r.Zero))
	}
	return integers.LookUp(table)
}

// integers returns a quad as it is stored.
func (r *panelReader) integers(number int) vm.Value {
	if r.Bits == 8 {
		return r.word(number)
	}
	if r.Bits == 6 {
		return r.sixBitIntegers(number)
	}
	low := r.lowBits()
	quad := moveBits(r.word(number%low), number/low*low, 0, low)
	for bit := low; bit < r.Bits; bit++ {
		quad = quad.Or(moveBits(r.word(bit), number, bit, 1))
	}
	return quad
}

// sixBitIntegers undoes packSixBits.
func (r *panelReader) sixBitIntegers(number int) vm.Value {
	first := number / 4 * 3
	if number%4 < 3 {
		return moveBits(r.word(first+number%4), 0, 0, 6)
	}
	mixed := r.word(first).ShiftRight(6).Xor(r.word(first + 1).ShiftRight(4)).Xor(r.word(first + 2).ShiftRight(2))
	return moveBits(mixed, 0, 0, 6)
}

// moveBits takes so many bits of each byte from one place to another, and clears the rest.
func moveBits(word vm.Value, from, to, count int) vm.Value {
	if from > to {
		word = word.ShiftRight(from - to)
	} else if from < to {
		word = word.ShiftLeft(to - from)
	}
	return word.And(word.Bits((1<<count - 1) << to * quant.EveryByte))
}
