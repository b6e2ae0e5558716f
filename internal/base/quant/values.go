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
		values[i] = T(float32(step*float32(b.integer(within)-l.Zero)) - offset)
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
	case !l.HasScales():
		b.Scale, b.MinScale, b.Scales[0], b.Mins[0] = l.bitsOf(steps[0]), l.bitsOf(offsets[0]), 1, 1
	case l.HasMins:
		b.Scale, b.MinScale = l.shareScale(b.Scales[:], steps[:subs], 63), l.shareScale(b.Mins[:], offsets[:subs], 63)
	default:
		b.Scale = l.shareScale(b.Scales[:], steps[:subs], 127)
	}
	if sum := float64(l.scaleOf(b.Scale) + l.scaleOf(b.MinScale)); math.IsInf(sum, 0) || math.IsNaN(sum) {
		b.Scale = l.bitsOf(float32(math.NaN()))
	}
	for sub := range subs {
		step, offset := b.steps(l, sub)
		for i := sub * l.SubLength; i < (sub+1)*l.SubLength; i++ {
			q := nearest(values[i]+offset, step, -l.Zero, 1<<l.Bits-1-l.Zero) + l.Zero
			b.Quads[i/4] |= uint32(q) << (i % 4 * 8)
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
		return highest / float32(-l.Zero), 0 // the integers reach one further below zero than above it
	}
	return lowest / float32(-l.Zero), 0
}

// shareScale turns values into integers up to most, and returns the bits of what one of them is worth.
func (l *Layout) shareScale(integers []int8, values []float32, most int) uint32 {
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
