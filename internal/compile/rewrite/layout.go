package rewrite

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

const noAxis = -1

// channelsLast returns the rule that computes what lies between convolutions with the channels
// innermost, as they have them. Whatever order the user wrote, the permutations then cancel.
func channelsLast(g *ir.Graph) rule {
	channels, settled := channelAxes(g), make([]bool, len(g.Nodes))
	return func(n *ir.Node) *ir.Node {
		axis := channels[n.ID]
		if settled[n.ID] {
			return nil // a replacement, which comes back with the same ID
		}
		if settled[n.ID] = true; axis == noAxis || axis == n.Rank()-1 {
			return nil
		}
		order, def, args := endingWith(n.Rank(), axis), n.Def, slices.Clone(n.Args())
		def.Dims = ir.Pick(n.Dims, order)
		operandOrder, operands := order, len(args)
		switch {
		case n.Op == ir.Concat:
		case slices.Contains([]ir.Op{ir.Slice, ir.Softmax, ir.LogSoftmax, ir.LayerNorm, ir.RMSNorm}, n.Op):
			operands = 1
		case n.Op == ir.Reshape:
			from := channels[g.Nodes[n.ID].Arg(0).ID]
			if args[0].Dims[from] != n.Dims[axis] {
				return nil
			}
			operandOrder = endingWith(args[0].Rank(), from)

		case n.Op == ir.Reduce:
			operandOrder = endingWith(args[0].Rank(), channels[g.Nodes[n.ID].Arg(0).ID])

		case n.Op.Class() != ir.Elementwise || slices.ContainsFunc(args, func(arg *ir.Node) bool { return arg.Rank() != n.Rank() }):
			return nil
		}
		def = def.MapAxes(func(axis int) int { return slices.Index(operandOrder, axis) })
		for i := range operands {
			args[i] = ir.Permute(args[i], operandOrder)
		}
		return ir.NewBroadcast(ir.New(def, args...), n.Dims, order)
	}
}

func endingWith(rank, axis int) []int { return append(ir.OtherAxes(rank, axis), axis) }

// channelAxes returns, by ID, the axis that a node has from the channels of a convolution before it.
func channelAxes(g *ir.Graph) []int {
	channels := make([]int, len(g.Nodes))
	for _, n := range g.Nodes {
		channels[n.ID] = noAxis
		if n.Op == ir.Conv {
			if axis := innermostAxis(n.Dims); axis >= n.Rank()-2 && !isWeightGradient(n) {
				channels[n.ID] = axis
			}
			continue
		}
		for i, arg := range n.Args() {
			if axis := channels[arg.ID]; axis != noAxis && (i == 0 || n.Op.Class() == ir.Elementwise || n.Op == ir.Concat) {
				channels[n.ID] = followAxis(n, arg, axis)
				break
			}
		}
	}
	return channels
}

func innermostAxis(dims []int) int {
	for axis, size := range slices.Backward(dims) {
		if size > 1 {
			return axis
		}
	}
	return noAxis
}

// followAxis returns the axis of n that an axis of its argument becomes.
func followAxis(n, arg *ir.Node, axis int) int {
	switch n.Op {
	case ir.Broadcast:
		return n.BroadcastTo()[axis]
	case ir.Reshape:
		stride := ir.Strides(arg.Dims)[axis]
		for candidate, own := range ir.Strides(n.Dims) {
			if own == stride && n.Dims[candidate] > 1 {
				return candidate
			}
		}
	case ir.Window:
		if along, _, _, _ := n.Windowing(); along <= axis {
			return axis + 1
		}
		return axis
	case ir.Gather:
		walks, _ := n.GatherAxes()
		return slices.Index(walks, axis)
	case ir.Reduce:
		_, reduced := n.Reduction()
		return slices.Index(ir.OtherAxes(arg.Rank(), reduced...), axis)
	case ir.Slice, ir.Concat, ir.Softmax, ir.LogSoftmax, ir.LayerNorm, ir.RMSNorm:
		return axis
	default:
		if n.Op.Class() == ir.Elementwise && arg.Rank() == n.Rank() {
			return axis
		}
	}
	return noAxis
}
