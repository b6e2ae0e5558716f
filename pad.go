package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// PadMode says where the elements that [Tensor.Pad] adds come from.
type PadMode int

// The modes, each with what it makes of [1 2 3] with two elements before and one after.
const (
	PadConstant PadMode = iota // [0 0 1 2 3 0]
	PadEdge                    // [1 1 1 2 3 3]
	PadReflect                 // [3 2 1 2 3 2]
	PadWrap                    // [2 3 1 2 3 1]
)

// PadOptions are the choices of [Tensor.Pad]. The zero value pads with zeros.
type PadOptions struct {
	Mode PadMode
	// Value is what PadConstant adds: a tensor of rank 0, such as t.Const(1). Absent, it is 0.
	Value Tensor
	// Between is how many elements PadConstant puts between neighbours.
	Between int
}

// Pad adds elements before and after those of an axis, as many as asked for in every
// mode. A negative count removes elements from that end, after the others are added.
func (t Tensor) Pad(a Axis, before, after int, o PadOptions) Tensor {
	return recordSymbolic("Pad", func() Tensor {
		axis := t.shape.axis(a)
		switch {
		case o.Mode < PadConstant || o.Mode > PadWrap:
			fault.Raise(ErrValue, "there is no mode %d", o.Mode)
		case o.Mode != PadConstant && (o.Between != 0 || !o.Value.absent()):
			fault.Raise(ErrValue, "Value and Between go with PadConstant only")
		case o.Between < 0:
			fault.Raise(ErrValue, "cannot put %d elements between neighbours", o.Between)
		}
		length := ir.Padded(ir.Dilated(t.node.Dims[axis], o.Between+1), before, after)
		if length < 0 {
			refusePadding(t.shape, axis, before, after)
		}
		size := t.shape.sizeAt(axis)
		if o.Between > 0 || size.Value == 0 {
			size = symbolic.Of(size.Int())
		}
		s := t.shape.resized(axis, size.Plus(length-size.Value))
		if o.Mode == PadConstant || max(before, after) <= 0 || length == 0 {
			return newTensor(ir.Pad(t.node, t.fillValue(o.Value), axis, before, after, o.Between), s)
		}
		if t.node.Dims[axis] == 0 {
			fault.Raise(ErrShape, "%v is empty, so it has no elements to pad with", indexedAxis{t.shape, axis})
		}
		return newTensor(padFromSelf(t.node, axis, before, length, o.Mode), s)
	}, t)
}

func refusePadding(s *Shape, axis, before, after int) {
	fault.Raise(ErrShape, "a padding of %d and %d removes more than %v has", before, after, indexedAxis{s, axis})
}

// fillValue checks a value of rank 0 for t, and gives 0 for an absent one.
func (t Tensor) fillValue(value Tensor) *ir.Node {
	if value.absent() {
		return zeroOf(t.node.DType)
	}
	usable(value)
	requireSameDType(t, value)
	if value.Rank() != 0 {
		fault.Raise(ErrShape, "the value must have rank 0, not %v", *value.shape)
	}
	return value.node
}

func zeroOf(dt dtype.DType) *ir.Node { return ir.NewConst(dt, nil, dt.Literal(0)) }

// padFromSelf returns length elements of x's endless continuation, from position -before.
func padFromSelf(x *ir.Node, axis, before, length int, mode PadMode) *ir.Node {
	if padded := padWithOwnEnds(x, axis, before, length-before-x.Dims[axis], mode); padded != nil {
		return padded
	}
	size := ir.SizeOf(x, axis).Int()
	repeat := func(at, count int) *ir.Node {
		return ir.NewBroadcast(ir.SliceAt(x, axis, at, 1, 1), ir.Resized(x.Dims, axis, count), ir.Span(0, x.Rank()))
	}
	if size == 1 {
		return repeat(0, length)
	}
	if mode == PadEdge {
		ahead, start := min(max(before, 0), length), min(max(-before, 0), size)
		kept := min(size-start, length-ahead)
		return ir.NewConcat(axis,
			repeat(0, ahead),
			ir.SliceAt(x, axis, start, kept, 1),
			repeat(size-1, length-ahead-kept))
	}
	if mode == PadWrap {
		return cycled(x, axis, -before, length)
	}

	return cycled(ir.NewConcat(axis, x, ir.SliceAt(x, axis, size-2, size-2, -1)), axis, -before, length)
}

// padWithOwnEnds is the usual case of PadEdge and PadReflect, which lets the size vary. It returns nil for any other.
func padWithOwnEnds(x *ir.Node, axis, before, after int, mode PadMode) *ir.Node {
	size, one := ir.SizeOf(x, axis), symbolic.Of(1)
	switch {
	case min(before, after) < 0:
	case mode == PadEdge:
		repeat := func(at symbolic.Size, count int) *ir.Node {
			edge := ir.SliceFrom(x, axis, at, one, 1)
			return ir.NewBroadcast(edge, ir.Resized(x.Dims, axis, count), ir.Span(0, x.Rank()))
		}
		return ir.NewConcat(axis, repeat(symbolic.Of(0), before), x, repeat(size.Plus(-1), after))
	case mode == PadReflect && symbolic.Of(max(before, after)).Less(size):
		head := ir.SliceFrom(x, axis, symbolic.Of(before), symbolic.Of(before), -1)
		return ir.NewConcat(axis, head, x, ir.SliceFrom(x, axis, size.Plus(-2), symbolic.Of(after), -1))
	}
	return nil
}

// cycled returns length elements of x repeated for ever along an axis that is not empty, from start.
func cycled(x *ir.Node, axis, start, length int) *ir.Node {
	size := x.Dims[axis]
	start = (start%size + size) % size
	head := min(size-start, length)
	whole, tail := (length-head)/size, (length-head)%size
	return ir.NewConcat(axis,
		ir.SliceAt(x, axis, start, head, 1),
		repeatedAlong(x, axis, whole, 0),
		ir.SliceAt(x, axis, 0, tail, 1))
}
