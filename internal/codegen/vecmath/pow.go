package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

func pow(x, y vm.Value) vm.Value {
	if !x.Type.Is(dtype.Float) {
		return integerPow(x, y)
	}
	zero, one, size := x.Const(0), x.Const(1), abs(x)
	high, low := longLog(size)
	high = withLogEdges(size, high)
	product := y.Mul(high)
	lost := y.MulAdd(low, y.Apply(vm.MulSub, high, product))
	power := longExp(product, abs(product).Less(x.Const(-formatOf(x).expLow)).Select(lost, zero))
	power = y.Equal(zero).Or(size.Equal(one)).Select(one, power)

	whole, half := y.Apply(vm.Trunc), y.Mul(x.Const(0.5))
	odd := whole.Equal(y).And(half.Apply(vm.Trunc).NotEqual(half))
	undefined := whole.NotEqual(y).And(x.Less(zero)).And(x.Const(math.Inf(-1)).Less(x))
	return undefined.Select(x.Const(math.NaN()), odd.Select(power.Or(signOf(x)), power))
}

// longLog returns the logarithm of a positive, finite x as the sum of two floats.
// A power magnifies its error by as much as the exponent's range.
func longLog(x vm.Value) (high, low vm.Value) {
	one, two := x.Const(1), x.Const(2)
	exponent, mantissa := splitAnyMantissa(x)

	// The mantissa's logarithm is 2 atanh(s), where s is above/below.
	above, below := mantissa.Sub(one), mantissa.Add(one)
	belowLow, reciprocal := mantissa.Sub(below.Sub(one)), one.Div(below)
	s := above.Mul(reciprocal)
	sLow := s.Apply(vm.NegMulAdd, belowLow, s.Apply(vm.NegMulAdd, below, above)).Mul(reciprocal)
	square := s.Mul(s)
	cube := square.Mul(s)
	cubeLow := s.Apply(vm.MulSub, s, square).MulAdd(s, square.Apply(vm.MulSub, s, cube))

	third, thirdLow := formatOf(x).third[0], formatOf(x).third[1]
	atanh := cube.MulAdd(x.Const(third), s)
	atanhLow := cube.MulAdd(x.Const(third), s.Sub(atanh)).Add(sLow.MulAdd(square, sLow))
	atanhLow = cubeLow.MulAdd(x.Const(third), atanhLow)
	atanhLow = formatOf(x).atanh.at(square).MulAdd(square, x.Const(thirdLow)).MulAdd(cube, atanhLow)

	ln2, ln2Low := splitLn2(x)
	ofMantissa := atanh.Add(atanh)
	sum := exponent.MulAdd(ln2, ofMantissa)
	sumLow := atanhLow.MulAdd(two, exponent.MulAdd(ln2Low, exponent.Apply(vm.MulSub, ln2, sum).Add(ofMantissa)))
	high = sum.Add(sumLow)
	return high, sum.Sub(high).Add(sumLow)
}

// longExp returns e^(x + low). It is close enough before its last rounding for a power such as 3² to be exact.
func longExp(x, low vm.Value) vm.Value {
	f := formatOf(x)
	x = atMost(atLeast(x, f.expLow), f.expHigh)
	rounded, n := nearestExponent(x, 2*f.bias)
	ln2, ln2Low := splitLn2(x)
	restHigh, restLow := n.Apply(vm.NegMulAdd, ln2, x), n.Apply(vm.NegMulAdd, ln2Low, low)
	rest := restHigh.Add(restLow)
	return scaled(f.expm1.at(rest).Mul(rest).MulAdd(rest, restLow).Add(restHigh).Add(x.Const(1)), rounded)
}

// integerPow squares and multiplies. The rewriter has put a check for negative exponents before it.
func integerPow(x, y vm.Value) vm.Value {
	parts := max(x.Parts, y.Parts)
	power, base, exponent := x.Const(1).Variable(parts), x.Variable(parts), y.Unsigned().Variable(y.Parts)
	zero := exponent.Const(0)
	exponent.NotEqual(zero).While(func(vm.Value) vm.Value {
		power.Set(exponent.And(zero.Const(1)).Equal(zero).Select(power, power.Mul(base)))
		base.Set(base.Mul(base))
		exponent.Set(exponent.ShiftRight(1))
		return exponent.NotEqual(zero)
	})
	return power
}
