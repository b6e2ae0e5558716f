package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

func log(x vm.Value) vm.Value {
	exponent, mantissa := splitAnyMantissa(x)
	return withLogEdges(x, logOfParts(exponent, mantissa.Sub(x.Const(1))))
}

// normalised scales the subnormal values of a positive x by 2^mantissaBits, and says which they were.
func normalised(x vm.Value) (normal, subnormal vm.Value) {
	f := formatOf(x)
	subnormal = x.Less(x.Const(math.Ldexp(1, 1-f.bias)))
	return subnormal.Select(x.Mul(x.Const(math.Ldexp(1, f.mantissaBits))), x), subnormal
}

// splitAnyMantissa is splitMantissa for an x that may be subnormal.
func splitAnyMantissa(x vm.Value) (exponent, mantissa vm.Value) {
	normal, subnormal := normalised(x)
	exponent, mantissa = splitMantissa(normal)
	return exponent.Sub(subnormal.Select(x.Const(float64(formatOf(x).mantissaBits)), x.Const(0))), mantissa
}

// splitMantissa writes a positive normal x as 2^exponent * mantissa, with the mantissa between √½ and √2.
func splitMantissa(x vm.Value) (exponent, mantissa vm.Value) {
	f, bits := formatOf(x), x.Unsigned()
	lowest, one := x.Const(math.Sqrt2/2).Unsigned(), x.Const(1).Unsigned()
	shifted := bits.Sub(lowest).Add(one)
	mantissa = shifted.And(bits.Bits(1<<f.mantissaBits - 1)).Add(lowest).As(x.Type)
	biased := shifted.ShiftRight(f.mantissaBits)
	if x.Type == dtype.F32 {
		return biased.Signed().Convert(x.Type).Sub(x.Const(float64(f.bias))), mantissa
	}
	return biased.As(x.Type).Or(x.Const(f.rounder())).Sub(x.Const(f.rounder() + float64(f.bias))), mantissa
}

// logOfParts returns log(2^exponent * (1 + x)), by log(1 + x) = 2 atanh(s) and 2s = x - sx.
func logOfParts(exponent, x vm.Value) vm.Value {
	s := x.Div(x.Add(x.Const(2)))
	square := s.Mul(s)
	logOfMantissa := s.Apply(vm.NegMulAdd, formatOf(x).log.at(square).Apply(vm.NegMulAdd, square, x), x)
	high, low := splitLn2(x)
	return exponent.MulAdd(high, exponent.MulAdd(low, logOfMantissa))
}

// withLogEdges corrects result, the logarithm of x, where x is not positive and finite.
func withLogEdges(x, result vm.Value) vm.Value {
	result = x.Less(x.Const(math.Inf(1))).Select(result, x)
	result = x.Less(x.Const(0)).Select(x.Const(math.NaN()), result)
	return x.Equal(x.Const(0)).Select(x.Const(math.Inf(-1)), result)
}

func log1p(x vm.Value) vm.Value {
	one := x.Const(1)
	sum := x.Add(one)
	exponent, mantissa := splitMantissa(sum)
	lost := x.Sub(sum.Sub(one)).Div(sum) // what rounding the sum took from the logarithm
	result := withLogEdges(sum, logOfParts(exponent, mantissa.Sub(one)).Add(lost))
	return sum.Equal(one).Select(x, result)
}
