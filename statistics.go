package tenon

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// QuantileMethod says what a quantile is that falls between two elements.
type QuantileMethod int

// The methods, which NumPy and PyTorch name alike.
const (
	QuantileLinear QuantileMethod = iota
	QuantileLower
	QuantileHigher
	QuantileNearest // at a tie, the one at an even place
	QuantileMidpoint
)

// QuantileOptions are the choices of [Tensor.Quantile].
type QuantileOptions struct {
	Method QuantileMethod
}

// Median returns the middle value of floats along axes, or the mean of the middle two, as NumPy does.
// torch.median is [Tensor.Quantile] with [QuantileLower].
func (t Tensor) Median(axes ...Axis) Tensor { return t.quantile("Median", 0.5, QuantileLinear, axes) }

// Quantile returns the value that a fraction q of the floats along axes lies below. It is NaN if any of them is,
// or if there are none. Quantiles of one tensor that are evaluated together share a sort.
func (t Tensor) Quantile(q float64, o QuantileOptions, axes ...Axis) Tensor {
	return t.quantile("Quantile", q, o.Method, axes)
}

func (t Tensor) quantile(name string, q float64, method QuantileMethod, axes []Axis) Tensor {
	return t.reduce(name, dtype.Float, axes, func(x *ir.Node, positions []int) *ir.Node {
		switch {
		case !(q >= 0 && q <= 1):
			fault.Raise(ErrValue, "a quantile lies from 0 to 1, not at %v", q)
		case method < QuantileLinear || method > QuantileMidpoint:
			fault.Raise(ErrValue, "there is no method %d", method)
		case len(positions) == 0:
			return x
		case x.Count() == 0:
			return ir.ApplyConst(ir.Mul, ir.NewReduce(ir.Add, x, positions...), math.NaN())
		}
		rows := t.positional().with(x).MoveLast(axesAt(positions)...)
		rows = rows.Merge(Unnamed, axesAt(ir.Span(t.Rank()-len(positions), t.Rank()))...)
		sorted := rows.Sort(-1, Ascending)
		usable(sorted)
		var result Tensor
		if q == 0.5 { // other quantiles share a plan whatever their q
			result = sorted.memoized(name, []int{int(method)}, func(sorted Tensor) Tensor {
				return quantileOfSorted(sorted, q, method)
			})
		} else {
			result = quantileOfSorted(sorted, q, method)
		}
		usable(result)
		return result.node
	})
}

func quantileOfSorted(sorted Tensor, q float64, method QuantileMethod) Tensor {
	last := sorted.SymbolicSize(-1).Sub(FixedSize(1)).Tensor()
	element := func(place Tensor) Tensor { return sorted.Take(-1, place.Cast(I64)) }
	place := last.Cast(F64).MulScalar(q)
	var value Tensor
	switch method {
	case QuantileLower:
		value = element(place.Floor())
	case QuantileHigher:
		value = element(place.Ceil())
	case QuantileNearest:
		value = element(place.Round())
	default:
		weight := place.Sub(place.Floor()).Cast(sorted.DType())
		if method == QuantileMidpoint {
			weight = weight.Const(0.5)
		}
		value = blend(element(place.Floor()), element(place.Ceil()), weight)
	}
	greatest := element(last)
	return Where(greatest.IsNaN(), greatest, value)
}

// blend goes from low towards high. It is exact between equals, and right where their difference is not finite.
func blend(low, high, weight Tensor) Tensor {
	gap := high.Sub(low)
	mixed := low.Mul(weight.affine(-1, 1)).Add(high.Mul(weight))
	return Where(gap.IsFinite(), low.Add(gap.Mul(weight)), Where(weight.EqualScalar(0), low, mixed))
}

// HistogramOptions are the choices of [Tensor.Histogram].
type HistogramOptions struct {
	// Weights, which broadcast to the values, are added up in place of ones.
	Weights Tensor
}

// Histogram counts, as I64, the elements in each bin between neighbouring edges: an ascending vector of t's type,
// such as [Linspace] gives. A bin holds its lower edge, and the last one its upper edge too.
// NaN and the values outside are left out. The result's axis has the name of the edges'.
func (t Tensor) Histogram(edges Tensor, o HistogramOptions) Tensor {
	return recordSymbolic("Histogram", func() Tensor {
		t.requireKind(dtype.Real)
		requireSameDType(t, edges)
		if edges.Rank() != 1 || edges.Size(0) < 2 {
			fault.Raise(ErrShape, "the edges must be a vector of two or more, not %v", *edges.shape)
		}
		values, bounds, bins := t.positional().Flatten(), edges.positional(), edges.Size(0)-1
		weights := Full(values.SymbolicShape().WithDType(I64), 1)
		if !o.Weights.absent() {
			usable(o.Weights)
			weights = t.with(o.Weights.stretched(t.shape)).positional().Flatten()
		}
		// Slot 0 is for what lies below the edges, and the last slot for what lies above.
		slots := bounds.SearchSorted(0, values, SearchOptions{Right: true})
		slots = slots.filled(values.Equal(bounds.Index(0, -1)), float64(bins))
		return weights.SegmentSum(0, slots, bins+2).Slice(0, 1, bins+1).namedLike(edges.shape.dims())
	}, t, edges)
}

// SegmentSum adds each slice along an axis to the one of count segments that its element of the vector ids picks.
// The segments replace the axis, and keep its name. The ids need no sorting, and are checked as [Tensor.Take]'s
// indices are. An empty segment is 0. The result has the type of [Tensor.Sum]'s.
func (t Tensor) SegmentSum(a Axis, ids Tensor, count int) Tensor {
	return recordSymbolic("SegmentSum", func() Tensor {
		axis := t.shape.axis(a)
		if ids.Rank() != 1 || !ids.shape.sizeAt(0).Equal(t.shape.sizeAt(axis)) {
			fault.Raise(ErrShape, "the ids must be a vector as long as %v, not %v",
				indexedAxis{t.shape, axis}, *ids.shape)
		}
		requireNamesAgree(t.shape, axis, ids.shape, 0)
		if count < 0 {
			fault.Raise(ErrShape, "cannot make %d segments", count)
		}
		terms := t.positional().apply(counted)
		sums := Full(terms.shape.resized(axis, symbolic.Of(count)), 0)
		usable(sums)
		sums = sums.scattered(sums.slicesAt("SegmentSum", axis, ids.positional()), terms, Tensor.Add)
		return sums.stamped(here("SegmentSum")).namedLike(t.shape.dims())
	}, t, ids)
}
