package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// ConvAxis is how a Conv moves along one spatial axis. The input's elements are set
// InputDilation apart with zeros between them, and then padded with zeros.
type ConvAxis struct {
	Stride        int
	Before, After int // a negative padding removes elements
	Dilation      int // of the kernel
	InputDilation int
}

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

// ConvAttrs belongs to a Conv.
type ConvAttrs struct {
	Axes []ConvAxis
	Tile []int // see NewTiledConv
	Long bool  // see NewLongConv
}

func (c ConvAttrs) appendKey(key []byte) []byte {
	for _, a := range c.Axes {
		key = appendNumbers(key, a.Stride, a.Before, a.After, a.Dilation, a.InputDilation)
	}
	if c.Long {
		key = append(key, 'L')
	}
	return AppendInts(key, c.Tile)
}

// NewConv correlates x [batch, spatial..., group, in] with w [group, spatial..., in, out]
// into [batch, spatial..., group, out].
func NewConv(x, w *Node, axes []ConvAxis) *Node { return NewTiledConv(x, w, axes, nil) }

// NewTiledConv is NewConv, for one or two spatial axes, with the method that selection has chosen:
// Winograd's for tiles of so many outputs along each axis, or direct sums if all are 1.
func NewTiledConv(x, w *Node, axes []ConvAxis, tile []int) *Node {
	spatial := len(axes)
	require(x.DType == w.DType && x.DType.Is(dtype.Number) && x.DType == x.DType.Accumulator(), Conv, "wrong types")
	require(spatial > 0 && x.Rank() == spatial+3 && w.Rank() == spatial+3, Conv, "wrong ranks")
	require(x.Dims[spatial+1] == w.Dims[0] && x.Dims[spatial+2] == w.Dims[spatial+1], Conv, "channels differ")
	require(tile == nil || len(tile) == spatial && spatial <= 2, Conv, "wrong tile")
	dims := Resized(x.Dims, spatial+2, w.Dims[spatial+2])
	for i, a := range axes {
		require(a.Stride > 0 && a.Dilation > 0 && a.InputDilation > 0, Conv, "bad step")
		dims[i+1] = a.Positions(x.Dims[i+1], w.Dims[i+1])
	}
	return sized(Def{Op: Conv, DType: x.DType, Dims: dims, Attrs: ConvAttrs{Axes: lists.Clone(axes), Tile: tile}}, x, w)
}

// NewLongConv is NewConv for a result of 3×3 pixels and a kernel about as large as the input, as in the gradient of
// weights, where selection has chosen Winograd's method.
func NewLongConv(x, w *Node, axes []ConvAxis) *Node {
	def := NewConv(x, w, axes).Def
	def.Attrs = ConvAttrs{Axes: lists.Clone(axes), Long: true}
	return New(def, x, w)
}

// IsLongConv reports whether NewLongConv made the operation.
func (d *Def) IsLongConv() bool { return d.Op == Conv && d.Attrs.(ConvAttrs).Long }

// IsWeightGradient reports whether a Conv sums over its input's batch, which has changed places with the channels.
func (n *Node) IsWeightGradient() bool {
	x := n.Arg(0)
	return x.IsPermutation() && slices.Equal(x.BroadcastTo(), Swapping(n.Rank(), 0, n.Rank()-1))
}

// ConvAxes returns a copy of the axes given to NewConv.
//
//go:noinline
func (d *Def) ConvAxes() []ConvAxis { return lists.Clone(d.Attrs.(ConvAttrs).Axes) }

// ConvTile returns the tile given to NewTiledConv, or nil.
func (d *Def) ConvTile() []int { return d.Attrs.(ConvAttrs).Tile }
