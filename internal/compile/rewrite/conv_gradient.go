package rewrite

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// isWeightGradient reports whether a convolution sums over its input's batch, which has changed places with the channels.
func isWeightGradient(n *ir.Node) bool {
	x, last := n.Arg(0), n.Rank()-1
	return isPermutation(x) && slices.Equal(x.BroadcastTo(), swapping(last+1, 0, last))
}

func swapping(rank, a, b int) []int {
	order := ir.Span(0, rank)
	order[a], order[b] = b, a
	return order
}

// batchAsTaps rewrites a weight gradient of one group so that it reads the input and the cotangent where they lie:
// the batch becomes the kernel's first spatial axis. Parts of the batch are summed apart, as groups, so
// that threads can share a small result.
func batchAsTaps(n *ir.Node) *ir.Node {
	x, axes, last := n.Arg(0).Arg(0), n.ConvAxes(), n.Rank()-1
	for i := range axes {
		x = padWithZeros(x, i+1, axes[i].Before, axes[i].After)
		axes[i].Before, axes[i].After = 0, 0
	}
	g := ir.Permute(n.Arg(1), swapping(last+1, 0, last-1))
	batch, in, out := x.Dims[0], x.Dims[last], n.Dims[last]
	parts := partsOfBatch(batch, g.Count()/n.Count())
	split := func(a *ir.Node, channels ...int) *ir.Node {
		return ir.NewReshape(a, slices.Concat([]int{parts, batch / parts}, a.Dims[1:last-1], channels))
	}
	x = split(inOrder(x), in)
	dims := slices.Concat([]int{in}, x.Dims[1:last], []int{parts, 1})
	x = ir.NewBroadcast(x, dims, slices.Concat([]int{last}, ir.Span(1, last), []int{0}))
	y := ir.NewConv(x, split(g, 1, out), slices.Insert(axes, 0, ir.ConvAxis{Stride: 1, Dilation: 1, InputDilation: 1}))

	// With the input's channels after the taps, neighbouring rows of the product are neighbours in the input.
	y = ir.NewCopy(ir.Permute(y, slices.Concat([]int{last, 1}, ir.Span(2, last), []int{0, last + 1})))
	if parts > 1 {
		y = ir.NewReduce(ir.Add, y, 0)
	}
	y = ir.NewReshape(y, slices.Concat(n.Dims[1:last-1], []int{in, out}))
	return ir.NewBroadcast(y, n.Dims, append(ir.Span(1, last-1), 0, last))
}

// partsOfBatch returns a divisor of the batch that keeps the partial sums small beside the cotangent, which is so many times one of them.
func partsOfBatch(batch, ratio int) int {
	const mostParts, leastRatio = 64, 4
	parts := max(min(ratio/leastRatio, mostParts, batch), 1)
	for batch%parts != 0 {
		parts--
	}
	return parts
}

func inOrder(x *ir.Node) *ir.Node {
	if isRearranged(x) {
		return ir.NewCopy(x)
	}
	return x
}

// hasChannelsAsBatch recognises what batchAsTaps makes, which the template reads as it is.
func hasChannelsAsBatch(n *ir.Node) bool {
	x := n.Arg(0)
	if slices.ContainsFunc(n.ConvAxes(), func(a ir.ConvAxis) bool { return a.Before != 0 || a.After != 0 }) {
		return false
	}
	return x.Op == ir.Broadcast && len(x.BroadcastTo()) == x.Rank()-1 && x.BroadcastTo()[len(x.BroadcastTo())-1] == 0 && x.Dims[x.Rank()-1] == 1
}
