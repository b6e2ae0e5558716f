package ir

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// A graph that serves many sizes has each varying axis at its bound. The real elements come first along it, and the
// rest are padding, which may hold anything. The graph is right as it stands, since it masks the padding wherever
// that would matter. What is in this file only lets the planner find the work that it may skip.

// Length numbers, from 1, the real sizes that each run is given. 0 is for an axis that has no padding.
type Length int

// NewLengthParams returns two inputs, of which the first has the given number: a real size as an I64,
// and the mask that is true for so many of bound elements.
func NewLengthParams(length Length, bound, index int) (size, mask *Node) {
	size = New(Def{Op: Param, DType: dtype.I64, Attrs: ParamAttrs{Index: index}})
	mask = New(Def{Op: Param, DType: dtype.Bool, Dims: []int{bound}, Attrs: ParamAttrs{Index: index + 1, Masks: length}})
	return size, mask
}

// MaskedLength returns the Length that a Param is the mask of, or 0 for any other node.
func (d *Def) MaskedLength() Length {
	if d.Op != Param {
		return 0
	}
	return d.Attrs.(ParamAttrs).Masks
}

// Masking is x with a constant in place of its padding along one axis.
type Masking struct {
	X, Mask, Filler *Node
	Axis            int
}

// Length returns the real size of the axis.
func (m Masking) Length() Length { return m.Mask.MaskedLength() }

// Size returns the input that has that size as a number.
func (m Masking) Size() *Node {
	size, _ := NewLengthParams(m.Length(), m.Mask.Dims[0], m.Mask.ParamIndex()-1)
	return size
}

// MaskingOf matches a node that is a Masking.
func MaskingOf(n *Node) (m Masking, ok bool) {
	if n.Op != Select || n.Arg(2).Op != Const {
		return m, false
	}
	m = Masking{X: n.Arg(1), Mask: n.Arg(0), Filler: n.Arg(2)}
	if m.Mask.Op == Broadcast && m.Mask.Arg(0).Rank() == 1 {
		m.Axis = m.Mask.BroadcastTo()[0]
		m.Mask = m.Mask.Arg(0)
	}
	return m, m.Mask.MaskedLength() != 0
}

// CopyAttrs belongs to a Copy of which only the real elements are needed.
type CopyAttrs struct{ Lengths []Length }

func (a CopyAttrs) appendKey(key []byte) []byte {
	for _, length := range a.Lengths {
		key = appendNumbers(key, int(length))
	}
	return key
}

// NewRealPart is NewCopy, with the real size of each axis. Its padding may differ from x's.
func NewRealPart(x *Node, lengths []Length) *Node {
	n := NewCopy(x)
	n.Attrs = CopyAttrs{lists.Clone(lengths)}
	return n
}

// RealLengths returns the argument of NewRealPart, or nil for any other node.
func (d *Def) RealLengths() []Length {
	attrs, _ := d.Attrs.(CopyAttrs)
	return attrs.Lengths
}

// NewDotOver is NewDot over only the real part of the depth. Only selection makes one, for a GEMM.
func NewDotOver(a, b *Node, batch int, depth Length) *Node {
	n := NewDot(a, b, batch)
	n.Attrs = DotAttrs{batch, depth}
	return n
}

// DepthLength returns the argument of NewDotOver, or 0 for another Dot.
func (d *Def) DepthLength() Length { return d.Attrs.(DotAttrs).Depth }

// NoteLengths tells a new Attention or AttentionGrad that no query sees a key past a real size,
// and that the queries past another add nothing to a gradient.
func (n *Node) NoteLengths(queries, keys Length) {
	attrs := n.Attrs.(AttentionAttrs)
	attrs.Queries, attrs.Keys = queries, keys
	n.Attrs = attrs
}
