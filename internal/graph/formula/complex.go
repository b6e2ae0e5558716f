package formula

import (
	"math"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Parts returns the real and imaginary parts of a complex z.
func Parts(z *ir.Node) (re, im *ir.Node) { return ir.NewCast(z, z.DType.Part()), ir.Apply(ir.Imag, z) }

func join(re, im *ir.Node) *ir.Node { return ir.Apply(ir.Complex, re, im) }

// Conj returns the conjugate of a complex z.
func Conj(z *ir.Node) *ir.Node {
	re, im := Parts(z)
	return join(re, neg(im))
}

// swapped exchanges z's parts, which turns a circular function into its hyperbolic one and back.
func swapped(z *ir.Node) *ir.Node {
	re, im := Parts(z)
	return join(im, re)
}

// The inverse functions follow Kahan's "Branch cuts for complex elementary functions". They add
// to the real part alone, so that the sign of a zero imaginary part chooses the side of a cut.

// rootsAround returns the parts of √(1 - z) and √(1 + z).
func rootsAround(z *ir.Node) (lessRe, lessIm, moreRe, moreIm *ir.Node) {
	x, y := Parts(z)
	lessRe, lessIm = Parts(sqrt(join(oneMinus(x), neg(y))))
	moreRe, moreIm = Parts(sqrt(join(plus(x, 1), y)))
	return lessRe, lessIm, moreRe, moreIm
}

func complexAsin(z *ir.Node) *ir.Node {
	x, _ := Parts(z)
	a, b, c, d := rootsAround(z)
	return join(ir.Apply(ir.Atan2, x, sub(mul(a, c), mul(b, d))), Asinh(sub(mul(a, d), mul(b, c))))
}

func complexAcos(z *ir.Node) *ir.Node {
	a, b, c, d := rootsAround(z)
	return join(times(ir.Apply(ir.Atan2, a, c), 2), Asinh(sub(mul(c, b), mul(d, a))))
}

func complexAcosh(z *ir.Node) *ir.Node {
	x, y := Parts(z)
	a, b := Parts(sqrt(join(plus(x, -1), y)))
	c, d := Parts(sqrt(join(plus(x, 1), y)))
	return join(Asinh(add(mul(a, c), mul(b, d))), times(ir.Apply(ir.Atan2, b, c), 2))
}

func complexAtanh(z *ir.Node) *ir.Node {
	signed, y := Parts(z)
	negative := isNegative(signed)
	x := negatedWhere(negative, signed)
	distance := ir.Apply(ir.Abs, join(oneMinus(x), y)) // from the pole; its square may be out of range
	ratio := div(times(div(x, distance), 4), distance)
	nearPole := ir.ApplyConst(ir.Less, distance, 0x1p-60)
	near := times(plus(ir.Apply(ir.Log, distance), -math.Ln2), -0.5)
	far := times(ir.Apply(ir.Log1p, ratio), 0.25)
	re := ir.NewSelect(nearPole, near, far)
	im := times(add(ir.Apply(ir.Atan2, y, plus(x, 1)), ir.Apply(ir.Atan2, y, oneMinus(x))), 0.5)
	return join(negatedWhere(negative, re), im)
}
