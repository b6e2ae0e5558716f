package selection

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// batchAsTaps rewrites a weight gradient of one group so that it reads the input and the cotangent where they lie:
// the batch becomes the kernel's first spatial axis. Parts of the batch are summed apart, as groups, so
// that threads can share a small result.
func batchAsTaps(n *ir.Node) *ir.Node {
	if tiled := winogradGradient(n); tiled != nil {
		return tiled
	}
	x, axes, last := n.Arg(0).Arg(0), n.ConvAxes(), n.Rank()-1
	x = takePadding(x, axes)
	g := cotangentOf(n)
	batch, in, out := x.Dims[0], x.Dims[last], n.Dims[last]
	parts := partsOfBatch(batch, g.Count()/n.Count())
	split := func(a *ir.Node, channels ...int) *ir.Node {
		return ir.NewReshape(a, lists.Concat([]int{parts, batch / parts}, a.Dims[1:last-1], channels))
	}
	x = split(inOrder(x), in)
	dims := lists.Concat([]int{in}, x.Dims[1:last], []int{parts, 1})
	x = ir.NewBroadcast(x, dims, lists.Concat([]int{last}, ir.Span(1, last), []int{0}))
	y := ir.NewConv(x, split(g, 1, out), lists.Insert(axes, 0, ir.ConvAxis{Stride: 1, Dilation: 1, InputDilation: 1}))

	// With the input's channels after the taps, neighbouring rows of the product are neighbours in the input.
	y = ir.NewCopy(ir.Permute(y, lists.Concat([]int{last, 1}, ir.Span(2, last), []int{0, last + 1})))
	if parts > 1 {
		y = ir.NewReduce(ir.Add, y, 0)
	}
	y = ir.NewReshape(y, lists.Concat(n.Dims[1:last-1], []int{in, out}))
	return ir.NewBroadcast(y, n.Dims, append(ir.Span(1, last-1), 0, last))
}

// cotangentOf returns the kernel of a weight gradient with the axes of a convolution's result.
func cotangentOf(n *ir.Node) *ir.Node {
	g, swap := n.Arg(1), ir.Swapping(n.Rank(), 0, n.Rank()-2)
	if g.IsPermutation() && slices.Equal(g.BroadcastTo(), swap) {
		return g.Arg(0)
	}
	return ir.Permute(g, swap)
}

// partsOfBatch returns a divisor of the batch that keeps the partial sums small beside the cotangent,
// which is so many times one of them.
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

// hasChannelsAsBatch recognises what batchAsTaps makes, which the implicit GEMM reads as it is.
func hasChannelsAsBatch(n *ir.Node) bool {
	x := n.Arg(0)
	if slices.ContainsFunc(n.ConvAxes(), isPadded) || x.Op != ir.Broadcast {
		return false
	}
	to := x.BroadcastTo()
	return len(to) == x.Rank()-1 && to[len(to)-1] == 0 && x.Dims[x.Rank()-1] == 1
}
