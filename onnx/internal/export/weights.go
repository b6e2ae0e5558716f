package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/lowering"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// isWeight reports whether the file should hold n's values. It holds what depends on no input,
// unless that is larger than what it is made of.
func isWeight(n *ir.Node, args []*ir.Node) bool {
	switch {
	case n.Traced() || n.IsTuple() || n.Count() == 0:
		return false
	case n.Op == ir.Const || n.Op == ir.Scalar || n.Op == ir.Iota:
		return false
	case len(args) == 0:
		return true
	case n.Op == ir.Broadcast || n.Op == ir.Reshape || n.Op == ir.Dequantize || n.Op == ir.Window:
		return false
	case n.Op == ir.Cast && (args[0].DType.WidensTo(n.DType) || args[0].Op == ir.Const || args[0].Op == ir.Scalar):
		return false
	}
	return n.Op.Class() != ir.Elementwise || n.Count() == 1 || !isRepeated(args)
}

// isRepeated reports whether all of an elementwise operation's arguments repeat along one axis.
func isRepeated(args []*ir.Node) bool {
	for axis, length := range args[0].Dims {
		changes := func(arg *ir.Node) bool {
			sources := arg.Args()
			if arg.Op == ir.Broadcast && len(sources) > 0 {
				from := slices.Index(arg.BroadcastTo(), axis)
				return from >= 0 && sources[0].Dims[from] > 1
			}
			return arg.Op != ir.Const && arg.Op != ir.Scalar
		}
		if length > 1 && !slices.ContainsFunc(args, changes) {
			return true
		}
	}
	return false
}

func (b *builder) weight(n *ir.Node) *value {
	if n.DType.Is(dtype.Complex) {
		return complexOf(b.weight(ir.NewCast(n, n.DType.Part())), b.weight(ir.Apply(ir.Imag, n)))
	}
	stored := n
	if typeNumbers[n.DType] == 0 {
		stored = ir.Widen(n)
	}
	t := &tensor{dt: stored.DType, sizes: symbolic.Constants(n.Dims), weight: stored}
	return whole(b.convert(t, carrier(n.DType))).as(n.DType)
}

// quantizedWeight stores the integers and their scales, which runtimes multiply out when they load the file.
func (b *builder) quantizedWeight(n *ir.Node) *value {
	blocks, layout := lowering.Unpack(n), n.BlockFormat().Layout()
	levels := dtype.I8
	switch isNarrow := layout.Levels == nil && layout.Bits <= 4; {
	case isNarrow && layout.LowestLevel() == 0:
		levels = dtype.U4
	case isNarrow:
		levels = dtype.I4
	case layout.LowestLevel() == 0:
		levels = dtype.U8
	}
	values := b.converted(b.weight(ir.NewCast(blocks.Levels, levels)), dtype.F32)
	perBlock := func(n *ir.Node) *value { return b.weight(n).spread(values.sizes, 0, 1) }
	values = b.binary(ir.Mul, values, perBlock(blocks.Steps))
	if blocks.Offsets != nil {
		values = b.binary(ir.Add, values, perBlock(blocks.Offsets))
	}
	sizes, last := symbolic.Constants(n.Dims), n.Rank()-1
	padded := resized(sizes, last, symbolic.Of(layout.Count(n.Dims[last])*layout.Length))
	return b.sliceAt(b.reshaped(values, padded), last, size{}, sizes[last], 1)
}
