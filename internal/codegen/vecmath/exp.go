package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// nearestExponent returns the whole n nearest to x / log 2. The low bits of rounded hold n + offset.
func nearestExponent(x vm.Value, offset int) (rounded, n vm.Value) {
	rounder := x.Const(formatOf(x).rounder() + float64(offset))
	rounded = x.MulAdd(x.Const(math.Log2E), rounder)
	return rounded, rounded.Sub(rounder)
}

// splitExponent writes x as n log 2 + rest, with n as nearestExponent rounds it.
func splitExponent(x vm.Value, offset int) (rounded, rest vm.Value) {
	rounded, n := nearestExponent(x, offset)
	high, low := splitLn2(x)
	return rounded, n.Apply(vm.NegMulAdd, low, n.Apply(vm.NegMulAdd, high, x))
}

// powerOfTwo returns the float whose exponent field is the low bits of biased.
func powerOfTwo(biased vm.Value, like vm.Value) vm.Value {
	return biased.Unsigned().ShiftLeft(formatOf(like).mantissaBits).As(like.Type)
}

func exp(x vm.Value) vm.Value {
	f := formatOf(x)
	rounded, rest := splitExponent(atMost(atLeast(x, f.expLow), f.expHigh), 2*f.bias)
	return scaled(expOfSmall(rest), rounded)
}

// scaled returns x * 2^n, where the low bits of rounded hold n and twice the bias.
// Scaling by two halves of the exponent reaches subnormal results and infinity.
func scaled(x, rounded vm.Value) vm.Value {
	half := rounded.Unsigned().ShiftRight(1)
	other := rounded.Unsigned().Sub(half)
	return x.Mul(powerOfTwo(half, x)).Mul(powerOfTwo(other, x))
}

func expOfSmall(x vm.Value) vm.Value {
	return formatOf(x).expm1.at(x).MulAdd(x, x.Const(1)).MulAdd(x, x.Const(1))
}

// Exp2 returns 2^x for F32 from -127, where it gives 0, to 128, where it gives infinity.
func Exp2(x vm.Value) vm.Value {
	rounder := x.Const(single.rounder() + float64(single.bias))
	rounded := x.Add(rounder)
	rest := x.Sub(rounded.Sub(rounder))
	return exp2F32.at(rest).MulAdd(rest, x.Const(1)).Mul(powerOfTwo(rounded, x))
}

// Exp2NonPositive is Exp2 for any x up to 0.
func Exp2NonPositive(x vm.Value) vm.Value { return Exp2(atLeast(x, -127)) }

// expNonPositive is for the weights of a softmax. Its error grows with -x, as the weight's share shrinks.
func expNonPositive(x vm.Value) vm.Value {
	if x.Type != dtype.F32 {
		return exp(x)
	}
	x = atLeast(x, -127*math.Ln2)
	rounder := x.Const(single.rounder() + float64(single.bias))
	rounded := x.MulAdd(x.Const(math.Log2E), rounder)
	rest := x.MulAdd(x.Const(math.Log2E), rounder.Sub(rounded))
	return exp2F32.at(rest).MulAdd(rest, x.Const(1)).Mul(powerOfTwo(rounded, x))
}

// expm1Moderate needs e^x to be a normal number. It gives +0 for -0.
func expm1Moderate(x vm.Value) vm.Value {
	small, scale := expm1Parts(x, 0)
	return small.MulAdd(scale, scale.Sub(x.Const(1)))
}

// expm1Parts writes e^x * 2^shift as (1 + small) * scale.
func expm1Parts(x vm.Value, shift int) (small, scale vm.Value) {
	f := formatOf(x)
	rounded, rest := splitExponent(x, f.bias+shift)
	return f.expm1.at(rest).Mul(rest).MulAdd(rest, rest), powerOfTwo(rounded, x)
}

func expm1(x vm.Value) vm.Value {
	// Half the result keeps the scale finite; halving would lose the last bit of a tiny x.
	small, scale := expm1Parts(atMost(atLeast(x, -40), formatOf(x).expHigh), -1)
	half := small.MulAdd(scale, scale.Sub(x.Const(0.5)))
	return abs(x).Less(x.Const(0x1p-60)).Select(x, half.Add(half))
}

func tanh(x vm.Value) vm.Value {
	size := atMost(abs(x), formatOf(x).tanhOne)
	grown := expm1Moderate(size.Add(size))
	return grown.Div(grown.Add(x.Const(2))).Or(signOf(x))
}

// sigmoid is 1 / (1 + e^-x) with all its terms scaled down, so that e^-x stays finite until the result is 0.
func sigmoid(x vm.Value) vm.Value {
	const isOneFrom = 40
	f := formatOf(x)
	shift := 17 + f.mantissaBits
	rounded, rest := splitExponent(atMost(atLeast(x.Xor(x.SignBit()), -isOneFrom), -f.expLow), f.bias-shift)
	one := x.Const(math.Ldexp(1, -shift))
	return one.Div(expOfSmall(rest).MulAdd(powerOfTwo(rounded, x), one))
}
