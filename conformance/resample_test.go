package conformance

import (
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestResample(t *testing.T) {
	resized := func(o tenon.InterpolateOptions) func(tensors) tenon.Tensor {
		return func(in tensors) tenon.Tensor { return in[0].Interpolate(o, tenon.Axis(2).Of(7), tenon.Axis(3).Of(2)) }
	}
	replay(t, "resample", functions{
		"BicubicSecondOrder":     secondOrder(resized(tenon.InterpolateOptions{Mode: tenon.Cubic})),
		"AntialiasedSecondOrder": secondOrder(resized(tenon.InterpolateOptions{Antialias: true})),
		"GridSampleGradients": func(x, grid tenon.Tensor, o tenon.GridSampleOptions) tensors {
			loss := func(in tensors) tenon.Tensor { return in[0].GridSample(in[1], o).Sin().Sum() }
			_, grads := tenon.Grad(loss, tensors{x, grid})
			return grads
		},
		"GridSampleSecondOrder": secondOrder(func(in tensors) tenon.Tensor {
			return in[0].GridSample(in[1], tenon.GridSampleOptions{})
		}),
		"FilteredSecondOrder": secondOrder(func(in tensors) tenon.Tensor {
			o := tenon.STFTOptions{Window: in[1]}
			spectrum := in[0].STFT(0, 8, 2, o)
			return spectrum.Mul(spectrum).ISTFT(0, 1, 8, 2, o)
		}),
	})
}
