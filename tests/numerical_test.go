package tenon_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

// numericalFunctions take {3, length}.
func numericalFunctions() map[string]func(x tenon.Tensor) tenon.Tensor {
	type tensor = tenon.Tensor
	resized := func(o tenon.InterpolateOptions, size int) func(tensor) tensor {
		return func(x tensor) tensor { return x.Interpolate(o, tenon.Axis(1).Of(size)) }
	}
	return map[string]func(x tensor) tensor{
		"special":  func(x tensor) tensor { return x.Lgamma().Add(x.Erfc()).Add(x.NormalLogCDF()).Add(x.ErfInv()) },
		"Norm":     func(x tensor) tensor { return x.Norm(2, 1).Add(x.Norm(-1)) },
		"Quantile": func(x tensor) tensor { return x.Quantile(0.3, tenon.QuantileOptions{}, 1).Add(x.Median()) },
		"Histogram": func(x tensor) tensor {
			return x.Histogram(tenon.Linspace(tenon.F32, 0, 1, 5), tenon.HistogramOptions{Weights: x})
		},
		"SegmentSum": func(x tensor) tensor { return x.SegmentSum(1, x.Index(0, 0).MulScalar(4).Cast(tenon.I32), 4) },
		"STFT": func(x tensor) tensor {
			spectrum := x.STFT(1, 8, 2, tenon.STFTOptions{})
			return spectrum.Mul(spectrum).ISTFT(1, 2, 8, 2, tenon.STFTOptions{})
		},
		"Cubic":   resized(tenon.InterpolateOptions{Mode: tenon.Cubic}, 9),
		"Nearest": resized(tenon.InterpolateOptions{Mode: tenon.Nearest, Scales: []float64{2}}, tenon.Auto),
		"GridSample": func(x tensor) tensor {
			grid := x.Index(0, 0).MulScalar(3).SubScalar(1.5).Unsqueeze(0).Unsqueeze(-1)
			return x.Unsqueeze(0).GridSample(grid, tenon.GridSampleOptions{Padding: tenon.PadReflect})
		},
	}
}

func TestNumericalFunctionsKeepSizesVaryingAndMap(t *testing.T) {
	for name, f := range numericalFunctions() {
		t.Run(name, func(t *testing.T) {
			withGradient := func(x tenon.Tensor) tenon.Tensor {
				_, grad := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return f(x).Sin().Sum() }, x)
				return grad.Add(f(x).Mean())
			}
			traces := 0
			compiled := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
				traces++
				return withGradient(x)
			})
			var x tenon.Tensor
			for _, length := range []int{20, 22, 27, 25} {
				x, _ = tenon.NewRNG(uint64(length)).Uniform(tenon.NewShape(tenon.F32, 3, length), 0.1, 0.9)
				got, err := compiled.Call(t.Context(), x)
				if err != nil {
					t.Fatal(err)
				}
				if length > 22 {
					tenontest.Within(t, got, withGradient(x), tenontest.Tolerance{Abs: 1e-4, Rel: 1e-4})
				}
			}
			if explanation, _ := compiled.Explain(t.Context(), x); traces > 2 {
				t.Errorf("%d traces, with the guards %v", traces, explanation.Guards)
			}
			tenontest.Close(t, tenon.Vmap(f, 0)(tenon.Stack(0, x, x.Sqrt())), tenon.Stack(0, f(x), f(x.Sqrt())))
		})
	}
}

func TestJacobianOfATree(t *testing.T) {
	type point struct{ Steps, X tenon.Tensor }
	d := tenon.Name("d")
	at := point{tenon.Scalar(3), tenon.FromSlice([]float32{1, 2}).Named(d)}
	cube := func(p point) tenon.Tensor { return p.X.Pow(p.Steps.Cast(tenon.F32)) }

	jacobian := tenon.Jacobian(cube, at)[0]
	tenontest.Close(t, jacobian.X, tenon.FromSlice([]float32{3, 0, 0, 12}, 2, 2).NamedLast(d))
	hessian := tenon.Hessian(func(p point) tenon.Tensor { return cube(p).Sum() }, at)
	tenontest.Close(t, hessian[1].X, tenon.FromSlice([]float32{6, 0, 0, 12}, 2, 2).NamedLast(d))
	if absent := (tenon.Tensor{}); jacobian.Steps != absent || hessian[0] != (point{}) || hessian[1].Steps != absent {
		t.Error("an integer has a derivative")
	}

	diagonal := func(x tenon.Tensor) tenon.Tensor { return tenon.Jacobian(tenon.Tensor.Sin, x)[0].Sum(0) }
	tenontest.Close(t, tenon.Vmap(diagonal, 0)(tenon.Eye(tenon.F32, 3)), tenon.Eye(tenon.F32, 3).Cos())

	for _, c := range []struct {
		blocks []tenon.Tensor
		want   error
	}{
		{tenon.Jacobian(tenon.Tensor.Exp, tenon.Ones(tenon.C64, 2)), tenon.ErrDType},
		{tenon.Hessian(tenon.Tensor.Exp, at.X), tenon.ErrShape},
		{tenon.Hessian(nil, at.X), tenon.ErrValue},
		{tenon.Jacobian(tenon.Tensor.Exp, tenon.Ones(tenon.F32, slices.Repeat([]int{1}, 5)...)), tenon.ErrShape},
	} {
		if err := c.blocks[0].Err(); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}
