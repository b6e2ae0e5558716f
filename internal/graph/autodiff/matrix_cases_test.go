package autodiff_test

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

func (c *catalogue) fourier() {
	for _, length := range []int{4, 5} {
		c.methods(words("FFT IFFT"), tensors{c.complex(2, length)})
		c.methods(words("RFFT"), tensors{c.any(2, length)}, tenon.Axis(0), tenon.Axis(1))
		c.methods(words("IRFFT"), tensors{c.complex(2, 3)}, length)
	}
}

func (c *catalogue) triangular() {
	dominant := func(x tensor) tensor { return x.Add(tenon.Eye(x.DType(), 3).MulScalar(9)) }
	for _, draw := range []func(...int) tensor{c.any, c.complex} {
		a := draw(2, 3, 3)
		c.one(fmt.Sprint("Cholesky", a.Shape()), func(a tensor) tensor { return dominant(a).Cholesky(tenon.CholeskyOptions{}) }, a)
		for _, o := range []tenon.TriangularSolveOptions{{}, {Right: true, UnitDiagonal: true, Conjugate: true}} {
			c.two(fmt.Sprint("TriangularSolve", a.Shape(), o), func(a, b tensor) tensor { return dominant(a).TriangularSolve(b, o) }, a, draw(3, 3))
		}
	}
}
