package native_test

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

func init() { moreSteps = append(moreSteps, (*graph).fourier, (*graph).triangular) }

func (g *graph) fourier(x tensor) (string, tensor) {
	axis := g.axis(x)
	if !g.rounds || x.Size(axis) == 0 {
		return "same", x
	}
	x = g.small(x)
	y := pick(g, x.IFFT(axis).Imag(), x.RFFT(axis).Real().DivScalar(float64(x.Size(axis))), x.RFFT(axis).Conj().IRFFT(x.Size(axis), axis))
	return fmt.Sprint("fourier ", axis), y
}

func (g *graph) triangular(x tensor) (string, tensor) {
	side := x.Size(-1)
	if !g.rounds || side > 100 {
		return "same", x
	}
	a := g.small(g.input(x.DType(), side, side)).DivScalar(float64(4 * side)).Add(tenon.Eye(x.DType(), side).MulScalar(2))
	upper := g.chance(2)
	o := tenon.TriangularSolveOptions{Right: true, Upper: upper, Transpose: g.chance(2)}
	return fmt.Sprint("triangular ", o), a.Cholesky(tenon.CholeskyOptions{Upper: upper}).TriangularSolve(x, o)
}
