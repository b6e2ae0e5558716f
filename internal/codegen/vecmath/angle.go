package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// quarterTurns writes an angle that is not negative as turns * π/2 + rest, with the rest
// little more than π/4 in size. Only the two lowest bits of turns have a meaning.
func quarterTurns(x vm.Value) (turns, rest vm.Value) {
	f := formatOf(x)
	rounded := x.MulAdd(x.Const(2/math.Pi), x.Const(f.rounder()))
	n, rest := rounded.Sub(x.Const(f.rounder())), x
	for _, piece := range f.halfPi {
		rest = n.Apply(vm.NegMulAdd, x.Const(piece), rest)
	}
	turns, rest = rounded.Unsigned().Variable(x.Parts), rest.Variable(x.Parts)
	x.Const(f.hugeAngle).Less(x).Rarely(func(part int) {
		x, turns, rest := x.Part(part), turns.Part(part), rest.Part(part)
		hugeTurns, hugeRest := hugeQuarterTurns(x)
		huge := x.Const(f.hugeAngle).Less(x).And(x.Less(x.Const(math.Inf(1))))
		turns.Set(huge.Select(hugeTurns, turns))
		rest.Set(huge.Select(hugeRest, rest))
	})
	return turns, rest
}

// hugeQuarterTurns follows Payne and Hanek: it multiplies x's mantissa, as an integer,
// by just those bits of 2/π that give neither whole turns nor too little to matter.
func hugeQuarterTurns(x vm.Value) (turns, rest vm.Value) {
	f, bits, width := formatOf(x), x.Unsigned(), x.Type.Bits()
	mantissa := bits.And(bits.Bits(1<<f.mantissaBits - 1)).Or(bits.Bits(1 << f.mantissaBits))
	window := twoOverPiFor(x)

	// The product has two bits before the point.
	carried := highProduct(mantissa, window[2])
	low := mantissa.Mul(window[1]).Add(carried)
	high := mantissa.Mul(window[0]).Add(highProduct(mantissa, window[1]))
	high = low.Less(carried).Select(high.Add(bits.Const(1)), high)

	// Each piece is read as signed, so that none cancels the one before, and the first converts exactly.
	high = high.Add(low.ShiftRight(width - 1))
	fraction := extendSign(high.Signed(), width-2)
	middle := extendSign(fraction, width/2)
	first := toFloat(fraction.Sub(middle), x.Type)
	others := toFloat(low.Signed(), x.Type).MulAdd(x.Const(math.Ldexp(1, -width)), toFloat(middle, x.Type))
	unit, unitLow := x.Const(math.Ldexp(f.halfPi[0], 2-width)), x.Const(math.Ldexp(f.halfPi[1], 2-width))
	turns = high.Sub(fraction.Unsigned()).ShiftRight(width - 2)
	return turns, first.MulAdd(unit, others.MulAdd(unit, first.Mul(unitLow)))
}

// twoOverPiFor returns three lanes' worth of the bits of 2/π, from the one whose product with x's last place is 2.
func twoOverPiFor(x vm.Value) (window [3]vm.Value) {
	f, bits, width := formatOf(x), x.Unsigned(), x.Type.Bits()
	word := func(i int) vm.Value { // word 0 lies before the point
		if i == 0 {
			return bits.Const(0)
		}
		return bits.Bits(twoOverPi[(i-1)*width/64] >> (64 - width - (i-1)*width%64))
	}
	start := bits.ShiftRight(f.mantissaBits).Add(bits.Const(float64(width - 2 - f.bias - f.mantissaBits)))
	words := [...]vm.Value{word(0), word(1), word(2), word(3)}
	for skipped := 1; skipped*width <= width-2+f.bias-f.mantissaBits; skipped++ {
		before := start.Signed().Less(start.Signed().Const(float64(skipped * width)))
		for i := range words {
			words[i] = before.Select(words[i], word(skipped+i))
		}
	}
	left := start.And(bits.Const(float64(width - 1)))
	right := bits.Const(float64(width)).Sub(left)
	for i := range window {
		window[i] = shiftLeft(words[i], left).Or(words[i+1].ShiftRightBy(right))
	}
	return window
}

// highProduct returns the upper half of the full product of unsigned lanes.
func highProduct(a, b vm.Value) vm.Value {
	half := a.Type.Bits() / 2
	lower := func(x vm.Value) vm.Value { return x.And(x.Bits(1<<half - 1)) }
	times := vm.Value.Mul
	if a.Type == dtype.U64 {
		times = func(x, y vm.Value) vm.Value { return x.Apply(vm.MulHalves, y) }
	}
	a0, a1, b0, b1 := lower(a), a.ShiftRight(half), lower(b), b.ShiftRight(half)
	one := times(a1, b0).Add(times(a0, b0).ShiftRight(half))
	other := times(a0, b1).Add(lower(one))
	return times(a1, b1).Add(one.ShiftRight(half)).Add(other.ShiftRight(half))
}
