package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// ConvAxis is how a Conv moves along one spatial axis. The input's elements are set
// InputDilation apart with zeros between them, and then padded with zeros.
type ConvAxis struct {
	Stride        int
	Before, After int // a negative padding removes elements
	Dilation      int // of the kernel
	InputDilation int
}

const intsPerConvAxis = 5

// Positions returns the result's size along the axis, given the input's and the kernel's.
func (a ConvAxis) Positions(input, kernel int) int {
	return Positions(Padded(Dilated(input, a.InputDilation), a.Before, a.After), Dilated(kernel, a.Dilation), a.Stride)
}

// Source returns the input coordinate that a tap of the kernel meets at a position
// of the result, and false if it meets a zero instead.
func (a ConvAxis) Source(position, tap, input int) (int, bool) {
	at := position*a.Stride + tap*a.Dilation - a.Before
	if a.InputDilation > 1 {
		if at%a.InputDilation != 0 {
			return 0, false
		}
		at /= a.InputDilation
	}
	return at, at >= 0 && at < input
}

// NewConv correlates x [batch, spatial..., group, in] with w [group, spatial..., in, out]
// into [batch, spatial..., group, out].
func NewConv(x, w *Node, axes []ConvAxis) *Node {
	spatial := len(axes)
	require(x.DType == w.DType && x.DType.Is(dtype.Number) && x.DType == x.DType.Accumulator(), Conv, "wrong types")
	require(spatial > 0 && x.Rank() == spatial+3 && w.Rank() == spatial+3, Conv, "wrong ranks")
	require(x.Dims[spatial+1] == w.Dims[0] && x.Dims[spatial+2] == w.Dims[spatial+1], Conv, "channels differ")
	def := Def{Op: Conv, DType: x.DType, Dims: Resized(x.Dims, spatial+2, w.Dims[spatial+2])}
	for i, a := range axes {
		require(a.Stride > 0 && a.Dilation > 0 && a.InputDilation > 0, Conv, "bad step")
		def.Dims[i+1] = a.Positions(x.Dims[i+1], w.Dims[i+1])
		def.Ints = append(def.Ints, a.Stride, a.Before, a.After, a.Dilation, a.InputDilation)
	}
	return sized(def, x, w)
}

// ConvAxes returns the axes given to NewConv.
func (d *Def) ConvAxes() (axes []ConvAxis) {
	for v := range slices.Chunk(d.Ints[:len(d.Ints)-len(d.ConvTile())], intsPerConvAxis) {
		axes = append(axes, ConvAxis{v[0], v[1], v[2], v[3], v[4]})
	}
	return axes
}

// NewTiledConv is NewConv, for one or two spatial axes, with the method that a back end has chosen:
// Winograd's for tiles of so many outputs along each axis, or plain sums if all are 1.
func NewTiledConv(x, w *Node, axes []ConvAxis, tile []int) *Node {
	require(len(tile) == len(axes) && len(tile) <= 2, Conv, "wrong tile")
	def := NewConv(x, w, axes).Def
	def.Ints = append(def.Ints, tile...)
	return sized(def, x, w)
}

// ConvTile returns the tile given to NewTiledConv, or nil.
func (d *Def) ConvTile() []int {
	if count := len(d.Ints) % intsPerConvAxis; count > 0 {
		return d.Ints[len(d.Ints)-count:]
	}
	return nil
}
