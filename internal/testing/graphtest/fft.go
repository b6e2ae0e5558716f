package graphtest

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

func (g *Graph) fourier(x tensor) (string, tensor) {
	axis := g.Axis(x)
	if !g.Rounds || x.Size(axis) == 0 {
		return "same", x
	}
	x = g.Small(x)
	y := Pick(g, x.IFFT(axis).Imag(), x.RFFT(axis).Real().DivScalar(float64(x.Size(axis))),
		x.RFFT(axis).Conj().IRFFT(x.Size(axis), axis))
	return fmt.Sprint("fourier ", axis), y
}

func (g *Graph) triangular(x tensor) (string, tensor) {
	side := x.Size(-1)
	if !g.Rounds || side > 100 {
		return "same", x
	}
	a := g.Small(g.Input(x.DType(), side, side)).DivScalar(float64(4 * side))
	a = a.Add(tenon.Eye(x.DType(), side).MulScalar(2))
	upper := g.Chance(2)
	o := tenon.TriangularSolveOptions{Right: true, Upper: upper, Transpose: g.Chance(2)}
	return fmt.Sprint("triangular ", o), a.Cholesky(tenon.CholeskyOptions{Upper: upper}).TriangularSolve(x, o)
}
