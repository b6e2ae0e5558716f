package selection

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A kernel adds at most this many values one after another into each of at most this many accumulators.
const (
	longestChain     = 256
	mostAccumulators = 64
)

// manyLines are work enough for the threads. Such lines stay whole up to longestWholeLine, since a softmax
// over a vocabulary is then one step in the cache, and not three through memory. The kernel sums them in blocks.
const manyLines, longestWholeLine = 32, 1 << 18

// splitLongReduction reduces blocks first and their results after. That keeps sums accurate,
// gives threads work to share, and bounds a kernel's time, all without depending on the thread count.
func splitLongReduction(n *ir.Node) *ir.Node {
	x := n.Arg(0)
	combine, axes := n.Reduction()
	contiguous := 1
	for axis := x.Rank() - 1; axis >= 0 && (slices.Contains(axes, axis) || x.Dims[axis] == 1); axis-- {
		contiguous *= x.Dims[axis]
	}
	limit := longestChain * min(contiguous, mostAccumulators)
	length := x.Count() / n.Count()
	if length <= limit || length == contiguous && length <= longestWholeLine && n.Count() >= manyLines {
		return nil
	}

	// The axes after cut go whole into a block, and cut itself in pieces.
	cut, block := len(axes)-1, limit/2
	for ; x.Dims[axes[cut]] <= block; cut-- {
		block /= x.Dims[axes[cut]]
	}
	axis, size := axes[cut], x.Dims[axes[cut]]
	for divisor := block; divisor > block/8; divisor-- {
		if size%divisor == 0 {
			block = divisor
			break
		}
	}
	whole := x
	if size%block != 0 {
		whole = ir.SliceAt(x, axis, 0, size-size%block, 1)
	}
	blocks := ir.NewReshape(whole, lists.Replace(lists.Clone(x.Dims), axis, axis+1, size/block, block))
	var within []int
	for _, a := range axes[cut:] {
		within = append(within, a+1)
	}
	total := ir.NewReduce(combine, ir.NewReduce(combine, blocks, within...), axes[:cut+1]...)
	if whole != x {
		rest := ir.SliceAt(x, axis, size-size%block, size%block, 1)
		total = ir.Apply(combine, total, ir.NewReduce(combine, rest, axes...))
	}
	return total
}
