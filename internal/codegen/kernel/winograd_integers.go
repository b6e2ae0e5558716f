package kernel

import (
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
)

// For bytes, the points are 0, ±1, ±2 and infinity, and the weights' transform is scaled by plan.WinogradScale so
// that it has no fractions. Along one axis an input's point is then at most 10 times a byte, and a weight's 12 times,
// so both fit in I16. The products' sums may wrap, since only the scaled results need fit in I32.

// integerLine is line for integers, and a tile of 2 or 4.
func (w Winograd) integerLine(v []vm.Value, tile int) []vm.Value {
	switch w.Stage {
	case OfInputs:
		return bytesToPoints(v, tile)
	case OfWeights:
		return byteTapsToPoints(v, tile)
	}
	return pointsToScaledSums(v, tile)
}

func doubled(v vm.Value) vm.Value { return v.Add(v) }

func bytesToPoints(d []vm.Value, tile int) []vm.Value {
	if tile == 2 {
		return []vm.Value{d[0].Sub(d[2]), d[2].Add(d[1]), d[2].Sub(d[1]), d[3].Sub(d[1])}
	}
	evenAtOne, oddAtOne := d[4].Sub(d[2].ShiftLeft(2)), d[3].Sub(d[1].ShiftLeft(2))
	evenAtTwo, oddAtTwo := d[4].Sub(d[2]), doubled(d[3].Sub(d[1]))
	return []vm.Value{
		d[0].Sub(d[2]).ShiftLeft(2).Add(evenAtTwo),
		evenAtOne.Add(oddAtOne), evenAtOne.Sub(oddAtOne),
		evenAtTwo.Add(oddAtTwo), evenAtTwo.Sub(oddAtTwo),
		d[5].Sub(d[3]).Sub(doubled(oddAtTwo)),
	}
}

// byteTapsToPoints gives infinity only half its scale for a tile of 4, since all of it would not fit.
func byteTapsToPoints(g []vm.Value, tile int) []vm.Value {
	times := func(v vm.Value, factor float64) vm.Value { return v.Mul(v.Const(factor)) }
	evenAtOne := g[0].Add(g[2])
	if tile == 2 {
		return []vm.Value{doubled(g[0]), evenAtOne.Add(g[1]), evenAtOne.Sub(g[1]), doubled(g[2])}
	}
	evenAtTwo, oddAtTwo := g[0].Add(times(g[2], 4)), doubled(g[1])
	return []vm.Value{
		times(g[0], 6),
		times(evenAtOne.Add(g[1]), -4), times(evenAtOne.Sub(g[1]), -4),
		evenAtTwo.Add(oddAtTwo), evenAtTwo.Sub(oddAtTwo),
		times(g[2], 12),
	}
}

func pointsToScaledSums(m []vm.Value, tile int) []vm.Value {
	evenAtOne, oddAtOne := m[1].Add(m[2]), m[1].Sub(m[2])
	if tile == 2 {
		return []vm.Value{m[0].Add(evenAtOne), oddAtOne.Add(m[3])}
	}
	evenAtTwo, oddAtTwo := m[3].Add(m[4]), m[3].Sub(m[4])
	return []vm.Value{
		m[0].Add(evenAtOne).Add(evenAtTwo),
		oddAtOne.Add(doubled(oddAtTwo)),
		evenAtOne.Add(evenAtTwo.ShiftLeft(2)),
		oddAtOne.Add(oddAtTwo.ShiftLeft(3)).Add(doubled(m[5])),
	}
}

// unscaled divides sums by the scale. Its odd factors have inverses modulo 2^32, so only its twos cost any range.
func (w Winograd) unscaled(sums vm.Value) vm.Value {
	const inverseOf3 = 0xAAAAAAAB
	inverse, shift := uint32(1), 0
	for _, tile := range []int{w.Down.Tile, w.Along.Tile} {
		twos, threes := plan.WinogradScale(tile)
		shift += twos
		for range threes {
			inverse *= inverseOf3
		}
	}
	if inverse != 1 {
		sums = sums.Mul(sums.Bits(uint64(inverse)))
	}
	return sums.ShiftRight(shift)
}
