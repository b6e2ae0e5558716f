package ir

// FlatAxis is an axis, or a part of one, in a node's row-major order. No reshape changes it.
type FlatAxis struct{ Stride, Size int }

// FlatAxisOf returns one of the axes of dims.
func FlatAxisOf(dims []int, axis int) FlatAxis { return FlatAxis{Product(dims[axis+1:]), dims[axis]} }

// Moved returns where a lies once each axis i of from has become axis axes[i] of to, with the same size.
// It fails unless a is within one such axis.
func (a FlatAxis) Moved(from, to, axes []int) (_ FlatAxis, ok bool) {
	for i, axis := range axes {
		old, moved := FlatAxisOf(from, i), FlatAxisOf(to, axis)
		if a.Stride%old.Stride == 0 && old.Stride*old.Size%(a.Stride*a.Size) == 0 {
			return FlatAxis{a.Stride / old.Stride * moved.Stride, a.Size}, old.Size == moved.Size
		}
	}
	return a, false
}
