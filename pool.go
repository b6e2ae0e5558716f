package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// PoolOptions say how a window moves in [Tensor.MaxPool] and its kin. The zero value lays
// windows side by side over the last axes. A list of numbers has one value for each
// spatial axis, or one for them all.
type PoolOptions struct {
	// Axes are the spatial axes, one for each size of the window. By default they are the last ones.
	Axes []Axis
	// Stride is the distance between windows. By default it is the window's size.
	Stride []int
	// Padding is how far windows may reach past each end. A negative one removes elements.
	Padding []int
	// PaddingAfter, if given, replaces Padding at the far end.
	PaddingAfter []int
	// Same pads so that a size n becomes n/Stride, rounded up. An odd element goes at the far end.
	Same bool
	// Dilation is the distance between a window's elements.
	Dilation []int
	// InputDilation sets the input's elements this far apart, with padding between.
	InputDilation []int
	// Ceil adds a last window that reaches past the padding, unless it would start past the input.
	Ceil bool
	// ExcludePadding has [Tensor.AvgPool] divide by the number of the input's own elements in a window.
	ExcludePadding bool
}

// MaxPool returns the greatest value in each window. NaN wins, and the padding never does:
// a window that holds nothing else gives -Inf, or an integer type's lowest value.
func (t Tensor) MaxPool(window []int, o PoolOptions) Tensor {
	return t.pool("MaxPool", dtype.Ordered, window, o, func(p *pooling, x *ir.Node) *ir.Node {
		if p.gathersGradient(x) {
			return ir.NewCast(p.withGatheredGradient(x), t.node.DType)
		}
		return p.maxima(x, t.node.DType)
	})
}

func (p *pooling) maxima(x *ir.Node, dt dtype.DType) *ir.Node {
	greatest := func(windows *ir.Node, _, _ int) *ir.Node {
		return ir.NewCast(ir.NewReduce(ir.Max, windows, p.within...), dt)
	}
	if y := p.byRegions(x, greatest); y != nil {
		return y
	}
	return ir.NewCast(p.reduced(ir.Max, x), dt)
}

// ArgMaxPool returns, as I64, where [Tensor.MaxPool] finds each value: the first NaN, or else the
// first tie. The positions count through the spatial axes in row-major order, without
// the padding. A window that holds only padding gives -1.
func (t Tensor) ArgMaxPool(window []int, o PoolOptions) Tensor {
	return t.pool("ArgMaxPool", dtype.Ordered, window, o, func(p *pooling, x *ir.Node) *ir.Node {
		ir.Fix(x, p.axes...)
		values := p.windows(x, identityOf(ir.Max, x.DType))
		found := isExtreme(values, ir.NewReduce(ir.Max, values, p.within...), p.within)

		sizes := ir.Pick(x.Dims, p.axes)
		flat := ir.NewReshape(positionsAlong([]int{ir.Product(sizes)}, 0), sizes)
		none := ir.NewConst(flat.DType, nil, dtype.Int(int64(flat.Count())))
		positions := stretchedLike(p.windows(ir.NewBroadcast(flat, p.spatialDims(), p.axes), none), values)
		first := ir.NewReduce(ir.Min, ir.NewSelect(found, positions, stretchedLike(none, values)), p.within...)
		missing := ir.Apply(ir.Equal, first, stretchedLike(none, first))
		return ir.NewCast(ir.NewSelect(missing, ir.Like(first, -1), first), dtype.I64)
	})
}

// AvgPool returns the mean of each window. The padding counts as zeros unless ExcludePadding
// is set; what Ceil adds past it never counts.
func (t Tensor) AvgPool(window []int, o PoolOptions) Tensor {
	return t.pool("AvgPool", dtype.Inexact, window, o, func(p *pooling, x *ir.Node) *ir.Node {
		mean := func(windows *ir.Node, held, counted int) *ir.Node {
			if o.ExcludePadding {
				counted = held
			}
			sums := ir.NewReduce(ir.Add, windows, p.within...)
			return ir.NewCast(ir.ApplyConst(ir.Div, sums, float64(counted)), t.node.DType)
		}
		if y := p.byRegions(x, mean); y != nil {
			return y
		}
		sums := p.reduced(ir.Add, x)
		counts := ir.Like(sums, float64(ir.Product(window)))
		if o.ExcludePadding && p.pads() || p.overhangs() {
			one := identityOf(ir.Mul, x.DType)
			padding := one
			if o.ExcludePadding {
				padding = zeroOf(x.DType)
			}
			ones, sizes := ir.NewBroadcast(one, p.spatialDims(), nil), symbolic.Constants(p.spatialDims())
			for _, axis := range p.axes {
				sizes[axis] = t.shape.sizeAt(axis)
			}
			ir.SettleAs(ones, sizes)
			counted := p.windowsPast(ones, padding, zeroOf(x.DType))
			counts = stretchedLike(ir.NewReduce(ir.Add, counted, p.within...), sums)
		}
		return ir.NewCast(ir.Apply(ir.Div, sums, counts), t.node.DType)
	})
}

// ReduceWindow combines the elements of each window as [Tensor.Reduce] does. Padding needs a
// value that changes nothing, which is known for Tensor.Add, Mul, Maximum, Minimum, And, Or
// and Xor. For any other c, call [Tensor.Pad] first.
func (t Tensor) ReduceWindow(window []int, c Combine, o PoolOptions) Tensor {
	return t.pool("ReduceWindow", dtype.Any, window, o, func(p *pooling, x *ir.Node) *ir.Node {
		body := c.tracedWide(t.node.DType)
		op, _ := body.Known()
		if p.pads() && !slices.Contains([]ir.Op{ir.Add, ir.Mul, ir.Max, ir.Min, ir.And, ir.Or, ir.Xor}, op) {
			fault.Raise(ErrValue, "the Combine has no known identity to pad with; use Pad")
		}
		y := t.combined(body, p.windows(x, identityOf(op, x.DType)), p.within)
		if y.DType.Is(dtype.Float) {
			return ir.NewCast(y, t.node.DType)
		}
		return y
	})
}

func identityOf(op ir.Op, dt dtype.DType) *ir.Node {
	if op == ir.And {
		return ir.Apply(ir.Not, zeroOf(dt))
	}
	return ir.NewConst(dt, nil, ir.Identity(op, dt))
}

// stretchedLike broadcasts x, which has rank 0 or like's, to like's sizes.
func stretchedLike(x, like *ir.Node) *ir.Node {
	return ir.NewBroadcast(x, like.Dims, ir.Span(0, x.Rank()))
}

// pooling is a window's way over a tensor.
type pooling struct {
	rank                 int
	axes, inputs, window []int
	moves                []ir.ConvAxis
	overhang             []int // what Ceil adds past the padding
	within               []int // the axes that windows appends
}

// pool resolves the options, and gives f a value that is F32 or wider if it is a float.
func (t Tensor) pool(
	name string, kind dtype.Kind, window []int, o PoolOptions, f func(p *pooling, x *ir.Node) *ir.Node,
) Tensor {
	return recordSymbolic(name, func() Tensor {
		t.requireKind(kind)
		y := f(newPooling(t.shape, window, o), ir.Widen(t.node))
		s := *t.shape
		s.takeSizes(y)
		return newTensor(y, s)
	}, t)
}

func newPooling(s *Shape, window []int, o PoolOptions) *pooling {
	rank, count := s.Rank(), len(window)
	if count == 0 || count > rank {
		fault.Raise(ErrShape, "a window over %v cannot have %d sizes", *s, count)
	}
	p := &pooling{
		rank:     rank,
		axes:     ir.Span(rank-count, rank),
		window:   window,
		overhang: make([]int, count),
		within:   ir.Span(rank, rank+count),
	}
	if len(o.Axes) > 0 {
		p.axes = s.positions(nil, o.Axes)
		if len(p.axes) != count {
			fault.Raise(ErrShape, "the window has %d sizes for %d axes", count, len(p.axes))
		}
	}
	if len(o.Stride) == 0 {
		o.Stride = window
	}
	p.inputs = ir.Pick(s.sizes(), p.axes)
	p.moves = sliding{o.Stride, o.Dilation, o.InputDilation, o.Padding, o.PaddingAfter, o.Same}.along(s, p.axes, window)
	for i := range p.moves {
		m := &p.moves[i]
		input, extent := ir.Dilated(p.inputs[i], m.InputDilation), ir.Dilated(window[i], m.Dilation)
		length := ir.Padded(input, m.Before, m.After)
		if length < 0 {
			refusePadding(s, p.axes[i], m.Before, m.After)
		}
		size := s.sizeAt(p.axes[i])
		if o.Ceil && size.Varies() && ceilIsPadding(*m, extent, size) {
			p.overhang[i] = m.Stride - 1
			continue
		}
		if o.Ceil && size.Varies() {
			// What Ceil adds depends only on the remainder, once the input is longer than a window and a stride.
			size.Mod(m.Stride).Int()
			if m.InputDilation > 1 || size.Less(symbolic.Of(extent+m.Stride-min(m.Before, 0)-min(m.After, 0))) {
				size.Int()
			}
		}
		positions := m.Positions(p.inputs[i], window[i])
		if o.Ceil && input > 0 {
			positions = ceilPositions(length, extent, m.Stride, m.Before+input)
		}
		if positions == 0 {
			requireWindowFits(s, p.axes[i], window[i], *m)
			continue
		}
		if size.Varies() && !o.Ceil {
			continue
		}
		// Padding that no window reaches would cost a copy for nothing.
		excess := (positions-1)*m.Stride + extent - length
		m.After, p.overhang[i] = max(m.After+min(excess, 0), min(m.After, 0)), max(excess, 0)
	}
	return p
}

// ceilIsPadding reports whether Ceil adds just the window that Stride-1 more elements would, whatever the remainder.
// It does if a whole window fits, and none can start past the input.
func ceilIsPadding(m ir.ConvAxis, extent int, size symbolic.Size) bool {
	return m.InputDilation == 1 && min(m.Before, m.After) >= 0 && m.Stride <= extent-m.After &&
		symbolic.Of(extent-m.Before-m.After).AtMost(size)
}

// ceilPositions counts the windows that fit in length, and one more for what they leave, if it starts before end.
func ceilPositions(length, extent, stride, end int) int {
	whole := ir.Positions(length, extent, stride)
	left := length - extent - (whole-1)*stride
	if left > 0 && (whole == 0 || stride < end) && whole*stride < min(end, length) {
		return whole + 1
	}
	return whole
}

func (p *pooling) overhangs() bool { return slices.Max(p.overhang) > 0 }

// pads reports whether some window may hold padding.
func (p *pooling) pads() bool {
	padded := func(m ir.ConvAxis) bool { return max(m.Before, m.After) > 0 || m.InputDilation > 1 }
	return p.overhangs() || slices.ContainsFunc(p.moves, padded)
}

// spatialDims returns the input's sizes, with 1 for all but the spatial axes.
func (p *pooling) spatialDims() []int {
	dims := slices.Repeat([]int{1}, p.rank)
	for i, axis := range p.axes {
		dims[axis] = p.inputs[i]
	}
	return dims
}

func (p *pooling) reduced(op ir.Op, x *ir.Node) *ir.Node {
	return ir.NewReduce(op, p.windows(x, identityOf(op, x.DType)), p.within...)
}

// windows returns x with the windows' positions for its spatial axes, and the windows' own axes appended.
func (p *pooling) windows(x, padding *ir.Node) *ir.Node { return p.windowsPast(x, padding, padding) }

// windowsPast is windows with another value past the padding.
func (p *pooling) windowsPast(x, padding, past *ir.Node) *ir.Node {
	for i, m := range p.moves {
		x = ir.Pad(x, padding, p.axes[i], m.Before, m.After, m.InputDilation-1)
	}
	for i, axis := range p.axes {
		x = ir.Pad(x, past, axis, 0, p.overhang[i], 0)
	}
	for i, size := range p.window {
		x = p.slide(x, i, size)
	}
	return x
}

// slide replaces spatial axis i by the positions of a window of the given size, and appends the window's axis.
func (p *pooling) slide(x *ir.Node, i, size int) *ir.Node {
	x = ir.NewWindow(x, p.axes[i], size, p.moves[i].Stride, p.moves[i].Dilation)
	return ir.Permute(x, append(ir.OtherAxes(x.Rank(), p.axes[i]+1), p.axes[i]+1))
}
