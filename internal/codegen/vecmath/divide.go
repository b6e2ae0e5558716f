package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// dividesInF64 reports whether op is a division that needs lanes of F64.
func dividesInF64(op ir.Op, t dtype.DType) bool {
	if t.Is(dtype.Float) {
		return op == ir.FloorDiv
	}
	return t.Size() >= 4 && (op == ir.Div || op == ir.Rem || op == ir.FloorDiv || op == ir.Mod)
}

// The integer divisions give anything for a divisor of 0: the rewriter has put a check before them.

func div(t dtype.DType, args []vm.Value) vm.Value {
	a, b := args[0], args[1]
	switch {
	case t.Is(dtype.Float):
		return a.Div(b)
	case t.Size() < 4:
		return a.Convert(dtype.F32).Div(b.Convert(dtype.F32)).Convert(dtype.I32)
	case t.Is(dtype.Unsigned):
		return unsignedQuotient(a, b)
	}
	size := unsignedQuotient(abs(a).Unsigned(), abs(b).Unsigned()).Signed()
	return a.Xor(b).Less(a.Const(0)).Select(neg(size), size)
}

func unsignedQuotient(a, b vm.Value) vm.Value {
	if a.Type == dtype.U32 {
		return resize(smallQuotient(resize(a, dtype.U64), resize(b, dtype.U64)), dtype.U32)
	}
	quotient := smallQuotient(a, b)
	a.Const(0).Signed().Less(a.Or(b).ShiftRight(51).Signed()).Rarely(func(part int) {
		quotient.Part(part).Set(longQuotient(a.Part(part), b.Part(part)))
	})
	return quotient
}

// smallQuotient divides U64 below 2^51.
func smallQuotient(a, b vm.Value) vm.Value {
	return smallWholePart(smallToFloat(a).Div(smallToFloat(b)))
}

func longQuotient(a, b vm.Value) vm.Value {
	dividend, divisor := toFloat(a, dtype.F64), toFloat(b, dtype.F64)
	// With a reciprocal that errs low, the first estimate is short by less than 2^16, and the second by 1 at most.
	reciprocal := divisor.Const(1 - 0x1p-50).Div(divisor)
	coarse := truncate(dividend.Mul(reciprocal), dtype.U64)
	rest := a.Sub(coarse.Mul(b))
	fine := smallWholePart(toFloat(rest, dtype.F64).Mul(reciprocal))
	quotient := coarse.Add(fine)
	return rest.Sub(fine.Mul(b)).Less(b).Select(quotient, quotient.Add(a.Const(1)))
}

// smallWholePart truncates F64 from 0 to 2^51, to U64.
func smallWholePart(x vm.Value) vm.Value {
	rounder := x.Const(double.rounder())
	return x.Apply(vm.Floor).Add(rounder).Xor(rounder).Unsigned()
}

func rem(t dtype.DType, args []vm.Value) vm.Value {
	if t.Is(dtype.Float) {
		return floatRem(args[0], args[1])
	}
	return args[0].Sub(div(t, args).Mul(args[1]))
}

// roundedUp reports whether truncation took a quotient up, given the remainder that it left.
func roundedUp(rest, divisor vm.Value) vm.Value {
	zero := rest.Const(0)
	return rest.Less(zero).Xor(divisor.Less(zero)).And(rest.NotEqual(zero))
}

func mod(t dtype.DType, args []vm.Value) vm.Value {
	rest, b := rem(t, args), args[1]
	if t.Is(dtype.Unsigned) {
		return rest
	}
	rest = roundedUp(rest, b).Select(rest.Add(b), rest)
	if t.Is(dtype.Float) {
		return abs(rest).Or(signOf(b))
	}
	return rest
}

func floorDiv(t dtype.DType, args []vm.Value) vm.Value {
	a, b := args[0], args[1]
	if t.Is(dtype.Float) {
		return floatFloorDiv(a.Convert(dtype.F64), b.Convert(dtype.F64)).Convert(a.Type)
	}
	quotient := div(t, args)
	if t.Is(dtype.Unsigned) {
		return quotient
	}
	return roundedUp(a.Sub(quotient.Mul(b)), b).Select(quotient.Sub(a.Const(1)), quotient)
}

// floatFloorDiv works from the exact remainder, since a/b may round up to a whole number.
func floatFloorDiv(a, b vm.Value) vm.Value {
	rest, ratio := floatRem(a, b), a.Div(b)
	size := abs(a.Sub(rest).Div(b)).Add(a.Const(math.Nextafter(0.5, 0))).Apply(vm.Trunc)
	size = roundedUp(rest, b).Select(size.Add(a.Const(1)), size)
	return b.Equal(b.Const(0)).Select(ratio, size.Or(signOf(ratio)))
}

// floatRem is exact. It is long division with a mantissa for a digit, so it seldom takes more than one turn.
func floatRem(a, b vm.Value) vm.Value {
	f, divisor, infinity := formatOf(a), abs(b), a.Const(math.Inf(1))
	defined := abs(a).Less(infinity).And(a.Const(0).Less(divisor))
	start := defined.Select(abs(a), a.Const(math.NaN()))
	rest := start.Variable(start.Parts)
	normal, _ := normalised(divisor)
	mantissa := normal.And(a.Bits(1<<f.mantissaBits - 1)).Or(a.Const(1))
	divisor.LessEqual(rest).While(func(pending vm.Value) vm.Value {
		// The step is the divisor times a power of two, large enough for the digit to be exact.
		step := rest.And(infinity).Mul(a.Const(math.Ldexp(2, -f.mantissaBits))).Mul(mantissa).Max(divisor)
		left := rest.Div(step).Apply(vm.Floor).Apply(vm.NegMulAdd, step, rest)
		rest.Set(pending.Select(left.Less(a.Const(0)).Select(left.Add(step), left), rest))
		return divisor.LessEqual(rest)
	})
	return rest.Or(signOf(a))
}
