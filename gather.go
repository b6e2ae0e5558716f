package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// selection is some elements of a tensor, which a gather reads and a scatter writes. See [ir.NewGather].
type selection struct {
	shape          Shape
	walks, indexed []int
	indices        []*ir.Node
}

// index adds checked indices, whose axes go to the given ones of the selection, to the coordinate on axis.
func (s *selection) index(axis int, indices *ir.Node, to []int) {
	s.indexed, s.indices = append(s.indexed, axis), append(s.indices, ir.NewBroadcast(indices, s.shape.sizes(), to))
}

// anchor gives a selection without indices one that is always 0, along a new axis of x.
func (s *selection) anchor(x *ir.Node) *ir.Node {
	if len(s.indices) > 0 {
		return x
	}
	s.index(x.Rank(), ir.NewConst(dtype.I64, nil, dtype.Int(0)), nil)
	return ir.NewReshape(x, append(lists.Clone(x.Dims), 1))
}

func (s selection) read(x *ir.Node) *ir.Node {
	x = s.anchor(x)
	return ir.NewGather(x, s.walks, s.indexed, s.indices...)
}

func (s selection) write(x, updates *ir.Node, combine *ir.Func) *ir.Node {
	target := s.anchor(x)
	return ir.NewReshape(ir.NewScatter(combine, target, updates, s.walks, s.indexed, s.indices...), x.Dims)
}

func (t Tensor) gathered(s selection) Tensor { return newTensor(s.read(t.node), s.shape) }

// batchAxes returns, for each axis of indices, the axis of t that it shares, or -1.
// The first count are shared by position and the others by name, but none with the indexed axes.
func (t Tensor) batchAxes(indices *Shape, count int, indexed []int) []int {
	shared := make([]int, indices.Rank())
	for i, d := range indices.dims() {
		axis := indexOfName(t.shape.dims(), d.name)
		if i < count {
			axis = i
			requireNamesAgree(t.shape, axis, indices, i)
		} else if axis < count || slices.Contains(indexed, axis) {
			axis = -1
		}
		shared[i] = axis
		if axis >= 0 && d.size != 1 && d.size != t.node.Dims[axis] {
			sizeMismatch(t.shape, axis, indices, i)
		}
	}
	return shared
}

// replacing selects with the indices' own axes in place of the indexed ones, from where the first
// of those is. It also returns where each axis of the indices goes, and leaves adding them to the caller.
func (t Tensor) replacing(indexed []int, indices *Shape, batch int) (s selection, to []int) {
	shared, first := t.batchAxes(indices, batch, indexed), batch
	if len(indexed) > 0 {
		first = slices.Min(indexed)
	}
	kept := t.shape.without(indexed...)
	s.walks, to = ir.OtherAxes(t.Rank(), indexed...), make([]int, len(shared))
	var added []Dim
	for i, d := range indices.dims() {
		if shared[i] < 0 {
			to[i], added = first+len(added), append(added, d)
		}
	}
	s.walks = lists.Insert(s.walks, first, slices.Repeat([]int{-1}, len(added))...)
	s.shape = kept.spliced(first, 0, added...)
	for i, axis := range shared {
		if axis >= 0 {
			to[i] = slices.Index(s.walks, axis)
		}
	}
	return s, to
}

// coordinates splits coords along its last axis, which has one entry for each of count axes.
func coordinates(coords Tensor, count int) (each Shape, parts []Tensor) {
	requireIndices(coords)
	last := coords.Rank() - 1
	if last < 0 || coords.node.Dims[last] != count {
		fault.Raise(ErrShape, "the last axis of %v must have size %d, one coordinate for each axis",
			*coords.shape, count)
	}
	each = coords.shape.without(last)
	for i := range count {
		parts = append(parts, newTensor(ir.NewReshape(ir.SliceAt(coords.node, last, i, 1, 1), each.sizes()), each))
	}
	return each, parts
}

func (t Tensor) atCoords(op string, axes []int, coords Tensor, batch int) selection {
	each, parts := coordinates(coords, len(axes))
	s, to := t.replacing(axes, &each, batch)
	for i, axis := range axes {
		s.index(axis, t.checkedIndices(op, axis, parts[i], symbolic.Of(1)), to)
	}
	return s
}

// TakeCoords is [Tensor.Take] along several axes at once. The last axis of coords holds a
// coordinate for each of axes, in the order listed. Its other axes replace them, from where the
// first of them in t is, except that a name which t also has is a batch axis.
func (t Tensor) TakeCoords(axes []Axis, coords Tensor) Tensor {
	return recordSymbolic("TakeCoords", func() Tensor {
		return t.gathered(t.atCoords("TakeCoords", t.shape.positions(nil, axes), coords, 0))
	}, t, coords)
}

// GatherND is [Tensor.TakeCoords] by position, as in ONNX. The first batch axes of t and of
// coords are batch axes, and the coordinates are along the axes of t that follow them.
func (t Tensor) GatherND(batch int, coords Tensor) Tensor {
	return recordSymbolic("GatherND", func() Tensor {
		return t.gathered(t.atLeadingCoords("GatherND", batch, coords))
	}, t, coords)
}

func (t Tensor) atLeadingCoords(op string, batch int, coords Tensor) selection {
	if batch < 0 || batch >= coords.Rank() {
		fault.Raise(ErrShape, "%v cannot have %d batch axes and a last axis of coordinates", *coords.shape, batch)
	}
	count := coords.node.Dims[coords.Rank()-1]
	if count > t.Rank()-batch {
		fault.Raise(ErrShape, "%v does not have %d batch axes and %d more for the coordinates %v",
			*t.shape, batch, count, *coords.shape)
	}
	return t.atCoords(op, ir.Span(batch, batch+count), coords, batch)
}

// GatherSlices cuts a window out of t at each of starts, whose last axis holds a coordinate for
// each of axes, in the order listed. The window has the given sizes along those axes and is whole
// along the rest. The result has the other axes of starts and then t's, except that a name which
// both have is a batch axis and appears only among the first. A negative start wraps once,
// and a window that does not fit is an [ErrIndex] at evaluation.
func (t Tensor) GatherSlices(axes []Axis, starts Tensor, sizes ...int) Tensor {
	return recordSymbolic("GatherSlices", func() Tensor {
		if len(sizes) != len(axes) {
			fault.Raise(ErrShape, "%d sizes for %d axes", len(sizes), len(axes))
		}
		positions := t.shape.positions(nil, axes)
		s, parts := t.windows(positions, starts)
		t.placeWindows("GatherSlices", &s, positions, parts, symbolic.Constants(sizes))
		return t.gathered(s)
	}, t, starts)
}

// windows selects the whole of t for each of starts, and returns their coordinates for placeWindows.
func (t Tensor) windows(axes []int, starts Tensor) (s selection, parts []Tensor) {
	s.shape, parts = coordinates(starts, len(axes))
	s.walks = t.batchAxes(&s.shape, 0, axes)
	for i, axis := range s.walks {
		if axis >= 0 {
			s.shape.axes[i] = t.shape.axes[axis]
		}
	}
	for _, axis := range ir.OtherAxes(t.Rank(), s.walks...) {
		s.shape.push(t.shape.axes[axis])
		s.walks = append(s.walks, axis)
	}
	return s, parts
}

// placeWindows narrows a selection that walks along axes to so many elements from each start.
func (t Tensor) placeWindows(op string, s *selection, axes []int, starts []Tensor, sizes []symbolic.Size) {
	for i, axis := range axes {
		t.requireFit(axis, sizes[i])
		s.shape.setSize(slices.Index(s.walks, axis), sizes[i])
	}
	s.shape.validated()
	for i, axis := range axes {
		s.index(axis, t.checkedIndices(op, axis, starts[i], sizes[i]), ir.Span(0, starts[i].Rank()))
	}
}

// WrapIndex returns integer indices into an axis of the given size as I64, with size added
// to the negative ones. One that is still out of range is an [ErrIndex] at evaluation.
func (t Tensor) WrapIndex(size int) Tensor {
	return recordSymbolic("WrapIndex", func() Tensor { return t.with(t.indicesInto("WrapIndex", Unnamed.Of(size))) }, t)
}

func (t Tensor) indicesInto(op string, d Dim) *ir.Node {
	axis := shapeOf(t.DType(), []Dim{d})
	return Tensor{shape: &axis}.checkedIndices(op, 0, t, symbolic.Of(1))
}

// OneHotOptions are the options of [Tensor.OneHot]. Both broadcast against its result.
type OneHotOptions struct {
	On  Tensor // by default 1, of Off's type or else F32
	Off Tensor // by default 0, of On's type
}

// OneHot adds an axis of classes to integer indices, at a position that counts in the result
// (-1 appends) or before a name. The result is On at each index and Off elsewhere. A negative
// index wraps once, and any other out of range is an [ErrIndex] at evaluation.
func (t Tensor) OneHot(at Axis, classes Dim, o OneHotOptions) Tensor {
	return recordSymbolic("OneHot", func() Tensor {
		switch {
		case o.On.absent() && o.Off.absent():
			o.On = full(Shape{dtype: F32}, 1)
		case o.On.absent():
			o.On = o.Off.Const(1)
		}
		if o.Off.absent() {
			o.Off = o.On.Const(0)
		}
		usable(o.On, o.Off)
		requireSameDType(o.On, o.Off)
		axis := t.shape.gap(at)
		s := t.shape.spliced(axis, 0, classes)
		indices := ir.Restore(t.indicesInto("OneHot", classes), s.sizes(), axis)
		hot := ir.Apply(ir.Equal, indices, ir.NewIota(dtype.I64, s.sizes(), axis))
		return newTensor(ir.NewSelect(hot, o.On.stretched(&s), o.Off.stretched(&s)), s)
	}, t)
}
