package export

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

func (b *builder) slice(n *ir.Node, x, start *value, sizes []size) *value {
	axis, step := n.Slicing().Axis, n.Slicing().Step
	switch first := n.Arg(1); {
	case first.Op == ir.Extent:
		return b.sliceAt(x, axis, first.Varying.Numbers[0].Resolved(), sizes[axis], step)
	case start.base.numbers != nil:
		return b.sliceAt(x, axis, symbolic.Of(int(start.base.numbers[0].Int())), sizes[axis], step)
	}
	return b.sliceFrom(x, axis, b.reshape(start.base, []size{one}), sizes[axis], step)
}

// sliceAt takes length elements along an axis, step apart.
func (b *builder) sliceAt(x *value, axis int, start, length size, step int) *value {
	end := start.Add(length.Times(step))
	switch {
	case !x.moves(axis):
		return x.spread(resized(x.sizes, axis, length), ir.Span(0, x.rank())...)
	case step == 1 && length == x.sizes[axis]:
		return x
	case step < 0 && varies(end):
		return b.sliceFrom(x, axis, b.shape(start), length, step)
	case step < 0 && end.Value < 0: // which ONNX would count from the far end
		return b.sliceBetween(x, axis, b.shape(start), b.ints(math.MinInt32), length, step)
	}
	return b.sliceBetween(x, axis, b.shape(start), b.shape(end), length, step)
}

// sliceFrom is sliceAt for a start that is known only when the graph runs.
func (b *builder) sliceFrom(x *value, axis int, start *tensor, length size, step int) *value {
	end := b.apply("Add", start, b.shape(length.Times(step)))
	if step < 0 {
		end = b.apply("Where", b.apply("Less", end, b.ints(0)), b.ints(math.MinInt32), end)
	}
	return b.sliceBetween(x, axis, start, end, length, step)
}

func (b *builder) sliceBetween(x *value, axis int, start, end *tensor, length size, step int) *value {
	return b.along(x, axis, func(t *tensor, at int) *tensor {
		return b.emit("Slice", t.dt, resized(t.sizes, at, length), list(t, start, end, b.ints(at), b.ints(step)))
	}).as(x.dt)
}

func (b *builder) reversed(x *value, axis int) *value {
	return b.sliceAt(x, axis, x.sizes[axis].Plus(-1), x.sizes[axis], -1)
}

func (b *builder) join(axis int, parts ...*value) *value {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part *value) bool { return isZero(part.sizes[axis]) })
	var needed []int
	for _, part := range parts {
		needed = append(needed, part.moving()...)
	}
	needed = append(needed, axis)
	l := commonLayout(parts, axis)
	var tensors []*tensor
	for _, part := range parts {
		tensors = append(tensors, b.laid(part, l, needed...))
	}
	at := slices.Index(l, axis)
	joined := b.concat(at, tensors...)
	return viewOf(joined, l, resized(parts[0].sizes, axis, joined.sizes[at])).as(parts[0].dt)
}

// checkIndex wraps negative indices, and fails the run for one that is out of range.
func (b *builder) checkIndex(n *ir.Node, indices *value) *value {
	length, starts := symbolic.Of(n.IndexRange().Size), symbolic.Of(n.IndexRange().Starts)
	if n.Varying != nil && n.Varying.Numbers != nil {
		length, starts = n.Varying.Numbers[0].Resolved(), n.Varying.Numbers[1].Resolved()
	}
	indices = b.compute(func(x ...*ir.Node) *ir.Node {
		if x[0].DType == dtype.U64 {
			return ir.NewCast(ir.ApplyBits(ir.Min, x[0], math.MaxInt64), dtype.I64)
		}
		return ir.NewCast(x[0], dtype.I64)
	}, indices)
	checked := b.each([]*value{indices}, func(args []*tensor) *tensor {
		x, zero := args[0], b.number(dtype.I64, 0)
		if length != symbolic.Of(0) {
			x = b.apply("Where", b.apply("Less", x, zero), b.apply("Add", x, b.count(length)), x)
		}
		bad := b.apply("Or", b.apply("Less", x, zero), b.apply("GreaterOrEqual", x, b.count(starts)))
		return b.apply("Add", x, b.zeroUnless(bad, cmp.Or(n.IndexRange().Refusal, "index out of range")))
	})
	if length == starts {
		checked.unchecked = indices
	}
	return checked
}

// A selection is the elements of x that a gather reads, or a scatter writes. See [ir.NewGather].
type selection struct {
	x              *value
	walks, indexed []int
	indices        []*value
}

// addressing is a selection in ONNX's terms: one index into some of x's axes, and all of each other axis.
type addressing struct {
	addressed []int // axes of x
	whole     []int // x's other axes
	walkers   []int // the selection's axis for each of those
	index     *value
}

func (b *builder) address(s selection) (a addressing) {
	sizes := s.indices[0].sizes
	for _, axis := range s.x.inOrder(ir.Span(0, s.x.rank())) {
		walker := slices.Index(s.walks, axis)
		isWhole := walker >= 0 && !slices.Contains(s.indexed, axis) && !slices.Contains(s.walks[walker+1:], axis) &&
			sizes[walker] == s.x.sizes[axis] &&
			!slices.ContainsFunc(s.indices, func(index *value) bool { return index.moves(walker) })
		if isWhole {
			a.whole, a.walkers = append(a.whole, axis), append(a.walkers, walker)
		} else {
			a.addressed = append(a.addressed, axis)
		}
	}
	add := func(term *value) {
		if a.index != nil {
			term = b.binary(ir.Add, a.index, term)
		}
		a.index = term
	}
	for _, axis := range a.addressed {
		if a.index != nil && s.x.sizes[axis] != one {
			a.index = b.binary(ir.Mul, a.index, b.sized(sizes, s.x.sizes[axis]))
		}
		for i, indexed := range s.indexed {
			if indexed == axis {
				add(s.indices[i])
			}
		}
		for walker, walked := range s.walks {
			if walked == axis && sizes[walker] != one {
				add(b.iota(sizes, walker))
			}
		}
	}
	return a
}

func (b *builder) gather(s selection) *value {
	sizes := s.indices[0].sizes
	if slices.Contains(s.x.sizes, symbolic.Of(0)) {
		refuse("it reads from an empty tensor")
	}
	if axis := s.indexed[0]; s.isAlong(axis) {
		inputs := list(b.dense(s.x), b.dense(s.indices[0]))
		return whole(b.emit("GatherElements", inputs[0].dt, sizes, inputs, attribute{"axis", axis})).as(s.x.dt)
	}
	a := b.address(s)
	if a.index.unchecked != nil && len(s.indices) == 1 && len(a.addressed) == 1 {
		a.index = a.index.unchecked
	}
	// The whole axes that lie before the addressed ones stay there.
	before := 0
	for before < len(a.whole) && s.x.moves(a.whole[before]) && s.x.axes[a.whole[before]] < s.x.axes[a.addressed[0]] {
		before++
	}
	x := b.laid(s.x, slices.Concat(a.whole[:before], a.addressed, a.whole[before:]), a.addressed...)
	count := symbolic.Product(ir.Pick(s.x.sizes, a.addressed))
	x = b.reshape(x, slices.Replace(slices.Clone(x.sizes), before, before+len(a.addressed), count))
	picks := a.index.layoutWith()
	y := b.take(x, before, a.index.base)
	return viewOf(y, slices.Concat(a.walkers[:before], picks, a.walkers[before:]), sizes).as(s.x.dt)
}

// isAlong reports whether each element has an index of its own along one axis, and keeps its place on the others.
func (s selection) isAlong(axis int) bool {
	index, walks := s.indices[0], ir.Span(0, s.x.rank())
	walks[axis] = none
	return len(s.indices) == 1 && slices.Equal(s.walks, walks) && len(walks) > 1 &&
		slices.Equal(index.sizes, resized(s.x.sizes, axis, index.sizes[axis])) &&
		len(index.moving()) == len(longAxes(index.sizes))
}

// window replaces an axis by those of the windows' positions and of their elements.
func (b *builder) window(x *value, w ir.WindowAttrs, sizes []size) *value {
	at := b.compute(func(i ...*ir.Node) *ir.Node {
		start := ir.ApplyConst(ir.Mul, i[0], float64(w.Step))
		return ir.Apply(ir.Add, start, ir.ApplyConst(ir.Mul, i[1], float64(w.Dilation)))
	}, b.iota(sizes, w.Axis), b.iota(sizes, w.Axis+1))
	walks := slices.Replace(ir.Span(0, x.rank()), w.Axis, w.Axis+1, none, none)
	return b.gather(selection{x, walks, []int{w.Axis}, []*value{at}})
}
