package conformance

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg"
)

func symmetricPart(a tenon.Tensor) tenon.Tensor { return a.Add(a.SwapAxes(-2, -1)).MulScalar(0.5) }

func endToEnd(parts ...tenon.Tensor) tenon.Tensor {
	for i, part := range parts {
		parts[i] = part.Flatten()
	}
	return tenon.Concat(0, parts...)
}

// spectralFunctions take a matrix that has been multiplied by scale, and undo that.
var spectralFunctions = map[string]func(a, scale tenon.Tensor) tenon.Tensor{
	"Eigh": func(a, scale tenon.Tensor) tenon.Tensor {
		values, vectors := linalg.Eigh(symmetricPart(a))
		return endToEnd(values.Div(scale), vectors)
	},
	"EighValues": func(a, _ tenon.Tensor) tenon.Tensor { return linalg.EighValues(symmetricPart(a)) },
	"Cubes": func(a, _ tenon.Tensor) tenon.Tensor {
		values, _ := linalg.Eigh(symmetricPart(a))
		return values.PowScalar(3).Sum()
	},
	"Projector": func(a, _ tenon.Tensor) tenon.Tensor {
		values, vectors := linalg.Eigh(symmetricPart(a))
		return vectors.Mul(values.GreaterScalar(0).Cast(a.DType())).MatMul(vectors.Permute())
	},
	"SVD": func(a, scale tenon.Tensor) tenon.Tensor {
		u, s, vt := linalg.SVD(a)
		return endToEnd(u, s.Div(scale), vt)
	},
	"SingularValues": func(a, _ tenon.Tensor) tenon.Tensor { return linalg.SingularValues(a) },
	"Polar": func(a, _ tenon.Tensor) tenon.Tensor {
		u, _, vt := linalg.SVD(a)
		return u.MatMul(vt)
	},
	"Leading": func(a, _ tenon.Tensor) tenon.Tensor {
		u, s, vt := linalg.SVD(a)
		return endToEnd(u.Index(1, 0), s.Index(0, 0), vt.Index(0, 0))
	},
	"PseudoInverse": func(a, scale tenon.Tensor) tenon.Tensor {
		return linalg.PseudoInverse(a, linalg.PseudoInverseOptions{}).Mul(scale)
	},
	"LeastSquares": func(a, _ tenon.Tensor) tenon.Tensor {
		parts := a.Split(-1, tenon.Auto, 2)
		return linalg.LeastSquares(parts[0], parts[1])
	},
	"Norms": func(a, _ tenon.Tensor) tenon.Tensor {
		var norms tensors
		for kind := range linalg.Nuclear + 1 {
			norms = append(norms, linalg.MatrixNorm(a, kind))
		}
		return endToEnd(norms...)
	},
}

// spectralDerivatives returns a loss's gradient and its slope in a direction. At order 2 it adds
// the product of its Hessian and the direction, by forward and by reverse mode over the gradient.
// The matrix comes as numbers, since its layout cannot matter here and each layout would take a long compilation.
func spectralDerivatives(f func(a, scale tenon.Tensor) tenon.Tensor) any {
	return func(scale tenon.Tensor, elements []float64, sizes []int, order int) tensors {
		a := tenon.FromSlice(elements, sizes...).Cast(scale.DType())
		direction := tenon.Iota(a.Flatten().Shape(), 0).Sin().Reshape(sizes...)
		loss := func(a tenon.Tensor) tenon.Tensor {
			y := f(a.Mul(scale), scale).Flatten()
			return y.Mul(tenon.Iota(y.Shape(), 0).Cos().Add(y.MulScalar(0.5))).Sum()
		}
		gradient := func(a tenon.Tensor) tenon.Tensor {
			_, g := tenon.Grad(loss, a)
			return g
		}
		_, slope := tenon.JVP(loss, a, direction)
		first, pull := tenon.VJP(gradient, a)
		if order == 1 {
			return tensors{first, slope}
		}
		_, forward := tenon.JVP(gradient, a, direction)
		return tensors{first, slope, forward, pull(direction)}
	}
}

func TestSpectral(t *testing.T) {
	all := functions{
		"Eigh": linalg.Eigh, "EighValues": linalg.EighValues,
		"SVD": linalg.SVD, "SingularValues": linalg.SingularValues,
		"LeastSquares": linalg.LeastSquares, "PseudoInverse": linalg.PseudoInverse, "MatrixNorm": linalg.MatrixNorm,
	}
	for name, f := range spectralFunctions {
		all[name+"Derivatives"] = spectralDerivatives(f)
	}
	replay(t, "spectral", all)
}
