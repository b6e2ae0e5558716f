package nn

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon"
)

// Conv is a convolution over one to three spatial axes.
//
// Unless Options.Input lists them, the spatial axes are the input's last, not counting the channels.
// Those come just before them or, if they have a name, anywhere.
type Conv struct {
	Weight  tenon.Tensor `safetensors:"weight"`        // {out, in / groups, window...}
	Bias    tenon.Tensor `safetensors:"bias,optional"` // {out}, or absent
	Options tenon.ConvOptions
}

// NewConv returns a layer whose parameters are uniform within 1/√fan-in. The window has a size for each spatial axis.
func NewConv(rng *tenon.RNG, in, out tenon.Dim, window []int, o tenon.ConvOptions) Conv {
	weight, bias := convParameters("NewConv", rng, weightShape(in, out), out, window, o)
	return Conv{weight, bias, o}
}

// Apply convolves x and adds the bias.
func (c Conv) Apply(x tenon.Tensor) tenon.Tensor {
	return attempt("Conv", func() tenon.Tensor {
		o := withInputAxes(c.Options, x, c.Weight, 1)
		y, channel := x.Conv(castLike(c.Weight, x), o), o.Input[0]
		if len(o.Output) > 0 {
			channel = locate(y, o.Output[0])
		}
		return affine(y, tenon.Tensor{}, c.Bias, channel)
	})
}

// ConvTranspose is the transpose of the [Conv] with the same options, which takes its output's
// sizes to its input's. Same multiplies each size by the stride. For PyTorch's output_padding,
// give a PaddingAfter that is so much less than Padding.
type ConvTranspose struct {
	Weight  tenon.Tensor `safetensors:"weight"`        // {in, out / groups, window...}
	Bias    tenon.Tensor `safetensors:"bias,optional"` // {out}, or absent
	Options tenon.ConvOptions
}

// NewConvTranspose returns a layer whose parameters are drawn as for the Conv from out to in.
func NewConvTranspose(rng *tenon.RNG, in, out tenon.Dim, window []int, o tenon.ConvOptions) ConvTranspose {
	weight, bias := convParameters("NewConvTranspose", rng, weightShape(in, out).Permute(), out, window, o)
	return ConvTranspose{weight, bias, o}
}

// Apply spreads each element of x over a window of the result, and adds the bias.
func (c ConvTranspose) Apply(x tenon.Tensor) tenon.Tensor {
	return attempt("ConvTranspose", func() tenon.Tensor {
		o := withInputAxes(c.Options, x, c.Weight, 0)
		if len(o.InputDilation) > 0 || o.BatchGroups > 1 || len(o.Output) > 0 {
			refuse(tenon.ErrValue, "InputDilation, BatchGroups and Output do not apply")
		}
		channel := o.Input[0]
		if x.Size(channel) != c.Weight.Size(0) {
			refuse(tenon.ErrShape, "%v does not have the channels that the weight %v takes",
				x.Shape(), c.Weight.Shape())
		}
		weight := castLike(c.Weight, x).Rename(0, tenon.Unnamed)
		forward := func(y tenon.Tensor) tenon.Tensor { return y.Conv(weight, o) }
		_, transposed := tenon.VJP(forward, tenon.Full(c.outputShape(x.SymbolicShape(), o), 0))
		y := affine(transposed(x), tenon.Tensor{}, c.Bias, channel)
		if name := c.Weight.Shape().Name(1); name != tenon.Unnamed {
			return y.Rename(channel, name)
		}
		return y
	})
}

func (c ConvTranspose) outputShape(s tenon.Shape, o tenon.ConvOptions) tenon.Shape {
	s = s.Resize(o.Input[0], c.Weight.Size(1)*max(o.Groups, 1))
	for i, axis := range o.Input[1:] {
		stride, before := optionAt(o.Stride, i, 1), optionAt(o.Padding, i, 0)
		covered := (c.Weight.Size(tenon.Axis(i+2))-1)*optionAt(o.Dilation, i, 1) + 1
		size := s.SymbolicSize(axis).Mul(tenon.FixedSize(stride))
		if !o.Same && !s.SymbolicSize(axis).Equal(tenon.FixedSize(0)) {
			size = size.Add(tenon.FixedSize(covered - stride - before - optionAt(o.PaddingAfter, i, before)))
		}
		s = resized(s, axis, size)
	}
	return s
}

// optionAt reads an option for one spatial axis. Tensor.Conv reports a list of the wrong length.
func optionAt(values []int, i, usual int) int {
	if len(values) == 0 {
		return usual
	}
	return values[min(i, len(values)-1)]
}

// withInputAxes spells out o.Input as positions in x, given which axis of the weight meets the channels.
func withInputAxes(o tenon.ConvOptions, x, weight tenon.Tensor, in tenon.Axis) tenon.ConvOptions {
	require(x, weight)
	spatial := weight.Rank() - 2
	switch {
	case len(o.Kernel) > 0:
		refuse(tenon.ErrValue, "the layer's weight has a fixed layout, so Kernel must be empty")
	case spatial < 1 || x.Rank() <= spatial:
		refuse(tenon.ErrShape, "%v and the weight %v need channels and the same spatial axes",
			x.Shape(), weight.Shape())
	case len(o.Input) == 0:
		channel := meeting(x, weight, in, tenon.Axis(-spatial-1))
		o.Input = append([]tenon.Axis{channel}, otherAxes(x, channel)[x.Rank()-1-spatial:]...)
	}
	o.Input = slices.Clone(o.Input)
	for i, axis := range o.Input {
		o.Input[i] = locate(x, axis)
	}
	return o
}

// convParameters takes the weight's two channel axes, of which the second is cut into groups.
func convParameters(
	op string, rng *tenon.RNG, s tenon.Shape, out tenon.Dim, window []int, o tenon.ConvOptions,
) (weight, bias tenon.Tensor) {
	weight = attempt(op, func() tenon.Tensor {
		groups := cmp.Or(o.Groups, 1)
		if groups < 0 || s.Size(0)%groups != 0 || s.Size(1)%groups != 0 {
			refuse(tenon.ErrShape, "cannot cut the channels %v into %d groups", s, groups)
		}
		if len(window) < 1 || len(window) > 3 || slices.Min(window) < 1 {
			refuse(tenon.ErrShape, "the window must have one to three positive sizes, not %v", window)
		}
		s = s.Resize(1, s.Size(1)/groups)
		for _, size := range window {
			s = s.Insert(-1, tenon.Unnamed.Of(size))
		}
		weight, bias = usualParameters(op, rng, s, out)
		return weight
	})
	if weight.Err() != nil {
		return weight, weight
	}
	return weight, bias
}
