package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// Along an axis whose size varies, Resize computes its sources in the graph, since a table would fix it.

// varyingStretch is a stretch whose scale is 0 if it is the ratio of the sizes.
type varyingStretch struct {
	from, to tenon.Size
	scale    float64
}

// servesManySizes reports whether the attributes are those that exporters write.
func (r resizer) servesManySizes() bool {
	rare := []string{"tf_crop_and_resize", "half_pixel_symmetric"}
	return !r.antialias && !slices.Contains(rare, r.coordinates)
}

// varyingByScales returns nil if an axis that varies has a scale whose product must be rounded as a float.
func varyingByScales(x tensor, axes []axis, scales []float64) (stretches []varyingStretch) {
	for i, scale := range scales {
		from, numerator := x.SymbolicSize(axes[i]), scale*largestDenominator
		if !from.Varies() {
			to := byScales(x, axes[i:i+1], scales[i:i+1])[0].to
			stretches = append(stretches, varyingStretch{from, tenon.FixedSize(to), scale})
			continue
		}
		if numerator != math.Floor(numerator) || numerator < 1 || numerator > largestNumerator {
			return nil
		}
		exact := fraction{tenon.FixedSize(int(numerator)), largestDenominator}
		for exact.denominator > 1 && exact.numerator.Int()%2 == 0 {
			exact = fraction{tenon.FixedSize(exact.numerator.Int() / 2), exact.denominator / 2}
		}
		exact.numerator = exact.numerator.Mul(from)
		if scale != 1 && !exact.isSmall() {
			return nil
		}
		stretches = append(stretches, varyingStretch{from, exact.floor().numerator, scale})
	}
	return stretches
}

func varyingBySizes(x tensor, axes []axis, sizes []tenon.Size) (stretches []varyingStretch) {
	for i, size := range sizes {
		s := varyingStretch{from: x.SymbolicSize(axes[i]), to: size}
		// A factor that holds by the formulas, and not only in this call, needs no guard.
		for factor := 1; factor <= mostRepeats; factor++ {
			rest := size.Sub(s.from.Mul(tenon.FixedSize(factor)))
			if !rest.Varies() && rest.Int() == 0 {
				s.scale = float64(factor)
			}
		}
		if s.scale == 0 && size.Equal(s.from) {
			s.scale = 1
		}
		stretches = append(stretches, s)
	}
	return stretches
}

// mostRepeats is the largest whole factor that is looked for between two sizes.
const mostRepeats = 32

// resizedVarying returns the zero Tensor if nothing varies, or if the sizes must be fixed.
func (r resizer) resizedVarying(e *evaluation, input tensor, axes []axis, stretches []varyingStretch) tensor {
	varies := func(s varyingStretch) bool { return anyVaries(s.from, s.to) }
	isEmpty := func(s varyingStretch) bool { return s.from.Less(sizeOne) || s.to.Less(sizeOne) }
	if !r.servesManySizes() || !slices.ContainsFunc(stretches, varies) || slices.ContainsFunc(stretches, isEmpty) {
		return tensor{}
	}
	x := r.computed(input)
	for i, s := range stretches {
		switch {
		case s.scale == 1:
		case !varies(s):
			fixed := between(s.from.Int(), s.to.Int())
			fixed.scale = cmp.Or(s.scale, fixed.scale)
			x = r.resized(e, x, axes[i:i+1], []stretch{fixed})
		case r.repeats(s.scale):
			x = x.RepeatEach(axes[i], int(s.scale))
		default:
			x = r.sampledChannelsLast(x, axes[i], s)
		}
	}
	return x.Cast(input.DType())
}

// repeats reports whether a scale makes so many copies of each element, at any size.
func (r resizer) repeats(scale float64) bool {
	if r.mode != "nearest" || r.coordinates == "align_corners" {
		return false
	}
	if scale != math.Floor(scale) || scale < 1 || scale > mostRepeats {
		return false
	}
	// The middle one of three elements, which no clamping reaches, stands for all.
	factor := int(scale)
	s := stretch{from: 3, to: 3 * factor, scale: scale, end: 1}
	return r.nearest(r.source(factor, s), s) == 1 && r.nearest(r.source(2*factor-1, s), s) == 1
}

// fewestChannelsLast is the number of channels that fill a vector.
const fewestChannelsLast = 8

// sampledChannelsLast works in the layout of the convolutions around it. Otherwise they would read
// channels that are a power of two apart, at the bounds, and so compete for one set of the cache.
func (r resizer) sampledChannelsLast(x tensor, a axis, s varyingStretch) tensor {
	rank := x.Rank()
	if a < 2 || x.SymbolicSize(1).Varies() || x.Size(1) < fewestChannelsLast {
		return r.sampled(x, a, s)
	}
	return moved(r.sampled(moved(x, 1, rank-1), a-1, s), rank-1, 1)
}

func (r resizer) sampled(x tensor, a axis, s varyingStretch) tensor {
	if r.mode != "nearest" {
		return x.InterpolateAt(a, r.sources(s), r.filter())
	}
	nearest := r.allNearest(r.sources(s), s).Cast(tenon.I64)
	return x.Take(a, nearest.Minimum(sizeTensor(s.from.Sub(sizeOne))).MaximumScalar(0))
}

// sources is source for every place, as F64.
func (r resizer) sources(s varyingStretch) tensor {
	number := func(size tenon.Size) tensor { return sizeTensor(size).Cast(tenon.F64) }
	at, scale := indicesTo(s.to).Cast(tenon.F64), tenon.Scalar(s.scale)
	if s.scale == 0 {
		scale = number(s.to).Div(number(s.from)).Cast(tenon.F32).Cast(tenon.F64)
	}
	scaled := func(t tensor) tensor { return t.Div(scale).Cast(tenon.F32).Cast(tenon.F64) }
	switch {
	case r.coordinates == "asymmetric":
		return scaled(at)
	case r.coordinates == "tf_half_pixel_for_nn":
		return scaled(at.AddScalar(0.5))
	case r.coordinates != "half_pixel" && s.to.Equal(sizeOne):
		return at
	case r.coordinates == "align_corners":
		return at.Mul(number(s.from.Sub(sizeOne))).Div(number(s.to.Sub(sizeOne)))
	}
	return scaled(at.AddScalar(0.5)).SubScalar(0.5)
}

// allNearest is nearest for a tensor of sources.
func (r resizer) allNearest(at tensor, s varyingStretch) tensor {
	switch {
	case r.rounding == "floor", r.rounding == "" && s.scale >= 1:
		return at.Floor()
	case r.rounding == "round_prefer_floor":
		return at.SubScalar(0.5).Ceil()
	case r.rounding == "round_prefer_ceil":
		return at.AddScalar(0.5).Floor()
	}
	return at.Ceil()
}
