package tenon

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// scattered combines updates, which broadcast to the selection's shape, into t.
func (t Tensor) scattered(s selection, updates Tensor, c Combine) Tensor {
	requireSameDType(t, updates)
	return t.with(s.combine(t.node, updates.spread(&s.shape), c.traced(t.node.DType)))
}

// combine is write for a function that may have captures.
func (s selection) combine(x, updates *ir.Node, c ir.Combiner) *ir.Node {
	if len(c.Captures) == 0 {
		return s.write(x, updates, c.Func)
	}
	ir.FixAll(x)
	target := s.anchor(x)
	return ir.NewReshape(c.ScatterInTurn(target, updates, s.walks, s.indexed, s.indices...), x.Dims)
}

// spread is stretched for a target whose names come from several tensors, so that it
// may be fully named when t is not, or the other way round. Such a t must have every axis.
func (t Tensor) spread(target *Shape) *ir.Node {
	if t.Rank() == target.Rank() && t.shape.FullyNamed() != target.FullyNamed() {
		return ir.NewBroadcast(t.node, target.sizes(), fit(t.shape, target, placement(t.shape, target, false)))
	}
	return t.stretched(target)
}

// Put is the mirror of [Tensor.Take], as torch.index_add and index_copy are: it returns t with updates combined
// by c into the whole slices that indices name along an axis. The updates broadcast to the shape that Take would give.
//
// Updates that meet apply in order, so with [Overwrite] the last wins. A negative index
// wraps once, and any other out of range is an [ErrIndex] at evaluation. In all the scatters,
// F16, BF16 and F8 combine in F32, and each element is rounded once.
func (t Tensor) Put(a Axis, indices, updates Tensor, c Combine) Tensor {
	return recordSymbolic("Put", func() Tensor {
		return t.scattered(t.slicesAt("Put", t.shape.axis(a), indices), updates, c)
	}, t, indices, updates)
}

// PutAlong is the mirror of [Tensor.TakeAlong], as torch.scatter is: the indices have t's rank, and each
// names one element. The updates broadcast to their shape, and combine as in [Tensor.Put].
func (t Tensor) PutAlong(a Axis, indices, updates Tensor, c Combine) Tensor {
	return recordSymbolic("PutAlong", func() Tensor {
		return t.scattered(t.updatedElements("PutAlong", t.shape.axis(a), indices, updates), updates, c)
	}, t, indices, updates)
}

// Scatter is [Tensor.PutAlong] if the indices have t's rank, and [Tensor.Put] with other indices or with
// updates of a higher rank. Code that meets tensors of several ranks should call the one that it means.
func (t Tensor) Scatter(a Axis, indices, updates Tensor, c Combine) Tensor {
	return recordSymbolic("Scatter", func() Tensor {
		return t.scattered(t.atIndices("Scatter", t.shape.axis(a), indices, updates), updates, c)
	}, t, indices, updates)
}

// atIndices returns what Scatter writes.
func (t Tensor) atIndices(op string, axis int, indices, updates Tensor) selection {
	elementwise := indices.Rank() == t.Rank() && updates.Rank() <= t.Rank()
	if elementwise && t.shape.FullyNamed() && indices.shape.FullyNamed() {
		others := t.shape.without(axis)
		unindexed := func(d Dim) bool { return indexOfName(indices.shape.dims(), d.name) < 0 }
		elementwise = !slices.ContainsFunc(others.dims(), unindexed)
	}
	if !elementwise {
		return t.slicesAt(op, axis, indices)
	}
	return t.updatedElements(op, axis, indices, updates)
}

// updatedElements is elementsAt, with a check that each update has an index.
func (t Tensor) updatedElements(op string, axis int, indices, updates Tensor) selection {
	s := t.elementsAt(op, axis, indices)
	if updates.Rank() == t.Rank() {
		for i, target := range placement(updates.shape, &s.shape, updates.shape.FullyNamed() && s.shape.FullyNamed()) {
			if updates.node.Dims[i] > max(s.shape.axes[target].size, 1) {
				fault.Raise(ErrShape, "along axis %v there are more updates, %v, than indices, %v; "+
					"slice the updates or broadcast the indices",
					updates.shape.label(i), *updates.shape, *indices.shape)
			}
		}
	}
	return s
}

// PutFresh is [Tensor.Put], except that wherever updates land the old value is
// left out: the first update takes its place, as with include_self=False in PyTorch.
func (t Tensor) PutFresh(a Axis, indices, updates Tensor, c Combine) Tensor {
	return record("PutFresh", func() Tensor {
		return t.scatteredFresh(t.slicesAt("PutFresh", t.shape.axis(a), indices), updates, c)
	}, t, indices, updates)
}

// PutAlongFresh is [Tensor.PutAlong], but leaves old values out as [Tensor.PutFresh] does.
func (t Tensor) PutAlongFresh(a Axis, indices, updates Tensor, c Combine) Tensor {
	return record("PutAlongFresh", func() Tensor {
		return t.scatteredFresh(t.updatedElements("PutAlongFresh", t.shape.axis(a), indices, updates), updates, c)
	}, t, indices, updates)
}

// ScatterFresh is [Tensor.PutAlongFresh] or [Tensor.PutFresh], chosen as in [Tensor.Scatter].
func (t Tensor) ScatterFresh(a Axis, indices, updates Tensor, c Combine) Tensor {
	return record("ScatterFresh", func() Tensor {
		return t.scatteredFresh(t.atIndices("ScatterFresh", t.shape.axis(a), indices, updates), updates, c)
	}, t, indices, updates)
}

func (t Tensor) scatteredFresh(s selection, updates Tensor, c Combine) Tensor {
	requireSameDType(t, updates)
	dt, values := t.node.DType, updates.spread(&s.shape)
	combine := c.traced(dt)
	if combine.Overwrites() {
		return t.with(s.combine(t.node, values, combine))
	}
	if identity, ok := exactIdentity(combine.Func, dt); ok {
		cleared := s.write(t.node, ir.NewConst(dt, values.Dims, identity), ir.Overwriting(dt))
		return t.with(s.combine(cleared, values, combine))
	}
	return t.with(s.writeFresh(t.node, values, combine))
}

// exactIdentity returns an old value from which combine gives any update unchanged.
func exactIdentity(combine *ir.Func, dt dtype.DType) (dtype.Literal, bool) {
	op, _ := combine.Known()
	switch {
	case dt.Is(dtype.Complex) || dt.Is(dtype.Float) && dt.Bits() == 8:
		return dtype.Literal{}, false
	case op == ir.Add:
		return dt.Literal(math.Copysign(0, -1)), true
	}
	return ir.Identity(op, dt), op == ir.Mul || op == ir.Max || op == ir.Min
}

// writeFresh overwrites with each element's first update and then combines the others.
// The updates that a pass leaves out go to a spare position at the end of the indexed axis.
func (s selection) writeFresh(x, updates *ir.Node, combine ir.Combiner) *ir.Node {
	numbers := ir.Numbering(updates.Dims)
	earliest := s.write(ir.IndexLike(x, updates.Count()), numbers, ir.CombineBy(ir.Min, dtype.I64))
	isFirst := ir.Apply(ir.Equal, s.read(earliest), numbers)

	// The spare position sees only ones, which are safe as divisors and exponents.
	axis, index := s.indexed[0], s.indices[0]
	spare, ones := ir.IndexLike(index, x.Dims[axis]), ir.Like(updates, 1)
	padded := ir.NewConcat(axis, x, ir.NewConst(x.DType, ir.Resized(x.Dims, axis, 1), ones.Value))
	s.indices = []*ir.Node{ir.NewSelect(isFirst, index, spare)}
	padded = s.write(padded, ir.NewSelect(isFirst, updates, ones), ir.Overwriting(x.DType))
	s.indices = []*ir.Node{ir.NewSelect(isFirst, spare, index)}
	padded = s.combine(padded, ir.NewSelect(isFirst, ones, updates), combine)
	return ir.SliceAt(padded, axis, 0, x.Dims[axis], 1)
}

// ScatterND is the mirror of [Tensor.GatherND]: it combines updates, which broadcast
// to the shape that GatherND would give, into t. Updates that meet apply in order.
func (t Tensor) ScatterND(batch int, coords, updates Tensor, c Combine) Tensor {
	return recordSymbolic("ScatterND", func() Tensor {
		return t.scattered(t.atLeadingCoords("ScatterND", batch, coords), updates, c)
	}, t, coords, updates)
}

// ScatterSlices is the mirror of [Tensor.GatherSlices]: it combines a window of updates into t
// at each of starts, in order. The updates broadcast to the shape that GatherSlices would give,
// and the window takes their sizes along axes, or 1 for an axis that they lack.
func (t Tensor) ScatterSlices(axes []Axis, starts, updates Tensor, c Combine) Tensor {
	return recordSymbolic("ScatterSlices", func() Tensor {
		positions := t.shape.positions(nil, axes)
		s, parts := t.windows(positions, starts)
		t.placeWindows("ScatterSlices", &s, positions, parts, s.sizesAlong(positions, updates))
		return t.scattered(s, updates, c)
	}, t, starts, updates)
}

// sizesAlong returns the sizes of updates that go with the given axes of the selection's source.
func (s *selection) sizesAlong(axes []int, updates Tensor) []symbolic.Size {
	to := placement(updates.shape, &s.shape, updates.shape.FullyNamed() && s.shape.FullyNamed())
	sizes := slices.Repeat([]symbolic.Size{symbolic.Of(1)}, len(axes))
	for i, target := range to {
		if at := slices.Index(axes, s.walks[target]); at >= 0 {
			sizes[at] = updates.shape.sizeAt(i)
		}
	}
	return sizes
}

// whole selects all of t.
func (t Tensor) whole() selection { return selection{shape: *t.shape, walks: ir.Span(0, t.Rank())} }

// DynamicUpdate returns t with a window replaced by update, from starts that are known only at
// run time. Along the axes of at the window has update's sizes, or 1 for an axis that update
// lacks. Along the others it has update's sizes from 0, or is whole if update lacks the axis.
// A negative start wraps once, and a window that does not fit is an [ErrIndex] at evaluation.
//
// On an argument given to [Donate] it costs the size of the update, not of t.
func (t Tensor) DynamicUpdate(update Tensor, at ...Offset) Tensor {
	return recordSymbolic("DynamicUpdate", func() Tensor {
		axes, starts := make([]Axis, len(at)), make([]Tensor, len(at))
		for i, offset := range at {
			usable(offset.start)
			requireScalarStart(offset.start)
			axes[i], starts[i] = offset.axis, offset.start
		}
		s, positions := t.whole(), t.shape.positions(nil, axes)
		for i, axis := range placement(update.shape, t.shape, byName(t.shape, update.shape)) {
			t.requireFit(axis, update.shape.sizeAt(i))
			s.shape.setSize(axis, update.shape.sizeAt(i))
		}
		t.placeWindows("DynamicUpdate", &s, positions, starts, s.sizesAlong(positions, update))
		return t.scattered(s, update, Overwrite)
	}, t, update)
}
