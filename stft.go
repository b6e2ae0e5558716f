package tenon

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// STFTOptions are the choices of [Tensor.STFT] and [Tensor.ISTFT]. The zero value has PyTorch's.
type STFTOptions struct {
	// Window is a real vector that multiplies each frame. A shorter one is centred among zeros. Absent, it is all ones.
	Window Tensor
	// Uncentered starts frame i at sample i*hop. By default that is its middle, and the signal's ends are mirrored.
	Uncentered bool
	// ZeroPadded extends the signal of centred frames with zeros instead.
	ZeroPadded bool
	// Normalized divides the transform by the square root of the frame's length.
	Normalized bool
	// TwoSided keeps every bin, as a complex signal needs. By default there are length/2+1.
	TwoSided bool
	// Samples is the length of ISTFT's result, which is cut or padded with zeros. By default the frames decide it.
	Samples int
}

// window returns the window at the frame's length, or the zero Tensor.
func (o STFTOptions) window(length, hop int, dt DType) Tensor {
	if length < 1 || hop < 1 || o.Samples < 0 {
		fault.Raise(ErrValue, "the length and the hop must be positive and Samples not negative, not %d, %d and %d",
			length, hop, o.Samples)
	}
	if o.Window.absent() {
		return o.Window
	}
	window := o.Window.positional()
	window.requireKind(dtype.Float)
	if window.Rank() != 1 || window.Size(0) < 1 || window.Size(0) > length {
		fault.Raise(ErrShape, "the window must be a vector of 1 to %d elements, not %v", length, *o.Window.shape)
	}
	spare := length - window.Size(0)
	return window.Cast(dt).Pad(0, spare/2, spare-spare/2, PadOptions{})
}

// STFT returns the short-time Fourier transform: that of frames of the given length, hop samples apart.
// As in PyTorch, the axis becomes one of frequency bins and then one of frames, which keeps its name.
func (t Tensor) STFT(a Axis, length, hop int, o STFTOptions) Tensor {
	return recordSymbolic("STFT", func() Tensor {
		t.requireKind(dtype.Inexact)
		if t.node.DType.Is(dtype.Complex) && !o.TwoSided {
			fault.Raise(ErrDType, "the complex signal %v needs TwoSided", *t.shape)
		}
		axis, signal := t.shape.axis(a), t.positional().wide()
		window, margin := o.window(length, hop, signal.DType()), length/2
		if o.Uncentered {
			margin = 0
		}
		spare := t.SymbolicSize(a).Sub(FixedSize(length - 2*margin))
		if spare.Less(FixedSize(0)) {
			fault.Raise(ErrShape, "a frame of %d samples does not fit in %v", length, indexedAxis{t.shape, axis})
		}
		padding := PadOptions{Mode: PadReflect}
		if o.ZeroPadded {
			padding.Mode = PadConstant
		}
		signal = signal.MoveLast(Axis(axis)).Pad(-1, margin, margin, padding)
		frames := framed(signal, spare.Div(FixedSize(hop)).Add(FixedSize(1)), length, hop)
		if !window.absent() {
			frames = frames.Mul(window)
		}
		if o.Normalized {
			frames = frames.MulScalar(1 / math.Sqrt(float64(length)))
		}
		transform := Tensor.RFFT
		if o.TwoSided {
			transform = Tensor.FFT
		}
		last := t.Rank()
		order := lists.Insert(ir.Span(0, last-1), axis, last, last-1)
		names := lists.Insert(lists.Clone(t.shape.dims()), axis, Unnamed.Of(0))
		return transform(frames, -1).Permute(axesAt(order)...).namedLike(names)
	}, t)
}

// framed cuts the last axis into frames.
func framed(signal Tensor, count Size, length, hop int) Tensor {
	usable(signal)
	if count.Varies() {
		// The gradient of a window would need a trace for each number of samples left over.
		return signal.Take(-1, framePlaces(count, length, hop))
	}
	last := signal.Rank() - 1
	s := signal.shape.spliced(last, 1, Unnamed.Sized(count), Unnamed.Of(length))
	return newTensor(ir.NewWindow(signal.node, last, length, hop, 1), s).stamped(here("STFT"))
}

// framePlaces returns where in the signal each sample of each frame is.
func framePlaces(frames Size, length, hop int) Tensor {
	return countingTo(frames).Mul(Scalar(hop)).Unsqueeze(-1).Add(countingTo(FixedSize(length)))
}

// ISTFT undoes [Tensor.STFT], given the same length, hop and options. The axis of bins goes, and that of frames becomes
// the signal's, which is complex only with TwoSided. A sample that every window misses, or weighs at 0, is 0.
func (t Tensor) ISTFT(bins, frames Axis, length, hop int, o STFTOptions) Tensor {
	return recordSymbolic("ISTFT", func() Tensor {
		t.requireKind(dtype.Complex)
		axes := t.shape.positions(nil, []Axis{frames, bins})
		window := o.window(length, hop, DType(t.node.DType.Part()))
		terms, count := length/2+1, t.SymbolicSize(frames)
		if o.TwoSided {
			terms = length
		}
		if t.Size(bins) != terms || count.Less(FixedSize(1)) {
			fault.Raise(ErrShape, "frames of %d samples need %d bins and at least one frame, not %v",
				length, terms, *t.shape)
		}
		if window.absent() {
			window = Ones(DType(t.node.DType.Part()), length)
		}
		pieces := t.positional().MoveLast(axesAt(axes)...)
		if o.TwoSided {
			pieces = pieces.IFFT(-1)
		} else {
			pieces = pieces.IRFFT(length, -1)
		}
		if o.Normalized {
			pieces = pieces.MulScalar(math.Sqrt(float64(length)))
		}
		envelope := overlapAdded(window.Mul(window).Expand(Unnamed.Sized(count)).SwapAxes(0, 1), hop)
		envelope = envelope.filled(envelope.EqualScalar(0), 1).Cast(pieces.DType())
		signal := o.trimmed(overlapAdded(pieces.Mul(window.Cast(pieces.DType())), hop).Div(envelope), length)

		s, position := t.shape.without(axes[1]), axes[0]
		if axes[1] < position {
			position--
		}
		order := lists.Insert(ir.Span(0, s.Rank()-1), position, s.Rank()-1)
		return signal.Permute(axesAt(order)...).namedLike(s.dims())
	}, t)
}

// overlapAdded lays the frames along the last two axes hop samples apart, and adds them.
func overlapAdded(frames Tensor, hop int) Tensor {
	usable(frames)
	count, length, axis := frames.SymbolicSize(-2), frames.Size(-1), frames.Rank()-2
	samples := count.Sub(FixedSize(1)).Mul(FixedSize(hop)).Add(FixedSize(length))
	sums := Full(frames.shape.spliced(axis, 2, Unnamed.Sized(samples)), 0)
	places := framePlaces(count, length, hop)
	usable(sums, places)
	return sums.scattered(sums.slicesAt("ISTFT", axis, places), frames, Tensor.Add).stamped(here("ISTFT"))
}

// trimmed takes off the padding of centred frames, and cuts or pads the signal to the length that was asked for.
func (o STFTOptions) trimmed(signal Tensor, length int) Tensor {
	margin := length / 2
	if o.Uncentered {
		margin = 0
	}
	if o.Samples == 0 {
		return signal.Pad(-1, -margin, -margin, PadOptions{})
	}
	return signal.Pad(-1, -margin, o.Samples+margin-signal.Size(-1), PadOptions{})
}
