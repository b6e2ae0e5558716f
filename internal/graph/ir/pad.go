package ir

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Pad puts copies of value, which has rank 0, before, after and between the elements along
// an axis. A negative before or after then removes elements. It is built of Concat and views.
func Pad(x, value *Node, axis, before, after, between int) *Node {
	return PadBy(x, value, axis, before, symbolic.Of(after), between)
}

// PadBy is Pad where the number of elements after may vary.
func PadBy(x, value *Node, axis, before int, after symbolic.Size, between int) *Node {
	require(Padded(Dilated(x.Dims[axis], between+1), before, after.Value) >= 0 && between >= 0, Concat, "bad padding")
	none, size := symbolic.Of(0), SizeOf(x, axis)
	spread := dilated(size, between+1)
	fill := func(like *Node, axis int, count symbolic.Size) *Node {
		n := NewBroadcast(value, Resized(like.Dims, axis, count.Value), nil)
		if count.Formula != nil {
			SettleAs(n, lists.Replace(lists.Clone(SizesOf(like)), axis, axis+1, count))
		}
		return n
	}
	kept := spread.Plus(min(before, 0)).Add(symbolic.Min(after, none))
	if kept.AtMost(none) {
		return fill(x, axis, spread.Plus(before).Add(after))
	}
	if between > 0 && size.Value > 1 {
		column := NewReshape(x, lists.Insert(lists.Clone(x.Dims), axis+1, 1))
		rows := NewConcat(axis+1, column, fill(column, axis+1, symbolic.Of(between)))
		x = NewReshape(rows, Resized(x.Dims, axis, spread.Value+between))
	}
	if kept.Less(SizeOf(x, axis)) {
		x = SliceFrom(x, axis, symbolic.Of(max(-before, 0)), kept, 1)
	}
	parts := []*Node{x}
	if before > 0 {
		parts = lists.Insert(parts, 0, fill(x, axis, symbolic.Of(before)))
	}
	if none.Less(after) {
		parts = append(parts, fill(x, axis, after))
	}
	if len(parts) == 1 {
		return x
	}
	return NewConcat(axis, parts...)
}

// PadWithZeros is Pad with zeros, and none between the elements.
func PadWithZeros(x *Node, axis, before, after int) *Node {
	return Pad(x, NewConst(x.DType, nil, x.DType.Literal(0)), axis, before, after, 0)
}
