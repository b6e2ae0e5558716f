package ir

import (
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/base/lists"
)

// Attrs is an operation's attributes. Each type lies beside the function that builds its operation.
// Their slices are shared and never written.
type Attrs interface {
	// appendKey appends bytes that are equal exactly when two values of the type are.
	appendKey(key []byte) []byte
}

// axisAttrs is attributes that name axes, and so change with the order of an operation's axes.
type axisAttrs interface {
	mapAxes(to func(axis int) int) Attrs
}

// MapAxes returns d with each axis that its attributes name replaced. The caller sets Dims to suit.
func (d Def) MapAxes(to func(axis int) int) Def {
	if attrs, ok := d.Attrs.(axisAttrs); ok {
		d.Attrs = attrs.mapAxes(to)
	}
	d.Varying = nil
	return d
}

func mapEach(axes []int, to func(axis int) int) []int {
	mapped := lists.Clone(axes)
	for i, axis := range axes {
		mapped[i] = to(axis)
	}
	return mapped
}

// AxisAttrs belongs to an operation along one axis: Concat, the softmaxes and the norms.
type AxisAttrs struct{ Axis int }

func (a AxisAttrs) appendKey(key []byte) []byte { return appendNumbers(key, a.Axis) }

func (a AxisAttrs) mapAxes(to func(int) int) Attrs { return AxisAttrs{to(a.Axis)} }

// Axis returns the axis of an operation that has AxisAttrs.
func (d *Def) Axis() int { return d.Attrs.(AxisAttrs).Axis }

// AppendInts appends a list of numbers to a key.
func AppendInts(key []byte, values []int) []byte {
	return appendNumbers(binary.AppendUvarint(key, uint64(len(values))), values...)
}

// appendNumbers is AppendInts where the count is always the same.
//
//go:noinline
func appendNumbers(key []byte, values ...int) []byte {
	for _, v := range values {
		key = binary.AppendVarint(key, int64(v))
	}
	return key
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}
