package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// GridSampleOptions are the choices of [Tensor.GridSample]. The zero value has PyTorch's.
type GridSampleOptions struct {
	Mode Interpolation // Linear, Cubic or Nearest
	// Padding is what lies outside: zeros for PadConstant, PyTorch's "border" for PadEdge, or PadReflect.
	Padding PadMode
	// AlignCorners puts -1 and 1, and the mirrors of PadReflect, at the centres of the first and last elements
	// and not at their outer edges.
	AlignCorners bool
	// Pixels has the grid count elements from 0, and not run from -1 to 1.
	Pixels bool
}

// GridSample interpolates t at points, as torch.nn.functional.grid_sample does. t is {batch, channel, spatial...},
// with one to three spatial axes. The grid is {batch, points..., coordinate}, where the first coordinate is along
// t's last axis. The result is {batch, channel, points...}. Both tensors have gradients, and their float types may
// differ. A coordinate that is NaN gives NaN.
func (t Tensor) GridSample(grid Tensor, o GridSampleOptions) Tensor {
	return recordSymbolic("GridSample", func() Tensor {
		o.check(t, grid)
		x, points, spatial := t.positional().wide(), grid.positional().wide(), t.Rank()-2
		taps := make([][]gridTap, spatial)
		for i := range taps {
			taps[i] = o.taps(points.Index(-1, spatial-1-i), x.SymbolicSize(Axis(2+i)))
		}
		dims := lists.Concat(t.shape.dims()[:2], grid.shape.dims()[1:grid.Rank()-1])
		if !dims[0].named() {
			dims[0].name = grid.shape.axes[0].name
		}
		result := Full(shapeOf(x.DType(), dims), 0).positional().SymbolicShape()
		return x.sampled(result, taps).Cast(t.DType()).namedLike(dims)
	}, t, grid)
}

func (o GridSampleOptions) check(t, grid Tensor) {
	t.requireKind(dtype.Float)
	grid.requireKind(dtype.Float)
	requireFilter(o.Mode)
	switch spatial := t.Rank() - 2; {
	case o.Padding < PadConstant || o.Padding > PadReflect:
		fault.Raise(ErrValue, "the padding must be PadConstant, PadEdge or PadReflect, not %d", o.Padding)
	case spatial < 1 || spatial > 3 || slices.Contains(t.node.Dims[2:], 0):
		fault.Raise(ErrShape, "needs a batch, channels and 1 to 3 spatial axes that are not empty, not %v", *t.shape)
	case grid.Rank() < 2 || grid.Size(-1) != spatial:
		fault.Raise(ErrShape, "the grid for %v needs a batch, and a last axis of %d, not %v",
			*t.shape, spatial, *grid.shape)
	case !t.shape.sizeAt(0).Equal(grid.shape.sizeAt(0)):
		sizeMismatch(t.shape, 0, grid.shape, 0)
	}
	requireNamesAgree(t.shape, 0, grid.shape, 0)
}

// gridTap is, for every point, one of the elements along an axis that it is made from.
type gridTap struct {
	index, weight Tensor
	size          Tensor // of the axis
	outside       Tensor // absent unless the padding is zeros
}

func (o GridSampleOptions) taps(at Tensor, size Size) []gridTap {
	// The grid's range covers span elements from start.
	start, span := -0.5, size.Tensor().Cast(at.DType())
	if o.AlignCorners {
		start, span = 0, span.SubScalar(1)
	}
	if !o.Pixels {
		at = at.AddScalar(1).Mul(span.MulScalar(0.5)).AddScalar(start)
	}
	// As in PyTorch, the cubic filter pads its taps, and the others move the point.
	const pastEveryTap = 3
	switch {
	case o.Padding == PadConstant, o.Padding == PadEdge && o.Mode == Cubic:
		at = clampedBeyond(at, size, pastEveryTap)
	case o.Padding == PadEdge:
		at = clampedBeyond(at, size, 0)
	case o.Mode != Cubic:
		at = clampedBeyond(mirrored(at, start, span), size, 0)
	}
	first, weights := filterWeights(o.Mode, at)
	taps := make([]gridTap, len(weights))
	for i, weight := range weights {
		place := first.AddScalar(float64(i))
		if o.Padding == PadConstant {
			taps[i].outside = liesOutside(place, size)
		} else if o.Padding == PadReflect && o.Mode == Cubic {
			place = mirrored(place, start, span)
		}
		taps[i].index, taps[i].weight, taps[i].size = clampedIndices(place, size), weight, size.Tensor()
	}
	return taps
}

// filterWeights returns the first of the neighbouring places that at is made from, and the weight of each.
func filterWeights(mode Interpolation, at Tensor) (first Tensor, weights []Tensor) {
	if mode == Nearest {
		return at.Round(), []Tensor{at.affine(0, 1)}
	}
	below := at.Floor()
	past := at.Sub(below)
	short := past.affine(-1, 1)
	if mode == Linear {
		return below, []Tensor{short, past}
	}
	return below.SubScalar(1), []Tensor{
		cubicOuter(past.AddScalar(1), usualCubic), cubicInner(past, usualCubic),
		cubicInner(short, usualCubic), cubicOuter(short.AddScalar(1), usualCubic),
	}
}

// mirrored folds positions back and forth into a span from start.
func mirrored(at Tensor, start float64, span Tensor) Tensor {
	period := span.MulScalar(2).MaximumScalar(1)
	phase := at.SubScalar(start).Mod(period)
	return Where(phase.Greater(span), period.Sub(phase), phase).AddScalar(start)
}

// fewestChannelsLast is the number of channels from which it pays to store them together, and read them as vectors.
const fewestChannelsLast = 8

func (t Tensor) sampled(result Shape, taps [][]gridTap) Tensor {
	pixels := t.Merge(Unnamed, axesAt(ir.Span(2, t.Rank()))...).SwapAxes(1, 2)
	stored := func(x Tensor) Tensor {
		if t.node.Dims[1] < fewestChannelsLast {
			return x
		}
		return x.apply(ir.NewCopy)
	}
	result.usable()
	last := result.Rank() - 1
	order := lists.Insert(ir.Span(0, last), 1, last)
	return stored(stored(pixels).sumOfTaps(result.MoveLast(1), Scalar(0), taps)).Permute(axesAt(order)...)
}

// sumOfTaps interpolates t, which is {batch, place, channel}, along the spatial axes that are left.
// start is the place that the taps of the earlier ones lead to.
func (t Tensor) sumOfTaps(result Shape, start Tensor, left [][]gridTap) (sum Tensor) {
	if len(left) == 0 {
		usable(t, start)
		last := result.Rank() - 1
		s := selection{shape: result, walks: slices.Repeat([]int{-1}, last+1)}
		s.walks[0], s.walks[last] = 0, 2
		s.index(1, start.node, ir.Span(0, last))
		return t.gathered(s).stamped(here("GridSample"))
	}
	for i, tap := range left[0] {
		term := t.sumOfTaps(result, start.Mul(tap.size).Add(tap.index), left[1:])
		if !tap.outside.absent() {
			term = term.filled(tap.outside.Unsqueeze(-1), 0) // a weight of 0 would let an infinity at the edge through
		}
		term = term.Mul(tap.weight.Cast(t.DType()).Unsqueeze(-1))
		if i > 0 {
			term = sum.Add(term)
		}
		sum = term
	}
	return sum
}
