package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// mostTaps bounds a table of interpolation weights, which is built on the host.
const mostTaps = 1 << 24

// tapTable gives each place along an axis the same number of weighted sources.
type tapTable struct {
	evaluation   *evaluation
	places, taps int
	sources      []int
	weights      []float64
}

func (e *evaluation) newTapTable(places, taps int) *tapTable {
	if places < 0 || taps < 1 || places > mostTaps/taps {
		fail("%d places from %d elements each are outside the limit of %d", places, taps, mostTaps)
	}
	count := places * taps
	return &tapTable{e, places, taps, allocate[int](e, count)[:0], allocate[float64](e, count)[:0]}
}

func (t *tapTable) add(source, size int, weight float64) {
	t.evaluation.step(1)
	t.sources, t.weights = append(t.sources, min(max(source, 0), size-1)), append(t.weights, weight)
}

// weighted replaces an axis of x by places and then taps.
func (t *tapTable) weighted(x tensor, a axis) tensor {
	check(x.Err())
	sizes := append([]int{t.places, t.taps}, slices.Repeat([]int{1}, x.Rank()-1-int(a))...)
	taken := x.Take(a, tenon.FromSlice(t.sources, t.places, t.taps))
	return taken.Mul(tenon.FromSlice(t.weights, sizes...).Cast(x.DType()))
}

// resizer holds the attributes of Resize.
type resizer struct {
	mode, coordinates, rounding string
	cubic, outside              float64
	antialias, excludeOutside   bool
}

// stretch is what happens to one axis. start and end are the region, as fractions.
type stretch struct {
	from, to          int
	scale, start, end float64
}

// source returns where in the input a place of the output is.
func (r resizer) source(place int, s stretch) float64 {
	at, exact, final := float64(place), s.scale*float64(s.from), float64(s.from-1)
	switch r.coordinates {
	case "asymmetric":
		return float64(float32(at / s.scale))
	case "tf_half_pixel_for_nn":
		return float64(float32((at + 0.5) / s.scale))
	case "align_corners":
		if s.to == 1 {
			return 0
		}
		return at * final / float64(s.to-1)
	case "tf_crop_and_resize":
		if s.to == 1 {
			return (s.start + s.end) * final / 2
		}
		return s.start*final + at*(s.end-s.start)*final/float64(s.to-1)
	case "half_pixel_symmetric":
		shift := float64(s.from) / 2 * (1 - float64(s.to)/exact)
		return float64(float32(shift+(at+0.5)/s.scale)) - 0.5
	case "pytorch_half_pixel":
		if s.to == 1 {
			return 0
		}
	}
	// Rounding to F32 keeps a tie a tie, when the scale is one that a float holds inexactly.
	return float64(float32((at+0.5)/s.scale)) - 0.5
}

func (r resizer) nearest(at float64, s stretch) int {
	switch {
	case r.rounding == "floor", r.rounding == "" && s.scale >= 1:
		return int(math.Floor(at))
	case r.rounding == "round_prefer_floor":
		return int(math.Ceil(at - 0.5))
	case r.rounding == "round_prefer_ceil":
		return int(math.Floor(at + 0.5))
	}
	return int(math.Ceil(at))
}

// usualCubic is the coefficient of the cubic filter in PyTorch and OpenCV.
const usualCubic = -0.75

func (r resizer) filter() tenon.InterpolateAtOptions {
	return tenon.InterpolateAtOptions{
		Mode: interpolations[r.mode], CubicCoefficient: &r.cubic, ExcludeOutside: r.excludeOutside,
	}
}

func (r resizer) interpolated(e *evaluation, x tensor, a axis, s stretch) tensor {
	filter := r.filter()
	if r.antialias && s.to > 0 {
		filter.Width = max(1/s.scale, 1)
	}
	if s.to < 0 || s.to > mostTaps {
		fail("%d places are outside the limit of %d", s.to, mostTaps)
	}
	positions := allocate[float64](e, s.to)
	for place := range positions {
		e.step(1)
		positions[place] = r.source(place, s)
	}
	return x.InterpolateAt(a, tenon.Wrap(positions), filter)
}

func (r resizer) picked(e *evaluation, x tensor, a axis, s stretch) tensor {
	table, repeats := e.newTapTable(s.to, 1), s.from > 0 && s.to%s.from == 0
	for place := range s.to {
		table.add(r.nearest(r.source(place, s), s), s.from, 1)
		repeats = repeats && table.sources[place] == place/(s.to/s.from)
	}
	if repeats {
		return x.RepeatEach(a, s.to/s.from)
	}
	return x.Take(a, tenon.FromSlice(table.sources))
}

// computed returns x in the type that interpolation works in.
func (r resizer) computed(x tensor) tensor {
	if r.mode != "nearest" && x.DType() != tenon.F64 {
		return x.Cast(tenon.F32)
	}
	return x
}

func (r resizer) resized(e *evaluation, input tensor, axes []axis, stretches []stretch) tensor {
	x, inside, crops := r.computed(input), tenon.Scalar(true), r.coordinates == "tf_crop_and_resize"
	// Gathers along the last axis are the slowest, so they come when there is the least data.
	inOrder := slices.All(stretches)
	if last := len(stretches) - 1; last > 0 && stretches[last].to > stretches[last].from {
		inOrder = slices.Backward(stretches)
	}
	for i, s := range inOrder {
		switch {
		case s.from == s.to && s.scale == 1 && !crops:
		case r.mode == "nearest":
			x = r.picked(e, x, axes[i], s)
		default:
			x = r.interpolated(e, x, axes[i], s)
		}
		if crops {
			isInside := allocate[bool](e, s.to)
			for place := range isInside {
				e.step(1)
				isInside[place] = r.source(place, s) >= 0 && r.source(place, s) <= float64(s.from-1)
			}
			inside = inside.And(along(tenon.FromSlice(isInside), axes[i], input.Rank()))
		}
	}
	if crops {
		x = tenon.Where(inside, x, tenon.Scalar(r.outside).Cast(x.DType()))
	}
	if r.mode == "cubic" && !input.DType().IsFloat() {
		x = x.Round()
	}
	return x.Cast(input.DType())
}

func byScales(x tensor, axes []axis, scales []float64) []stretch {
	stretches := make([]stretch, len(axes))
	for i, scale := range scales {
		from := x.Size(axes[i])
		to := float64(float32(scale * float64(from)))
		if !(scale > 0) || to > mostTaps {
			fail("cannot scale %v by %v", x.Shape(), scales)
		}
		stretches[i] = stretch{from: from, to: int(to), scale: scale, end: 1}
	}
	return stretches
}

// between rounds the scale as ONNX Runtime and PyTorch do, which decides the nearest element at a tie.
func between(from, to int) stretch {
	return stretch{from: from, to: to, scale: float64(float32(to) / float32(from)), end: 1}
}

func bySizes(x tensor, axes []axis, sizes []int, policy string) []stretch {
	stretches := make([]stretch, len(axes))
	for i, size := range sizes {
		stretches[i] = between(x.Size(axes[i]), size)
	}
	if policy != "stretch" {
		scales := mapped(stretches, func(s stretch) float64 { return float64(s.to) / float64(s.from) })
		scale := slices.Min(scales)
		if policy == "not_smaller" {
			scale = slices.Max(scales)
		}
		for i, s := range stretches {
			stretches[i].scale, stretches[i].to = scale, int(scale*float64(s.from)+0.5)
		}
	}
	return stretches
}

// upsample is also Resize at opset 10.
func upsample(a *attributes) function {
	r := resizer{mode: a.choice("mode", "nearest", "linear"), coordinates: "asymmetric"}
	var fixed []float64
	if len(a.node.inputs) == 1 {
		fixed = a.require("scales").floats("scales")
	}
	return func(c *call) tensor {
		x, scales := c.in(0), append(c.floats(1), fixed...)
		axes := axesOrAll(nil, x.Rank(), x.Rank())
		if len(scales) != len(axes) {
			fail("%v needs a scale for each axis, not %v", x.Shape(), scales)
		}
		if y := r.resizedVarying(c.evaluation, x, axes, varyingByScales(x, axes, scales)); present(y) {
			return y
		}
		return r.resized(c.evaluation, x, axes, byScales(x, axes, scales))
	}
}

func resize(a *attributes) function {
	if a.opset < 11 {
		return upsample(a)
	}
	r := resizer{
		mode: a.choice("mode", "nearest", "linear", "cubic"),
		coordinates: a.choice("coordinate_transformation_mode",
			"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
			"align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
		rounding: a.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
		cubic:    a.float("cubic_coeff_a", usualCubic), outside: a.float("extrapolation_value", 0),
		antialias: a.flag("antialias"), excludeOutside: a.flag("exclude_outside"),
	}
	list, policy := a.ints("axes"), a.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	return func(c *call) tensor {
		x, scales, sizes := c.in(0), c.floats(2), c.sizeList(3)
		axes := span(0, x.Rank())
		if list != nil {
			axes = axesOf(list, x.Rank())
		}
		if len(scales)+len(sizes) != len(axes) || len(scales) > 0 == (len(sizes) > 0) {
			fail("%d axes need as many scales or sizes, not %v and %v", len(axes), scales, sizes)
		}
		varying := varyingByScales(x, axes, scales)
		if len(sizes) > 0 && policy == "stretch" {
			varying = varyingBySizes(x, axes, sizes)
		}
		if y := r.resizedVarying(c.evaluation, x, axes, varying); present(y) {
			return y
		}
		stretches := byScales(x, axes, scales)
		if len(sizes) > 0 {
			stretches = bySizes(x, axes, c.ints(3), policy)
		}
		if r.coordinates == "tf_crop_and_resize" {
			region := c.readFloats(c.in(1).Reshape(2, len(axes)))
			for i := range stretches {
				stretches[i].start, stretches[i].end = region[i], region[len(axes)+i]
			}
		}
		return r.resized(c.evaluation, x, axes, stretches)
	}
}
