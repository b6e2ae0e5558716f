package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// complexFunction is an operation on a + bi and, if it has a second operand, c + di.
type complexFunction func(a, b, c, d vm.Value) (re, im vm.Value)

// complexFunctions other than the product are computed in F64 for C64 too, as in package portable.
var complexFunctions = map[ir.Op]complexFunction{
	ir.Mul: complexMul, ir.Div: complexDiv, ir.Exp: complexExp, ir.Log: complexLog, ir.Sqrt: complexSqrt,
	ir.Sign: complexSign, ir.Sigmoid: complexSigmoid,
}

func hasComplex(op ir.Op) bool {
	switch op {
	case ir.Add, ir.Sub, ir.Mul, ir.Neg, ir.Equal, ir.NotEqual, ir.Select, ir.Cast, ir.Imag, ir.Complex:
		return true
	}
	return isComplexInF64(op)
}

func isComplexInF64(op ir.Op) bool {
	return op == ir.Abs || op != ir.Mul && complexFunctions[op] != nil
}

// applyComplex is Apply for an operation with a complex operand or result, other than Select and Cast.
func applyComplex(op ir.Op, to dtype.DType, z, w vm.Value) vm.Value {
	if op == ir.Complex {
		return vm.Complex(z.Convert(to.Part()), w.Convert(to.Part()))
	}
	if isComplexInF64(op) {
		z = z.Convert(dtype.C128)
		if op == ir.Div {
			w = w.Convert(dtype.C128)
		}
	}
	a, b, c, d := z.Real(), z.Imag(), w.Real(), w.Imag() // with one operand, w is z
	switch op {
	case ir.Imag:
		return b
	case ir.Abs:
		return hypot(a, b).Convert(to)
	case ir.Equal:
		return a.Equal(c).And(b.Equal(d))
	case ir.NotEqual:
		return a.NotEqual(c).Or(b.NotEqual(d))
	case ir.Neg:
		return vm.Complex(neg(a), neg(b))
	case ir.Add:
		return vm.Complex(a.Add(c), b.Add(d))
	case ir.Sub:
		return vm.Complex(a.Sub(c), b.Sub(d))
	}
	return vm.Complex(complexFunctions[op](a, b, c, d)).Convert(to)
}

// castComplex converts from or to a complex type.
func castComplex(x vm.Value, from, to dtype.DType) vm.Value {
	switch {
	case !from.Is(dtype.Complex):
		return vm.Complex(Cast(x, from, to.Part()), x.ConstOf(to.Part(), 0))
	case to.Is(dtype.Complex):
		return x.Convert(to)
	case to == dtype.Bool:
		return Cast(x.Real(), from.Part(), to).Or(Cast(x.Imag(), from.Part(), to))
	}
	return Cast(x.Real(), from.Part(), to)
}

//go:noinline
func isInfinite(x vm.Value) vm.Value { return abs(x).Equal(x.Const(math.Inf(1))) }

//go:noinline
func isFinite(x vm.Value) vm.Value { return abs(x).Less(x.Const(math.Inf(1))) }

// complexMul fuses nothing, so that a number times its conjugate is real.
func complexMul(a, b, c, d vm.Value) (re, im vm.Value) {
	return a.Mul(c).Sub(b.Mul(d)), a.Mul(d).Add(b.Mul(c))
}

// complexDiv is Smith's algorithm, and finds the infinities and zeros among its NaNs as Annex G of C99 does.
func complexDiv(a, b, c, d vm.Value) (re, im vm.Value) {
	zero, one, infinity := a.Const(0), a.Const(1), a.Const(math.Inf(1))
	steep := abs(c).Less(abs(d))
	larger, smaller := steep.Select(d, c), steep.Select(c, d)
	ratio := smaller.Div(larger)
	size := larger.Add(ratio.Mul(smaller))
	re, im = complexMul(a, b, steep.Select(ratio, one), neg(steep.Select(one, ratio)))
	re, im = re.Div(size), im.Div(size)

	huge := isInfinite(a).Or(isInfinite(b)).And(isFinite(c)).And(isFinite(d))
	tiny := isInfinite(c).Or(isInfinite(d)).And(isFinite(a)).And(isFinite(b))
	unit := func(where, x vm.Value) vm.Value {
		return where.Select(isInfinite(x).Select(one, zero).Or(signOf(x)), x)
	}
	byZero := c.Equal(zero).And(d.Equal(zero))
	x, y := complexMul(unit(huge, a), unit(huge, b), unit(tiny, c), neg(unit(tiny, d)))
	x, y = byZero.Select(a, x), byZero.Select(b, y)
	scale := byZero.Select(infinity.Or(signOf(c)), tiny.Select(zero, infinity))
	lost := re.NotEqual(re).And(im.NotEqual(im)).And(byZero.Or(huge).Or(tiny))
	return lost.Select(scale.Mul(x), re), lost.Select(scale.Mul(y), im)
}

// hypot is infinite if either operand is, even beside a NaN.
func hypot(a, b vm.Value) vm.Value {
	larger, smaller := maximum(abs(a), abs(b)), abs(a).Min(abs(b))
	ratio := smaller.Div(larger)
	length := larger.Mul(ratio.MulAdd(ratio, a.Const(1)).Apply(vm.Sqrt))
	length = larger.Equal(a.Const(0)).Select(larger, length)
	return isInfinite(a).Or(isInfinite(b)).Select(a.Const(math.Inf(1)), length)
}

func complexSign(a, b, _, _ vm.Value) (re, im vm.Value) {
	length := hypot(a, b)
	length = length.Equal(a.Const(0)).Select(a.Const(1), length)
	return a.Div(length), b.Div(length)
}

func complexLog(a, b, _, _ vm.Value) (re, im vm.Value) { return log(hypot(a, b)), atan2(b, a) }

func complexExp(a, b, _, _ vm.Value) (re, im vm.Value) {
	zero, size := a.Const(0), exp(a)
	turns, rest := quarterTurns(abs(b))
	re = size.Mul(sineOf(turns.Add(turns.Const(1)), rest))
	im = size.Mul(sineOf(turns, rest).Xor(signOf(b)))
	// An infinite real part gives 0 or infinity at any angle, and a real number stays real.
	angleless := isInfinite(a).And(isFinite(b).Not())
	im = angleless.And(a.Less(zero)).Select(signOf(b), im)
	return angleless.Select(size, re), b.Equal(zero).Select(b, im)
}

// complexSigmoid takes the exponential of whichever of z and -z cannot overflow.
func complexSigmoid(a, b, _, _ vm.Value) (re, im vm.Value) {
	zero, one := a.Const(0), a.Const(1)
	left := a.Less(zero)
	c, d := complexExp(left.Select(a, neg(a)), left.Select(b, neg(b)), a, b)
	return complexDiv(left.Select(c, one), left.Select(d, zero), c.Add(one), d.Add(zero))
}

func complexSqrt(a, b, _, _ vm.Value) (re, im vm.Value) {
	// Scaling by a square keeps the length from overflowing, and from losing bits among the subnormals.
	zero, large := a.Const(0), a.Const(1).Less(abs(a).Max(abs(b)))
	scale := large.Select(a.Const(0x1p-4), a.Const(0x1p54))
	x := abs(a).Mul(scale)
	root := hypot(x, b.Mul(scale)).Add(x).Mul(a.Const(0.5)).Apply(vm.Sqrt)
	root = root.Mul(large.Select(a.Const(0x1p2), a.Const(0x1p-27)))
	other := b.Equal(zero).Select(zero, abs(b).Div(root.Add(root)))
	endless := isInfinite(b)
	root, other = endless.Select(abs(b), root), endless.Select(abs(b), other)
	left := a.Less(zero)
	return left.Select(other, root), abs(left.Select(root, other)).Or(signOf(b))
}
