package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
)

// BenchmarkNumerical runs each function on about a million elements.
func BenchmarkNumerical(b *testing.B) {
	type tensor = tenon.Tensor
	type input struct {
		X   tensor // {1024, 1024}, from 0 to 1
		RNG tenon.RNG
	}
	first := func(x tensor, _ tenon.RNG) tensor { return x }
	resized := func(o tenon.InterpolateOptions, from, to int) func(input) tensor {
		return func(in input) tensor {
			return in.X.Reshape(1, tenon.Auto, 256, 256).Slice(2, 0, from).Slice(3, 0, from).
				Interpolate(o, tenon.Axis(2).Of(to), tenon.Axis(3).Of(to))
		}
	}
	sampled := func(mode tenon.Interpolation) func(input) tensor {
		return func(in input) tensor {
			grid := in.X.Slice(0, 0, 128).Reshape(1, 256, 256, 2).MulScalar(2).SubScalar(1)
			return in.X.Reshape(1, 16, 256, 256).GridSample(grid, tenon.GridSampleOptions{Mode: mode})
		}
	}
	hann := tenon.Linspace(tenon.F32, 0, 3.14, 512).Sin().PowScalar(2)
	spectrum := func(in input) tensor { return in.X.Flatten().STFT(0, 512, 128, tenon.STFTOptions{Window: hann}) }
	for _, c := range []struct {
		name string
		f    func(in input) tensor
	}{
		{"Erfc", func(in input) tensor { return in.X.Erfc() }},
		{"ErfInv", func(in input) tensor { return in.X.ErfInv() }},
		{"Lgamma", func(in input) tensor { return in.X.Lgamma() }},
		{"Digamma", func(in input) tensor { return in.X.Digamma() }},
		{"NormalLogCDF", func(in input) tensor { return in.X.NormalLogCDF() }},
		{"ErfcF64", func(in input) tensor { return in.X.Cast(tenon.F64).Erfc() }},
		{"LgammaF64", func(in input) tensor { return in.X.Cast(tenon.F64).Lgamma() }},
		{"Norm", func(in input) tensor { return in.X.Norm(2) }},
		{"NormOfRows", func(in input) tensor { return in.X.Norm(2, 1) }},
		{"Median", func(in input) tensor { return in.X.Median() }},
		{"MedianOfRows", func(in input) tensor { return in.X.Median(1) }},
		{"Histogram", func(in input) tensor {
			return in.X.Histogram(tenon.Linspace(tenon.F32, 0, 1, 101), tenon.HistogramOptions{})
		}},
		{"SegmentSum", func(in input) tensor {
			return in.X.Flatten().SegmentSum(0, in.X.Flatten().MulScalar(1000).Cast(tenon.I64), 1000)
		}},
		{"STFT", spectrum},
		{"STFTByFrames", func(in input) tensor { return spectrum(in).SwapAxes(0, 1) }},
		{"STFTAndBack", func(in input) tensor {
			return spectrum(in).ISTFT(0, 1, 512, 128, tenon.STFTOptions{Window: hann})
		}},
		{"Nearest", resized(tenon.InterpolateOptions{Mode: tenon.Nearest}, 128, 256)},
		{"Linear", resized(tenon.InterpolateOptions{}, 128, 256)},
		{"Cubic", resized(tenon.InterpolateOptions{Mode: tenon.Cubic}, 128, 256)},
		{"Antialias", resized(tenon.InterpolateOptions{Antialias: true}, 256, 100)},
		{"Area", resized(tenon.InterpolateOptions{Mode: tenon.Area}, 256, 100)},
		{"GridSample", sampled(tenon.Linear)},
		{"GridSampleCubic", sampled(tenon.Cubic)},
		{"Gamma", func(in input) tensor { return first(in.RNG.Gamma(in.X.MulScalar(5))) }},
		{"GammaGradient", func(in input) tensor {
			_, grad := tenon.Grad(func(a tensor) tensor { return first(in.RNG.Gamma(a)).Sum() }, in.X.MulScalar(5))
			return grad
		}},
		{"Beta", func(in input) tensor { return first(in.RNG.Beta(in.X.MulScalar(5), in.X.AddScalar(1))) }},
		{"PoissonSmall", func(in input) tensor { return first(in.RNG.Poisson(in.X.MulScalar(5))) }},
		{"PoissonLarge", func(in input) tensor { return first(in.RNG.Poisson(in.X.MulScalar(100))) }},
		{"TruncatedNormal", func(in input) tensor {
			return first(in.RNG.TruncatedNormal(tenon.Full(in.X.Shape(), -2), in.X.Const(2)))
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			x, rng := tenon.NewRNG(1).Uniform(tenon.NewShape(tenon.F32, 1024, 1024), 0, 1)
			f := tenon.Compile(c.f)
			call := func() {
				y, err := f.Call(b.Context(), input{x, rng})
				if err != nil {
					b.Fatal(err)
				}
				tenon.Release(y)
			}
			call()
			for b.Loop() {
				call()
			}
		})
	}
}
