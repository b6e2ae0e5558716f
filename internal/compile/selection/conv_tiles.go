package selection

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// tileConv gives a convolution to the direct or the Winograd kernel, if one suits it. They need no padded copy.
func (s *selector) tileConv(n *ir.Node) *ir.Node {
	x, w, axes := n.Arg(0), n.Arg(1), n.ConvAxes()
	if len(axes) > 2 {
		return s.planeByPlane(n)
	}
	last, wide := w.Rank()-1, s.wideChannels()
	if apart := s.groupByGroup(n); apart != nil {
		return apart
	}
	tile := s.winogradTile(n)
	if tile != nil && slices.ContainsFunc(axes, isDilated) {
		return undilated(n, tile)
	}
	// A GEMM multiplies several narrow integers in each lane, so it wins wherever its vectors are full.
	prefersGEMM := storedType(x).Size() < 4 && n.DType == dtype.I32 && w.Dims[last] >= wide
	if tile == nil && (prefersGEMM || !suitsDirect(w.Dims, wide)) {
		return nil
	}
	if readsVectors := tile != nil || w.Dims[0] > 1 && w.Dims[last] < wide; readsVectors && !hasChannelsTogether(x) {
		x = narrowly(x, ir.NewCopy)
	}
	if tile != nil {
		return ir.NewTiledConv(x, w, axes, tile)
	}
	if w.Dims[0] > 1 && w.Dims[last] >= wide { // no vector spans groups, so each one's weights lie together
		w = s.inRowMajor(w)
	} else {
		byTap := s.inRowMajor(ir.Permute(w, append(ir.Span(1, last), 0, last)))
		w = ir.Permute(byTap, lists.Concat([]int{last - 1}, ir.Span(0, last-1), []int{last}))
	}
	return ir.NewTiledConv(x, w, axes, slices.Repeat([]int{1}, len(axes)))
}

// suitsDirect reports whether weights of these sizes would make a poor matrix product: too narrow, or too shallow.
func suitsDirect(dims []int, wide int) bool {
	const mostTaps, mostDepth, mostShuffles = 64, 2048, 256
	last := len(dims) - 1
	groups, taps, in, out := dims[0], dims[1:last-1], dims[last-1], dims[last]
	longest, depth := slices.Max(taps), ir.Product(taps)*in
	switch {
	case longest > mostTaps || depth > mostDepth || longest == 1 && groups == 1:
		return false
	case out == 1 && in >= wide:
		return false // a sum along the channels fills more lanes
	case groups > 1 && out < wide:
		return longest*in <= mostShuffles
	}
	return out <= 2*wide || in <= wide
}
