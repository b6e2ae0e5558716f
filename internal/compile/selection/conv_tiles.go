package selection

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// tileConv gives a convolution to the direct or the Winograd kernel, if one suits it. They need no padded copy.
func (s *selector) tileConv(n *ir.Node) *ir.Node {
	x, w, axes := n.Arg(0), n.Arg(1), n.ConvAxes()
	if len(axes) > 2 {
		return nil
	}
	last, wide := w.Rank()-1, s.wideChannels()
	tile := s.winogradTile(n)
	// A GEMM multiplies several narrow integers in each lane, so it wins wherever its vectors are full.
	prefersGEMM := storedType(x).Size() < 4 && n.DType == dtype.I32 && w.Dims[last] >= wide
	if tile == nil && (prefersGEMM || !suitsDirect(w.Dims, wide)) {
		return nil
	}
	if readsVectors := tile != nil || w.Dims[0] > 1 && w.Dims[last] < wide; readsVectors && isRearranged(x) {
		x = narrowly(x, ir.NewCopy)
	}
	if tile != nil {
		return ir.NewTiledConv(x, w, axes, tile)
	}
	if w.Dims[0] > 1 && w.Dims[last] >= wide { // no vector spans groups, so each one's weights lie together
		w = s.inRowMajor(w)
	} else {
		byTap := s.inRowMajor(ir.Permute(w, append(ir.Span(1, last), 0, last)))
		w = ir.Permute(byTap, slices.Concat([]int{last - 1}, ir.Span(0, last-1), []int{last}))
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

// winogradTile returns the size of tile with which Winograd's method clearly beats plain sums, or nil.
func (s *selector) winogradTile(n *ir.Node) (best []int) {
	const fewestChannels, mostChannels = 16, 1024
	w, last := n.Arg(1), n.Rank()-1
	in, out := w.Dims[last-1], w.Dims[last]
	if n.DType != dtype.F32 && !s.suitsIntegerWinograd(n) {
		return nil
	}
	if w.Dims[0] > 1 || min(in, out) < fewestChannels || in > mostChannels {
		return nil
	}
	tiles := [][]int{nil}
	for i, a := range n.ConvAxes() {
		sizes := []int{2, 4}
		if taps := w.Dims[i+1]; taps == 1 {
			sizes = []int{1}
		} else if taps != 3 || a.Stride != 1 || a.Dilation != 1 {
			return nil
		}
		var longer [][]int
		for _, tile := range tiles {
			for _, size := range sizes {
				longer = append(longer, append(slices.Clone(tile), size))
			}
		}
		tiles = longer
	}
	weights, pixels := float64(w.Count()), float64(n.Count()/out)
	costs := floatCosts
	if n.DType == dtype.I32 {
		costs = byteCosts
		tiles = slices.DeleteFunc(tiles, func(tile []int) bool { return !isExactWithTile(n, tile) })
	}
	least := costs.worthwhile * weights * (pixels + costs.weight)
	if weights*pixels < leastWinogradWork {
		return nil
	}
	for _, tile := range tiles {
		if cost := costs.of(n, tile, s.isConstant(w)); cost < least {
			best, least = tile, cost
		}
	}
	return best
}

// leastWinogradWork is the multiplications below which the time saved is not worth the accuracy and the start-up.
const leastWinogradWork = 1 << 25

// winogradCosts count multiplications in a matrix product.
type winogradCosts struct {
	weight     float64 // to fetch one from memory, and for the room that it takes
	transform  float64 // for each element of a transformed tile
	worthwhile float64 // the share of the plain sums' cost that it must beat
}

var (
	floatCosts = winogradCosts{weight: 12, transform: 28, worthwhile: 0.75}
	// Bytes lose no accuracy, and the implicit GEMM has to widen them for every tap.
	byteCosts = winogradCosts{weight: 8, transform: 14, worthwhile: 0.9}
)

func (c winogradCosts) of(n *ir.Node, tile []int, isConstant bool) float64 {
	w, last := n.Arg(1), n.Rank()-1
	in, out := float64(w.Dims[last-1]), float64(w.Dims[last])
	tiles, points := float64(n.Dims[0]), 1.0
	for i, size := range tile {
		tiles *= float64((n.Dims[i+1] + size - 1) / size)
		points *= float64(size + w.Dims[i+1] - 1)
	}
	perWeight := tiles + c.weight
	if !isConstant {
		perWeight += 2 * c.transform
	}
	return points * (in*out*perWeight + tiles*(in+out)*c.transform)
}
