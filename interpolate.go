package tenon

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
)

// Interpolation says how a value between elements is made.
type Interpolation int

// The interpolations. Each is applied along every axis in turn, so Linear is also bilinear and trilinear.
const (
	Linear Interpolation = iota
	Cubic
	// Nearest takes the nearest element, at a tie the one at an even place. In [Tensor.Interpolate] it is
	// PyTorch's "nearest", which rounds down from the start of each new element.
	Nearest
	// NearestExact is PyTorch's "nearest-exact", which is also Pillow's. Only Interpolate takes it.
	NearestExact
	// Area averages the elements that each new one touches, as adaptive pooling does. Only Interpolate takes it.
	Area
)

// The coefficients of Keys's cubic filter in PyTorch, which follows OpenCV, or Pillow when it antialiases.
const usualCubic, antialiasedCubic = -0.75, -0.5

// mostFilterWidth and mostFactor keep the sizes that come from floats in range.
const mostFilterWidth, mostFactor = 1 << 40, 1 << 40

// InterpolateOptions are the choices of [Tensor.Interpolate].
type InterpolateOptions struct {
	Mode Interpolation
	// AlignCorners lines up the centres of the first and last elements, and not their outer edges.
	AlignCorners bool
	// Antialias widens a Linear or Cubic filter when it shrinks an axis, as Pillow does.
	Antialias bool
	// Scales is PyTorch's scale_factor: one, or one for each axis. It then places the new elements, and gives a size
	// that is [Auto]. By default the ratio of the sizes places them.
	Scales []float64
}

// Interpolate resizes axes, each given with its new size, as torch.nn.functional.interpolate does.
// Nearest and NearestExact take any type, and the other modes floats.
func (t Tensor) Interpolate(o InterpolateOptions, to ...Dim) Tensor {
	return recordSymbolic("Interpolate", func() Tensor {
		o.check(t, len(to))
		axes := make([]Axis, len(to))
		for i, d := range to {
			axes[i] = d.name
		}
		scales, positions := perAxis("Scales", o.Scales, len(to), 0), t.shape.positions(nil, axes)
		sizes, settings := make([]Size, len(to)), o.settings()
		for i, position := range positions {
			sizes[i] = t.newSize(position, to[i], scales[i])
			settings = append(settings, position, sizes[i].current().Value)
		}
		return t.memoized("Interpolate", settings, func(x Tensor) Tensor {
			if o.Mode != Nearest && o.Mode != NearestExact {
				x = x.wide()
			}
			for _, i := range t.resizingOrder(positions, sizes) {
				x = o.resized(x, Axis(positions[i]), sizes[i], scales[i])
				usable(x)
			}
			return x.Cast(t.DType())
		}).namedLike(t.shape.dims())
	}, t)
}

// resizingOrder has the slowest gathers, those along later axes, done on the least data: after the earlier axes
// that shrink, and before those that grow.
func (t Tensor) resizingOrder(positions []int, sizes []Size) []int {
	var shrinking, others []int
	for i, position := range positions {
		// The order rounds differently, so it must not depend on which call was traced.
		if !sizes[i].Varies() && !t.shape.sizeAt(position).Varies() && sizes[i].Int() < t.node.Dims[position] {
			shrinking = append(shrinking, i)
		} else {
			others = append(others, i)
		}
	}
	slices.Reverse(others)
	return append(shrinking, others...)
}

// settings returns the options as numbers, for memoized.
func (o InterpolateOptions) settings() []int {
	numbers := []int{int(o.Mode), 0, 0, len(o.Scales)}
	if o.AlignCorners {
		numbers[1] = 1
	}
	if o.Antialias {
		numbers[2] = 1
	}
	for _, scale := range o.Scales {
		bits := math.Float64bits(scale)
		numbers = append(numbers, int(int32(bits)), int(int32(bits>>32)))
	}
	return numbers
}

func (o InterpolateOptions) check(t Tensor, axes int) {
	switch {
	case axes == 0:
		fault.Raise(ErrValue, "needs an axis and its new size")
	case o.Mode < Linear || o.Mode > Area:
		fault.Raise(ErrValue, "there is no mode %d", o.Mode)
	case o.Mode > Cubic && (o.AlignCorners || o.Antialias):
		fault.Raise(ErrValue, "AlignCorners and Antialias go with Linear and Cubic only")
	case o.AlignCorners && o.Antialias:
		fault.Raise(ErrValue, "AlignCorners and Antialias do not go together")
	case o.Mode != Nearest && o.Mode != NearestExact:
		t.requireKind(dtype.Float)
	}
	for _, scale := range o.Scales {
		if !(scale > 0 && scale <= mostFactor) {
			fault.Raise(ErrValue, "cannot scale by %v", scale)
		}
	}
}

func (t Tensor) newSize(axis int, to Dim, scale float64) Size {
	from, size := Size{t.shape.sizeAt(axis)}, Size{to.symbolic()}
	switch {
	case to.size != Auto || scale == 0:
	case scale == math.Floor(scale):
		size = from.Mul(FixedSize(int(scale)))
	case 1/scale == math.Floor(1/scale) && 1/scale <= mostFactor && math.Log2(scale) == math.Floor(math.Log2(scale)):
		size = from.Div(FixedSize(int(1 / scale)))
	default:
		size = FixedSize(int(min(float64(from.Int())*scale, 1<<62)))
	}
	if size.Less(FixedSize(0)) || from.Less(FixedSize(1)) && !size.Less(FixedSize(1)) {
		fault.Raise(ErrShape, "cannot resize %v to %v", indexedAxis{t.shape, axis}, size)
	}
	return size
}

func (o InterpolateOptions) resized(x Tensor, a Axis, to Size, scale float64) Tensor {
	from := x.SymbolicSize(a)
	if to.Less(FixedSize(1)) {
		return x.Slice(a, 0, 0)
	}
	if change := to.Sub(from); !change.Varies() && change.Int() == 0 && (scale == 0 || scale == 1) {
		return x
	}
	if o.Mode == Area {
		return averaged(x, a, from.Int(), to.Int())
	}
	number := func(size Size) Tensor { return size.Tensor().Cast(F64) }
	places, step := countingTo(to).Cast(F64), number(from).Div(number(to))
	if scale != 0 {
		step = Scalar(1 / scale)
	}
	filter := InterpolateAtOptions{Mode: o.Mode}
	switch {
	case o.Mode == Nearest || o.Mode == NearestExact:
		if o.Mode == NearestExact {
			places = places.AddScalar(0.5)
		}
		// PyTorch's rounding to F32 decides the element at a tie.
		if x.DType() != F64 {
			step = step.Cast(F32).Cast(F64)
		}
		return takeClamped(x, a, places.Mul(step).Cast(F32))
	case o.AlignCorners:
		gaps := number(to).SubScalar(1).MaximumScalar(1)
		return x.InterpolateAt(a, places.Mul(number(from).SubScalar(1)).Div(gaps), filter)
	case o.Antialias:
		if scale == 0 {
			scale = float64(to.Int()) / float64(from.Int())
		}
		coefficient := antialiasedCubic
		filter.Width, filter.ExcludeOutside, filter.CubicCoefficient = max(1/scale, 1), true, &coefficient
	}
	return x.InterpolateAt(a, places.AddScalar(0.5).Mul(step).SubScalar(0.5), filter)
}

// takeClamped takes the element at the whole part of each place, or else the one at the nearer end.
func takeClamped(x Tensor, a Axis, places Tensor) Tensor {
	return x.Take(a, clampedIndices(places, x.SymbolicSize(a)))
}

func clampedIndices(places Tensor, size Size) Tensor {
	return places.Cast(I64).Minimum(size.Sub(FixedSize(1)).Tensor()).MaximumScalar(0)
}

func averaged(x Tensor, a Axis, from, to int) Tensor {
	taps := (from + to - 1) / to
	if from%to != 0 {
		taps++
	}
	scaled := countingTo(FixedSize(to)).Mul(Scalar(from))
	first, end := scaled.Div(Scalar(to)), scaled.Add(Scalar(from+to-1)).Div(Scalar(to))
	sources, trailing := first.Add(countingTo(FixedSize(taps)).Unsqueeze(-1)), x.Rank()-1-int(a)
	terms := takeClamped(x, a, sources).filled(sources.GreaterEqual(end).withTrailing(trailing), 0)
	return terms.Sum(a).Div(end.Sub(first).Cast(x.DType()).withTrailing(trailing))
}

// InterpolateAtOptions are the choices of [Tensor.InterpolateAt].
type InterpolateAtOptions struct {
	Mode Interpolation // Linear, Cubic or Nearest
	// CubicCoefficient is the parameter of Keys's filter. Absent, it is -0.75.
	CubicCoefficient *float64
	// Width stretches the filter by a factor of 1 or more, which smooths away what sparser positions would alias.
	Width float64
	// ExcludeOutside leaves out what the filter covers beyond the ends, where by default the end's element repeats.
	// The other weights grow to make up for it.
	ExcludeOutside bool
}

// InterpolateAt is [Tensor.Take] for a vector of float positions, which may fall between the elements along an axis.
// Element i lies at position i. Both tensors have gradients, and their float types may differ.
func (t Tensor) InterpolateAt(a Axis, positions Tensor, o InterpolateAtOptions) Tensor {
	return recordSymbolic("InterpolateAt", func() Tensor {
		t.requireKind(dtype.Float)
		positions.requireKind(dtype.Float)
		axis := Axis(t.shape.axis(a))
		requireFilter(o.Mode)
		switch {
		case positions.Rank() != 1:
			fault.Raise(ErrShape, "the positions must be a vector, not %v", *positions.shape)
		case o.Width != 0 && !(o.Width >= 1 && o.Width <= mostFilterWidth):
			fault.Raise(ErrValue, "cannot stretch a filter by %v", o.Width)
		case t.node.Dims[axis] == 0 && positions.node.Dims[0] > 0:
			fault.Raise(ErrShape, "%v is empty", indexedAxis{t.shape, int(axis)})
		}
		x := t.positional().wide()
		sources, weights := o.taps(positions.positional().wide(), x.SymbolicSize(axis))
		weights = weights.Cast(x.DType()).withTrailing(x.Rank() - 1 - int(axis))
		return takeClamped(x, axis, sources).Mul(weights).Sum(axis).Cast(t.DType()).namedLike(t.shape.dims())
	}, t, positions)
}

func requireFilter(mode Interpolation) {
	if mode < Linear || mode > Nearest {
		fault.Raise(ErrValue, "the mode must be Linear, Cubic or Nearest, not %d", mode)
	}
}

// taps returns, for a vector of positions, a column of the places that each is made from, and one of their weights.
// Neighbouring results then find theirs side by side.
func (o InterpolateAtOptions) taps(at Tensor, size Size) (sources, weights Tensor) {
	width, radius, coefficient := max(o.Width, 1), 1.0, usualCubic
	if o.Mode == Cubic {
		radius = 2
	}
	if o.CubicCoefficient != nil {
		coefficient = *o.CubicCoefficient
	}
	reach := math.Ceil(radius * width)
	at = clampedBeyond(at, size, reach+1)
	if o.Mode == Nearest {
		return at.Round().Unsqueeze(0), at.affine(0, 1).Unsqueeze(0)
	}
	offsets := countingTo(FixedSize(2 * int(reach))).Cast(at.DType()).AddScalar(1 - reach).Unsqueeze(-1)
	sources = at.Floor().Add(offsets)
	// Abs would have no slope at a whole position.
	distance := sources.Sub(at).Mul(offsets.SubScalar(0.5).Sign()).DivScalar(width)
	weights = distance.affine(-1, 1)
	if o.Mode == Cubic {
		inner, outer := cubicInner(distance, coefficient), cubicOuter(distance, coefficient)
		weights = Where(distance.LessEqualScalar(1), inner, outer)
	}
	weights = weights.filled(distance.GreaterScalar(radius), 0)
	if o.ExcludeOutside {
		weights = weights.filled(liesOutside(sources, size), 0)
	}
	if o.ExcludeOutside || width > 1 {
		weights = weights.Div(weights.Sum(0, Keep))
	}
	return sources, weights
}

// clampedBeyond brings positions that are far outside an axis, or infinite, to margin beyond its ends.
func clampedBeyond(at Tensor, size Size, margin float64) Tensor {
	end := size.Tensor().Cast(at.DType()).AddScalar(margin - 1)
	return Where(at.GreaterEqual(end), end, at.filled(at.LessEqualScalar(-margin), -margin))
}

func liesOutside(places Tensor, size Size) Tensor {
	return places.LessScalar(0).Or(places.GreaterEqual(size.Tensor().Cast(places.DType())))
}

// cubicInner is Keys's filter at distances up to 1, and cubicOuter from there to 2.
func cubicInner(d Tensor, a float64) Tensor { return d.affine(a+2, -a-3).Mul(d).Mul(d).AddScalar(1) }

func cubicOuter(d Tensor, a float64) Tensor {
	left := d.SubScalar(2)
	return d.affine(a, -a).Mul(left).Mul(left)
}
