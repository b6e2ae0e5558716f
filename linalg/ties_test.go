package linalg_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg"
)

// Each loss has a derivative that the factors' gradients cannot give, since values repeat or vanish.
func TestADerivativeAtRepeatedValuesIsRightOrNotFinite(t *testing.T) {
	matrix := func(rows int, values ...float64) tenon.Tensor { return tenon.FromSlice(values, rows, 2) }
	ofEigenvalues := func(f func(tenon.Tensor) tenon.Tensor) func(tenon.Tensor) tenon.Tensor {
		return func(a tenon.Tensor) tenon.Tensor {
			values, vectors := linalg.Eigh(a)
			return vectors.Mul(f(values)).MatMul(vectors.Permute())
		}
	}
	rebuilt := func(a tenon.Tensor) tenon.Tensor {
		u, s, vt := linalg.SVD(a)
		return u.Mul(s).MatMul(vt)
	}
	gradientOfLogDet := func(a tenon.Tensor) tenon.Tensor {
		_, grad := tenon.Grad(func(a tenon.Tensor) tenon.Tensor { return linalg.EighValues(a).Log().Sum() }, a)
		return grad
	}
	identity, across := matrix(2, 1, 0, 0, 1), matrix(2, 0, 1, 1, 0)
	for name, c := range map[string]struct {
		f             func(tenon.Tensor) tenon.Tensor
		at, direction tenon.Tensor
		want          float64 // of the result's product with the direction, along it
	}{
		"square root":           {ofEigenvalues(tenon.Tensor.Sqrt), identity, across, 1},
		"logarithm":             {ofEigenvalues(tenon.Tensor.Log), identity, across, 2},
		"second derivative":     {gradientOfLogDet, identity, across, -2},
		"equal singular values": {rebuilt, identity, across, 2},
		"a zero singular value": {rebuilt, matrix(3, 1, 0, 0, 0, 0, 0), matrix(3, 0, 0, 0, 1, 0, 1), 2},
	} {
		loss := func(a tenon.Tensor) tenon.Tensor { return c.f(a).Mul(c.direction).Sum() }
		_, grad := tenon.Grad(loss, c.at)
		_, forward := tenon.JVP(loss, c.at, c.direction)
		for mode, slope := range map[string]tenon.Tensor{"reverse": grad.Mul(c.direction).Sum(), "forward": forward} {
			got, err := tenon.Item[float64](slope)
			if err != nil || !math.IsInf(got, 0) && math.Abs(got-c.want) > 1e-9 {
				t.Errorf("%s, %s: got %v and %v, want %v", name, mode, got, err, c.want)
			}
		}
	}
}
