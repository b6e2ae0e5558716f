package quant

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

func (l *Layout) scaleOf(bits uint32) float32 {
	if l.ScaleType == dtype.F32 {
		return math.Float32frombits(bits)
	}
	return float32(l.ScaleType.Minifloat().Decode(uint16(bits)))
}

func (l *Layout) bitsOf(scale float32) uint32 {
	if l.ScaleType == dtype.F32 {
		return math.Float32bits(scale)
	}
	return uint32(l.ScaleType.Minifloat().Encode(float64(scale)))
}

// steps returns what one unit of a sub-block's integers is worth, and what is taken off.
func (b *Block) steps(l *Layout, sub int) (step, offset float32) {
	if l.HasMins {
		offset = l.scaleOf(b.MinScale) * float32(b.Mins[sub])
	}
	return l.scaleOf(b.Scale) * float32(b.Scales[sub]), offset
}

// Decode gives the values of a row of blocks from number first on.
func Decode[T float32 | float64](values []T, f Format, row []byte, first int) {
	var b Block
	var step, offset float32
	l := f.Layout()
	for i := range values {
		within := (first + i) % l.Length
		if i == 0 || within == 0 {
			f.Read(&b, row[(first+i)/l.Length*l.Bytes:])
		}
		if i == 0 || within%l.SubLength == 0 {
			step, offset = b.steps(l, within/l.SubLength)
		}
		values[i] = T(float32(step*float32(l.Level(b.integer(within)))) - offset)
	}
}

// Encode writes the block nearest to values, which are as many as it holds. If one
// is not finite, or is too large for the block's scale, all of them become NaN.
func (f Format) Encode(data []byte, values []float32) {
	var b Block
	var steps, offsets [16]float32
	l := f.Layout()
	subs := l.Length / l.SubLength
	for sub := range subs {
		steps[sub], offsets[sub] = l.bestStep(values[sub*l.SubLength:][:l.SubLength])
	}
	switch {
	case f == MXFP4:
		b.Scale, b.Scales[0] = scaleOfExponent(bestExponent(values)), 1
	case !l.HasScales():
		b.Scale, b.MinScale, b.Scales[0], b.Mins[0] = l.bitsOf(steps[0]), l.bitsOf(offsets[0]), 1, 1
	case l.HasMins:
		b.Scale, b.MinScale = l.shareScale(b.Scales[:], steps[:subs]), l.shareScale(b.Mins[:], offsets[:subs])
	default:
		b.Scale = l.shareScale(b.Scales[:], steps[:subs])
	}
	if sum := float64(l.scaleOf(b.Scale) + l.scaleOf(b.MinScale)); math.IsInf(sum, 0) || math.IsNaN(sum) {
		b.Scale = l.bitsOf(float32(math.NaN()))
	}
	for sub := range subs {
		step, offset := b.steps(l, sub)
		for i := sub * l.SubLength; i < (sub+1)*l.SubLength; i++ {
			b.Quads[i/4] |= uint32(l.nearestInteger(values[i]+offset, step)) << (i % 4 * 8)
		}
	}
	f.Write(data, &b)
}

// bestStep spreads a sub-block's integers over its values.
func (l *Layout) bestStep(values []float32) (step, offset float32) {
	lowest, highest := min(slices.Min(values), 0), max(slices.Max(values), 0)
	switch {
	case l.HasMins:
		return (highest - lowest) / float32(int(1)<<l.Bits-1), -lowest
	case l.Bits == 8:
		return max(highest, -lowest) / 127, 0
	case highest > -lowest:
		return highest / float32(l.LowestLevel()), 0 // the levels reach further below zero than above it
	}
	return lowest / float32(l.LowestLevel()), 0
}

// LargestFP4Exponent is that of 6, the largest of MXFP4's values.
const LargestFP4Exponent = 2

// bestExponent gives the largest value the largest exponent of FP4, as the Microscaling specification does.
func bestExponent(values []float32) byte {
	const fractionBits = 23
	var largest byte
	for _, v := range values {
		largest = max(largest, byte(math.Float32bits(v)>>fractionBits))
	}
	if largest == NaNExponent {
		return NaNExponent
	}
	return max(largest, LargestFP4Exponent) - LargestFP4Exponent
}

// nearestInteger returns what a block stores for v.
func (l *Layout) nearestInteger(v, step float32) int {
	if l.Levels == nil {
		return nearest(v, step, -l.Zero, 1<<l.Bits-1-l.Zero) + l.Zero
	}
	// As integers, magnitudes compare without a branch. The low bits say which level each came from.
	least := uint64(math.MaxUint64)
	for q, level := range l.Levels {
		magnitude := math.Float32bits(float32(step*float32(level))-v) << 1
		least = min(least, uint64(magnitude)<<4|uint64(q))
	}
	return int(least & 15)
}

// shareScale turns values into integers, and returns the bits of what one of them is worth.
func (l *Layout) shareScale(integers []int8, values []float32) uint32 {
	most := l.MostScale
	scale := l.bitsOf(max(slices.Max(values), -slices.Min(values)) / float32(most))
	for i, v := range values {
		integers[i] = int8(nearest(v, l.scaleOf(scale), -most, most))
	}
	return scale
}

func nearest(v, step float32, lowest, highest int) int {
	q := math.RoundToEven(float64(v / step))
	if step == 0 || math.IsNaN(q) {
		return 0
	}
	return int(min(max(q, float64(lowest)), float64(highest)))
}
