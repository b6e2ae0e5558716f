package passes

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

const noAxis = -1

// channelsLast computes what lies between convolutions with the channels innermost, as
// they have them. Whatever order the user wrote, the permutations then cancel.
func channelsLast(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
	channels, settled := channelAxes(g), make([]bool, len(g.Nodes))
	rule := func(n *ir.Node) *ir.Node {
		if settled[n.ID] {
			return nil // a replacement, which comes back with the same ID
		}
		settled[n.ID] = true
		axis := channels[n.ID]
		if axis == noAxis || axis == n.Rank()-1 {
			return nil
		}
		return withAxisLast(n, axis, channels[g.Nodes[n.ID].Arg(0).ID])
	}
	return rewrite.Apply(ctx, g, rule, simplifier())
}

// withAxisLast returns n as a permutation of the same operation with an axis last, or nil if it cannot be.
// The axis is argAxis in n's first argument.
func withAxisLast(n *ir.Node, axis, argAxis int) *ir.Node {
	args, order := lists.Clone(n.Args()), ir.EndingWith(n.Rank(), axis)
	argOrder, permuted := order, args
	otherRank := func(arg *ir.Node) bool { return arg.Rank() != n.Rank() }
	switch n.Op {
	case ir.Concat:
	case ir.Slice, ir.Softmax, ir.LogSoftmax, ir.LayerNorm, ir.RMSNorm:
		permuted = args[:1]
	case ir.Reshape, ir.Reduce:
		if args[0].Dims[argAxis] != n.Dims[axis] {
			return nil
		}
		argOrder = ir.EndingWith(args[0].Rank(), argAxis)
	default:
		if n.Op.Class() != ir.Elementwise || slices.ContainsFunc(args, otherRank) {
			return nil
		}
	}
	for i, arg := range permuted {
		args[i] = ir.Permute(arg, argOrder)
	}
	def := n.MapAxes(func(named int) int { return slices.Index(argOrder, named) })
	def.Dims = ir.Pick(n.Dims, order)
	return ir.NewBroadcast(ir.New(def, args...), n.Dims, order)
}

// channelAxes returns, by ID, the axis that a node has from the channels of a convolution before it.
func channelAxes(g *ir.Graph) []int {
	channels, isConvolved := make([]int, len(g.Nodes)), convolvedLater(g)
	for _, n := range g.Nodes {
		channels[n.ID] = noAxis
		if n.Op == ir.Gather && !isConvolved[n.ID] && n.Count() > n.Arg(0).Count() {
			continue // the last enlargement takes the user's order, while there is less to move
		}
		if n.Op == ir.Conv {
			if axis := innermostAxis(n.Dims); axis >= n.Rank()-2 && !n.IsWeightGradient() {
				channels[n.ID] = axis
			}
			continue
		}
		for i, arg := range n.Args() {
			isOperand := i == 0 || n.Op.Class() == ir.Elementwise || n.Op == ir.Concat
			if axis := channels[arg.ID]; axis != noAxis && isOperand {
				channels[n.ID] = followAxis(n, arg, axis)
				break
			}
		}
	}
	return channels
}

// convolvedLater reports, by ID, whether a convolution depends on a node.
func convolvedLater(g *ir.Graph) []bool {
	is := make([]bool, len(g.Nodes))
	for _, n := range slices.Backward(g.Nodes) {
		for _, arg := range n.Args() {
			is[arg.ID] = is[arg.ID] || is[n.ID] || n.Op == ir.Conv
		}
	}
	return is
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
