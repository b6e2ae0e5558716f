package ir

import (
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// Dilated returns the length that size elements cover when they lie dilation apart.
func Dilated(size, dilation int) int {
	if _, ok := CountOf([]int{size, dilation}); !ok {
		fault.Raise(fault.ErrShape, "%d elements that lie %d apart cover too many", size, dilation)
	}
	return max((size-1)*dilation+1, 0)
}

// Padded returns size + before + after, where either padding may be negative.
func Padded(size, before, after int) int {
	if min(before, after) < -maxCount || max(before, after) > maxCount {
		fault.Raise(fault.ErrShape, "a padding of %d and %d is too large", before, after)
	}
	return size + before + after
}

// Positions returns how many windows of the given extent, step apart, fit in length.
func Positions(length, extent, step int) int {
	if length <= 0 || length < extent {
		return 0
	}
	return (length-extent)/step + 1
}

// WindowAttrs belongs to a Window.
type WindowAttrs struct{ Axis, Size, Step, Dilation int }

func (a WindowAttrs) appendKey(key []byte) []byte {
	return appendNumbers(key, a.Axis, a.Size, a.Step, a.Dilation)
}

func (a WindowAttrs) mapAxes(to func(int) int) Attrs {
	a.Axis = to(a.Axis)
	return a
}

// NewWindow replaces an axis of x by two, [positions, size], whose element (i, j) is
// x's at i*step + j*dilation. There are as many positions as fit.
func NewWindow(x *Node, axis, size, step, dilation int) *Node {
	require(axis >= 0 && axis < x.Rank() && size > 0 && step > 0 && dilation > 0, Window, "bad window")
	positions := Positions(x.Dims[axis], Dilated(size, dilation), step)
	if positions <= 1 {
		step = max(x.Dims[axis], 1) // which gives as many, and cannot overflow a stride
	}
	if size == 1 {
		dilation = 1
	}
	dims := lists.Replace(lists.Clone(x.Dims), axis, axis+1, positions, size)
	return sized(Def{Op: Window, DType: x.DType, Dims: dims, Attrs: WindowAttrs{axis, size, step, dilation}}, x)
}

// Windowing returns the arguments of NewWindow.
func (d *Def) Windowing() (axis, size, step, dilation int) {
	a := d.Attrs.(WindowAttrs)
	return a.Axis, a.Size, a.Step, a.Dilation
}
