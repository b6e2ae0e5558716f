package ops

import (
	"math"
	"math/bits"

	"github.com/tenon-ml/tenon"
)

// packing makes each group of digits one number, and lays those end to end in words, the lowest bits first.
type packing struct {
	axis         int
	radix, group int
	places       []uint64 // what each digit of a group is worth
	width        int      // of a group, in bits
}

func readPacking(a *attributes) packing {
	const mostBits = 8
	p := packing{axis: a.int("axis", -1), group: 1}
	if a.has("bits") == (a.has("radix") || a.has("group_size")) {
		fail("it needs either bits, or radix and group_size")
	}
	if a.has("bits") {
		p.radix = 1 << min(a.count("bits", 0), mostBits+1)
	} else {
		p.radix, p.group = a.count("radix", 0), a.count("group_size", 0)
	}
	if p.radix < 2 || p.radix > 1<<mostBits {
		fail("a code must have from 1 to %d bits, or a radix from 2 to %d", mostBits, 1<<mostBits)
	}
	place := uint64(1)
	for range p.group {
		if place > math.MaxInt64/uint64(p.radix) {
			fail("%d digits of radix %d do not fit in 63 bits", p.group, p.radix)
		}
		p.places = append(p.places, place)
		place *= uint64(p.radix)
	}
	p.width = bits.Len64(place - 1)
	return p
}

// counts returns how many groups and words so many digits take.
func (p packing) counts(digits tenon.Size, wordBits int) (groups, words tenon.Size) {
	groups = ceilQuotient(digits, tenon.FixedSize(p.group))
	return groups, ceilQuotient(groups.Mul(tenon.FixedSize(p.width)), tenon.FixedSize(wordBits))
}

func bitsInWord(dt tenon.DType) int {
	if dt != tenon.U8 && dt != tenon.U32 {
		fail("words are u8 or u32, not %v", dt)
	}
	return 8 * tenon.NewShape(dt).Bytes()
}

func pack(a *attributes) function {
	p, dt := readPacking(a), a.dtype("output_type", tenon.U8)
	wordBits := bitsInWord(dt)
	return func(c *call) tensor {
		x, group := moved(c.in(0), p.axis, -1).Cast(tenon.U64), tenon.FixedSize(p.group)
		groups, words := p.counts(x.SymbolicSize(-1), wordBits)
		if p.group > 1 {
			x = fitted(x, -1, groups.Mul(group)).SplitAxis(-1, tenon.Unnamed.Sized(groups), tenon.Unnamed.Sized(group))
			x = x.Mul(tenon.FromSlice(p.places)).Sum(-1)
		}
		return moved(recut(x, p.width, wordBits, words).Cast(dt), -1, p.axis)
	}
}

func unpack(a *attributes) function {
	p := readPacking(a)
	return func(c *call) tensor {
		x, count := moved(c.in(0), p.axis, -1), c.size(1)
		wordBits := bitsInWord(x.DType())
		groups, words := p.counts(count, wordBits)
		if count.Less(sizeZero) || !words.Equal(x.SymbolicSize(-1)) {
			fail("%w: %d words do not hold %d codes", tenon.ErrShape, x.Size(-1), count.Int())
		}
		x = recut(x.Cast(tenon.U64), wordBits, p.width, groups)
		if p.group > 1 {
			x = x.Unsqueeze(-1).Div(tenon.FromSlice(p.places)).RemScalar(float64(p.radix))
			x = x.Merge(tenon.Unnamed, -2, -1).SliceSized(-1, sizeZero, count, 1)
		}
		return moved(x.Cast(tenon.U8), -1, p.axis)
	}
}

// recut reads a last axis of U64 fields as one string of bits, and cuts that into count fields of another width.
func recut(x tensor, from, to int, count tenon.Size) tensor {
	spanned := ceilDiv(to, from) + 1 // the most fields that a new one overlaps
	x = padded(x, -1, sizeZero, tenon.FixedSize(spanned), x.Const(0))
	starts := indicesTo(count).MulScalar(float64(to))
	first, skipped := starts.DivScalar(float64(from)), starts.RemScalar(float64(from)).Cast(tenon.U64)
	y := x.Take(-1, first).ShiftRightLogical(skipped)
	for i := 1; i < spanned; i++ {
		y = y.Or(x.Take(-1, first.AddScalar(float64(i))).ShiftLeft(x.Const(float64(i * from)).Sub(skipped)))
	}
	return y.And(tenon.Scalar(uint64(1)<<to - 1))
}
