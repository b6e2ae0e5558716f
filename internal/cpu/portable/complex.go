package portable

import (
	"math"
	"math/cmplx"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

var complexFunctions = [ir.OpCount]func(a, b complex128) complex128{
	ir.Neg:  func(a, _ complex128) complex128 { return -a },
	ir.Sign: unary(direction),
	ir.Sqrt: unary(cmplx.Sqrt),
	ir.Exp:  unary(cmplx.Exp),
	ir.Log:  unary(cmplx.Log),
	ir.Tanh: unary(cmplx.Tanh),
	ir.Sin:  unary(cmplx.Sin),
	ir.Cos:  unary(cmplx.Cos),
	ir.Tan:  unary(cmplx.Tan),
	ir.Add:  func(a, b complex128) complex128 { return a + b },
	ir.Sub:  func(a, b complex128) complex128 { return a - b },
	ir.Mul:  product,
	ir.Div:  quotient,
	ir.Pow:  cmplx.Pow,

	ir.Expm1:   unary(complexExpm1),
	ir.Log1p:   unary(complexLog1p),
	ir.Sigmoid: unary(complexSigmoid),
}

// product rounds each of its four terms. The conversions keep Go from fusing them with the sums.
func product(z, w complex128) complex128 {
	a, b, c, d := real(z), imag(z), real(w), imag(w)
	return complex(float64(a*c)-float64(b*d), float64(a*d)+float64(b*c))
}

// quotient is Go's division, but fuses nothing on any processor.
func quotient(z, w complex128) complex128 {
	c, d := real(w), imag(w)
	var turned complex128
	var size float64
	if math.Abs(c) < math.Abs(d) {
		turned, size = product(z, complex(c/d, -1)), d+float64(c/d*c)
	} else {
		turned, size = product(z, complex(1, -(d/c))), c+float64(d/c*d)
	}
	re, im := real(turned)/size, imag(turned)/size
	if math.IsNaN(re) && math.IsNaN(im) {
		return z / w // which finds the infinities and zeros among these
	}
	return complex(re, im)
}

// singleProduct rounds them to F32, as NumPy and PyTorch do for C64.
func singleProduct(z, w complex128) complex128 {
	a, b, c, d := real(z), imag(z), real(w), imag(w)
	return complex(float64(float32(a*c)-float32(b*d)), float64(float32(a*d)+float32(b*c)))
}

func complexExpm1(a complex128) complex128 {
	if !(cmplx.Abs(a) < 1) {
		return cmplx.Exp(a) - 1
	}
	x, y := real(a), imag(a)
	halfSine := math.Sin(y / 2)
	return complex(math.Expm1(x)*math.Cos(y)-2*halfSine*halfSine, math.Exp(x)*math.Sin(y))
}

func complexLog1p(a complex128) complex128 {
	x, y := real(a), imag(a)
	if !(cmplx.Abs(a) < 0.5) {
		return cmplx.Log(complex(1+x, y))
	}
	return complex(math.Log1p(x*(2+x)+y*y)/2, math.Atan2(y, 1+x))
}

func complexSigmoid(a complex128) complex128 {
	if real(a) < 0 {
		return quotient(cmplx.Exp(a), 1+cmplx.Exp(a))
	}
	return quotient(1, 1+cmplx.Exp(-a))
}

func direction(a complex128) complex128 {
	if length := cmplx.Abs(a); length != 0 {
		return complex(real(a)/length, imag(a)/length)
	}
	return a
}
