package portable

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// These tables give each elementwise operation on one value. One of one argument ignores the second.

//go:noinline
func unary[T any](f func(T) T) func(a, _ T) T { return func(a, _ T) T { return f(a) } }

var floatFunctions = [ir.OpCount]func(a, b float64) float64{
	ir.Neg:            func(a, _ float64) float64 { return -a },
	ir.Abs:            unary(math.Abs),
	ir.Sign:           unary(sign),
	ir.Floor:          unary(math.Floor),
	ir.Ceil:           unary(math.Ceil),
	ir.Trunc:          unary(math.Trunc),
	ir.Round:          unary(math.RoundToEven),
	ir.Sqrt:           unary(math.Sqrt),
	ir.Exp:            unary(exp),
	ir.ExpNonPositive: unary(math.Exp),
	ir.Expm1:          unary(math.Expm1),
	ir.Log:            unary(log),
	ir.Log1p:          unary(math.Log1p),
	ir.Tanh:           unary(math.Tanh),
	ir.Sigmoid:        unary(sigmoid),
	ir.Erf:            unary(math.Erf),
	ir.Sin:            func(a, _ float64) float64 { return sine(a, 0) },
	ir.Cos:            func(a, _ float64) float64 { return sine(a, 1) },
	ir.Tan:            unary(tangent),
	ir.Atan2:          atan2,
	ir.Add:            func(a, b float64) float64 { return a + b },
	ir.Sub:            func(a, b float64) float64 { return a - b },
	ir.Mul:            func(a, b float64) float64 { return a * b },
	ir.Div:            func(a, b float64) float64 { return a / b },
	ir.Rem:            math.Mod,
	ir.FloorDiv:       floorDiv,
	ir.Mod:            floorMod,
	ir.Pow:            pow,
	ir.Max:            func(a, b float64) float64 { return max(a, b) },
	ir.MaxLoose:       func(a, b float64) float64 { return max(a, b) },
	ir.Min:            func(a, b float64) float64 { return min(a, b) },
}

// exp halves a large argument, because math.Exp overflows a little early on amd64.
func exp(a float64) float64 {
	if a > 709 {
		half := math.Exp(a / 2)
		return half * half
	}
	return math.Exp(a)
}

// log scales a subnormal argument, which math.Log misreads on amd64.
func log(a float64) float64 {
	if a > 0 && a < 0x1p-1022 {
		return math.Log(a*0x1p64) - 64*math.Ln2
	}
	return math.Log(a)
}

// atan2 restores the sign, which math.Atan2 loses when y/x underflows.
func atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

func sign(a float64) float64 {
	if a == 0 || a != a {
		return a
	}
	return math.Copysign(1, a)
}

func sigmoid(a float64) float64 {
	e := math.Exp(-math.Abs(a))
	if a < 0 {
		return e / (1 + e)
	}
	return 1 / (1 + e)
}

func floorMod(a, b float64) float64 {
	rest := math.Mod(a, b)
	switch {
	case rest == 0:
		return math.Copysign(0, b)
	case (rest < 0) != (b < 0):
		return rest + b
	}
	return rest
}

// floorDiv works from the exact remainder, since a/b may round up to a whole number.
func floorDiv(a, b float64) float64 {
	if b == 0 {
		return a / b
	}
	rest := math.Mod(a, b)
	quotient := math.Round((a - rest) / b)
	if rest != 0 && (rest < 0) != (b < 0) {
		quotient--
	}
	if quotient == 0 {
		return math.Copysign(0, a/b)
	}
	return quotient
}

// integerFunction returns op on an integer type or Bool. Storing wraps the result.
func integerFunction(op ir.Op, dt dtype.DType) func(a, b int64) int64 {
	if op == ir.Not && dt == dtype.Bool {
		return func(a, _ int64) int64 { return a ^ 1 }
	}
	if onBits := bitFunction(op, dt.Bits()); onBits != nil {
		return onBits
	}
	if dt.Is(dtype.Signed) {
		return integerArithmetic[int64](op)
	}
	unsigned := integerArithmetic[uint64](op)
	return func(a, b int64) int64 { return int64(unsigned(uint64(a), uint64(b))) }
}

func integerArithmetic[T int64 | uint64](op ir.Op) func(a, b T) T {
	switch op {
	case ir.Neg:
		return func(a, _ T) T { return -a }
	case ir.Abs:
		return func(a, _ T) T { return T(truth(a > 0)-truth(a < 0)) * a }
	case ir.Sign:
		return func(a, _ T) T { return T(truth(a > 0) - truth(a < 0)) }
	case ir.Not:
		return func(a, _ T) T { return ^a }
	case ir.Add:
		return func(a, b T) T { return a + b }
	case ir.Sub:
		return func(a, b T) T { return a - b }
	case ir.Mul:
		return func(a, b T) T { return a * b }
	case ir.Div:
		return func(a, b T) T { return a / divisor(b) }
	case ir.Rem:
		return func(a, b T) T { return a % divisor(b) }
	case ir.FloorDiv:
		return func(a, b T) T { return a/divisor(b) - T(truth(roundsUp(a, b))) }
	case ir.Mod:
		return func(a, b T) T { return a%divisor(b) + b*T(truth(roundsUp(a, b))) }
	case ir.Pow:
		return integerPower[T]
	case ir.Max:
		return func(a, b T) T { return max(a, b) }
	case ir.Min:
		return func(a, b T) T { return min(a, b) }
	case ir.And:
		return func(a, b T) T { return a & b }
	case ir.Or:
		return func(a, b T) T { return a | b }
	case ir.Xor:
		return func(a, b T) T { return a ^ b }
	}
	return nil
}

func divisor[T int64 | uint64](b T) T {
	if b == 0 {
		fault.Raise(fault.ErrValue, "integer division by zero")
	}
	return b
}

// roundsUp reports whether truncating a/b rounds it up.
func roundsUp[T int64 | uint64](a, b T) bool { return a%divisor(b) != 0 && (a < 0) != (b < 0) }

func integerPower[T int64 | uint64](base, exponent T) T {
	if exponent < 0 {
		fault.Raise(fault.ErrValue, "an integer cannot be raised to the negative power %d; use Cast", exponent)
	}
	power := T(1)
	for ; exponent != 0; exponent, base = exponent>>1, base*base {
		if exponent&1 != 0 {
			power *= base
		}
	}
	return power
}
