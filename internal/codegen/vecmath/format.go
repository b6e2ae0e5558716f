package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// format is what the functions need to know of F32 or F64.
type format struct {
	mantissaBits, bias int
	expLow, expHigh    float64 // past these e^x is 0 or infinite
	tanhOne, erfOne    float64 // past these the function rounds to 1
	hugeAngle          float64 // past this, halfPi has too few bits
	halfPi             [3]float64
	third              [2]float64

	expm1, log, erf, sin, cos, atan, atanh polynomial
}

var (
	single = format{
		mantissaBits: 23, bias: 127, expLow: -104, expHigh: 89, tanhOne: 9.1, erfOne: 4,
		hugeAngle: 0x1p20, halfPi: halfPiF32, third: thirdF32,
		expm1: expm1F32, log: logF32, erf: erfF32, sin: sinF32, cos: cosF32, atan: atanF32, atanh: atanhF32,
	}
	double = format{
		mantissaBits: 52, bias: 1023, expLow: -746, expHigh: 710, tanhOne: 19.1, erfOne: 6,
		hugeAngle: 0x1p40, halfPi: halfPiF64, third: thirdF64,
		expm1: expm1F64, log: logF64, erf: erfF64, sin: sinF64, cos: cosF64, atan: atanF64, atanh: atanhF64,
	}
)

func formatOf(x vm.Value) *format {
	if x.Type == dtype.F64 {
		return &double
	}
	return &single
}

// rounder is a number so large that adding it rounds to an integer, which then lies in the sum's low bits.
func (f *format) rounder() float64 { return math.Ldexp(1.5, f.mantissaBits) }

// splitLn2 returns the nearest value of x's type to log 2, and what remains.
func splitLn2(x vm.Value) (high, low vm.Value) {
	if x.Type == dtype.F64 {
		const nearest = 0x1.62e42fefa39efp-1
		return x.Const(nearest), x.Const(math.Ln2 - nearest)
	}
	const nearest = 0x1.62e43p-1
	return x.Const(nearest), x.Const(math.Ln2 - nearest)
}

// polynomial lists coefficients, the highest power first.
type polynomial []float64

func (p polynomial) at(x vm.Value) vm.Value {
	sum := x.Const(p[0])
	for _, coefficient := range p[1:] {
		sum = sum.MulAdd(x, x.Const(coefficient))
	}
	return sum
}

// atLeast and atMost clamp x and let NaN through.
func atLeast(x vm.Value, low float64) vm.Value { return x.Const(low).Max(x) }
func atMost(x vm.Value, high float64) vm.Value { return x.Const(high).Min(x) }

func signOf(x vm.Value) vm.Value { return x.And(x.SignBit()) }
