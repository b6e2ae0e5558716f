package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// FFT returns the discrete Fourier transform along axes, or along the last if none is given.
// It takes time n log n for every length n, and is quickest when n has only small factors.
// t is complex or a float: F64 gives C128, and every other float C64.
// In all the transforms, a line that holds a NaN or an infinity, or whose sum overflows, gives NaN in every term.
func (t Tensor) FFT(axes ...Axis) Tensor {
	return recordSymbolic("FFT", func() Tensor { return t.complexFourier(t.fourierAxes(axes), false) }, t)
}

// IFFT undoes [Tensor.FFT]. It divides by the lengths, as NumPy does.
func (t Tensor) IFFT(axes ...Axis) Tensor {
	return recordSymbolic("IFFT", func() Tensor { return t.complexFourier(t.fourierAxes(axes), true) }, t)
}

// RFFT is [Tensor.FFT] of floats, keeping only the first n/2+1 terms along the last of axes.
// The others are their conjugates.
func (t Tensor) RFFT(axes ...Axis) Tensor {
	return recordSymbolic("RFFT", func() Tensor {
		t.requireKind(dtype.Float)
		positions := t.fourierAxes(axes)
		last := len(positions) - 1
		halved := positions[last]
		half := t.fourier(ir.Widen(t.node), halved, ir.Fourier{Length: t.node.Dims[halved], Real: true})
		return half.complexFourier(positions[:last], false)
	}, t)
}

// IRFFT undoes [Tensor.RFFT]. length is the signal's along the last of axes, where t has
// length/2+1 terms: it tells an odd length from an even one. The result is F32 or F64.
func (t Tensor) IRFFT(length int, axes ...Axis) Tensor {
	return recordSymbolic("IRFFT", func() Tensor {
		positions := t.fourierAxes(axes)
		last := len(positions) - 1
		halved := positions[last]
		if length < 1 || t.node.Dims[halved] != length/2+1 {
			fault.Raise(ErrShape, "axis %v of %v does not hold the length/2+1 terms of a signal of length %d",
				t.shape.label(halved), *t.shape, length)
		}
		half := t.complexFourier(positions[:last], true)
		return half.fourier(half.node, halved, ir.Fourier{Length: length, Inverse: true, Real: true})
	}, t)
}

func (t Tensor) fourierAxes(axes []Axis) []int {
	t.requireKind(dtype.Inexact)
	if len(axes) == 0 {
		axes = []Axis{-1}
	}
	positions := t.shape.positions(nil, axes)
	for _, position := range positions {
		if t.node.Dims[position] == 0 {
			fault.Raise(ErrShape, "axis %v of %v is empty", t.shape.label(position), *t.shape)
		}
	}
	return positions
}

func (t Tensor) complexFourier(positions []int, inverse bool) Tensor {
	t = t.with(ir.NewCast(t.node, ir.ComplexOf(t.node.DType)))
	for _, position := range positions {
		t = t.fourier(t.node, position, ir.Fourier{Length: t.node.Dims[position], Inverse: inverse})
	}
	return t
}

// fourier transforms x, which has t's axes, along one of them.
func (t Tensor) fourier(x *ir.Node, position int, kind ir.Fourier) Tensor {
	order := append(ir.OtherAxes(t.Rank(), position), position)
	_, terms := kind.Terms()
	s := t.shape.resized(position, symbolic.Of(terms))
	return newTensor(ir.NewBroadcast(ir.NewFFT(ir.Permute(x, order), kind), s.sizes(), order), s)
}
