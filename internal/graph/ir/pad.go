package ir

import "slices"

// Pad puts copies of value, which has rank 0, before, after and between the elements along
// an axis. A negative before or after then removes elements. It is built of Concat and views.
func Pad(x, value *Node, axis, before, after, between int) *Node {
	spread := Dilated(x.Dims[axis], between+1)
	length := Padded(spread, before, after)
	require(length >= 0 && between >= 0, Concat, "bad padding")
	fill := func(dims []int, axis, count int) *Node { return NewBroadcast(value, Resized(dims, axis, count), nil) }

	start, kept := max(-before, 0), spread+min(before, 0)+min(after, 0)
	if kept <= 0 {
		return fill(x.Dims, axis, length)
	}
	if spread > x.Dims[axis] {
		column := NewReshape(x, slices.Insert(slices.Clone(x.Dims), axis+1, 1))
		rows := NewConcat(axis+1, column, fill(column.Dims, axis+1, between))
		x = NewReshape(rows, Resized(x.Dims, axis, spread+between))
	}
	if kept < x.Dims[axis] {
		x = SliceAt(x, axis, start, kept, 1)
	}
	parts := []*Node{x}
	if before > 0 {
		parts = slices.Insert(parts, 0, fill(x.Dims, axis, before))
	}
	if after > 0 {
		parts = append(parts, fill(x.Dims, axis, after))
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
