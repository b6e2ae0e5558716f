package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// winogradTile returns the size of tile with which Winograd's method clearly beats plain sums, or nil.
func (s *selector) winogradTile(n *ir.Node) (best []int) {
	const fewestChannels, mostChannels, mostTaps = 8, 1024, 32
	w, last := n.Arg(1), n.Rank()-1
	in, out := w.Dims[last-1], w.Dims[last]
	if n.DType != dtype.F32 && !s.suitsIntegerWinograd(n) {
		return nil
	}
	costs := floatCosts
	if n.DType == dtype.I32 {
		costs = byteCosts
	}
	weights, pixels := float64(w.Count()), float64(n.Count()/out)
	if w.Dims[0] > 1 || min(in, out) < fewestChannels || in > mostChannels || weights*pixels < costs.leastWork {
		return nil
	}
	tiles := [][]int{nil}
	for i, a := range n.ConvAxes() {
		sizes := []int{2, 3, 4, 5, 6}
		switch taps := w.Dims[i+1]; {
		case taps == 1 && !isDilated(a):
			sizes = []int{1}
		case taps == 1 || a.Stride != 1 || taps > mostTaps || n.DType == dtype.I32 && (taps != 3 || isDilated(a)):
			return nil
		case n.DType == dtype.I32:
			sizes = []int{2, 4}
		}
		var longer [][]int
		for _, tile := range tiles {
			for _, size := range sizes {
				longer = append(longer, append(lists.Clone(tile), size))
			}
		}
		tiles = longer
	}
	least := costs.worthwhile * weights * (pixels + costs.weight)
	for _, tile := range tiles {
		if cost := costs.of(n, tile, s.isPacked(w)); cost < least && isAccurateWithTile(n, tile) {
			best, least = tile, cost
		}
	}
	return best
}

// mostPointsOfTwoAxes is lower than for one, since the errors of the two transforms multiply.
const mostPointsOfTwoAxes = 6

func isAccurateWithTile(n *ir.Node, tile []int) bool {
	if n.DType == dtype.I32 {
		return isExactWithTile(n, tile)
	}
	for i, size := range tile {
		if len(tile) > 1 && tile[1-i] > 1 &&
			plan.NewWinogradAxis(size, n.Arg(1).Dims[i+1]).Points > mostPointsOfTwoAxes {
			return false
		}
	}
	return true
}

// winogradCosts count multiplications in a matrix product.
type winogradCosts struct {
	weight     float64 // to fetch one from memory, and for the room that it takes
	transform  float64 // for each element of a transformed tile
	worthwhile float64 // the share of the plain sums' cost that it must beat
	leastWork  float64 // below which the time saved is not worth the accuracy and the start-up
}

var (
	floatCosts = winogradCosts{weight: 12, transform: 14, worthwhile: 0.75, leastWork: 1 << 22}
	// Bytes lose no accuracy, and the implicit GEMM has to widen them for every tap.
	byteCosts = winogradCosts{weight: 8, transform: 14, worthwhile: 0.9, leastWork: 1 << 25}
)

// mostCachedWeights is how many a layer has in a network whose weights all stay in the last cache.
const mostCachedWeights = 1 << 19

func (c winogradCosts) of(n *ir.Node, tile []int, isConstant bool) float64 {
	w, last := n.Arg(1), n.Rank()-1
	in, out := float64(w.Dims[last-1]), float64(w.Dims[last])
	tiles, points := float64(n.Dims[0]), 1.0
	for i, a := range n.ConvAxes() {
		axis := plan.NewWinogradAxis(tile[i], w.Dims[i+1])
		tiles *= float64(a.Dilation * tiling.CeilDiv(n.Dims[i+1], a.Dilation*axis.Tile))
		points *= float64(axis.Points)
		in *= float64(axis.Pieces)
	}
	perWeight := tiles + c.weight
	if points*in*out < mostCachedWeights {
		perWeight = tiles + c.weight/2
	}
	if !isConstant {
		perWeight += 4 * c.transform
	}
	return points * (in*out*perWeight + tiles*(in+out)*c.transform)
}

// groupByGroup gives each of a few wide groups to Winograd's method, if that pays, or returns nil.
func (s *selector) groupByGroup(n *ir.Node) *ir.Node {
	const mostGroups, fewestChannels = 8, 16
	x, w, group := n.Arg(0), n.Arg(1), n.Rank()-2
	if groups := w.Dims[0]; groups == 1 || groups > mostGroups ||
		n.DType != dtype.F32 || x.Dims[group+1] < fewestChannels {
		return nil
	}
	var parts []*ir.Node
	for i := range w.Dims[0] {
		parts = append(parts, ir.NewConv(ir.SliceAt(x, group, i, 1, 1), ir.SliceAt(w, 0, i, 1, 1), n.ConvAxes()))
	}
	if s.winogradTile(parts[0]) == nil {
		return nil
	}
	return ir.NewConcat(group, parts...)
}

func isDilated(a ir.ConvAxis) bool { return a.Dilation > 1 }

// undilated computes a dilated convolution as a plain one over each phase of the input, since only pixels that are
// a whole number of dilations apart meet in a sum. The phases become images, or the rows of a single line.
func undilated(n *ir.Node, tile []int) *ir.Node {
	x, w, axes := n.Arg(0), n.Arg(1), n.ConvAxes()
	var phases, places, split []int
	for i := range axes {
		a, before := &axes[i], axes[i].Before%axes[i].Dilation
		length := tiling.RoundUp(max(x.Dims[i+1]+before, 1), a.Dilation)
		x = ir.PadWithZeros(x, i+1, before, length-before-x.Dims[i+1])
		split = append(split, length/a.Dilation, a.Dilation)
		places, phases = append(places, 2*i+1), append(phases, 2*i+2)
		after := tiling.CeilDiv(n.Dims[i+1], a.Dilation) + w.Dims[i+1] - 1 - length/a.Dilation - a.Before/a.Dilation
		*a = ir.ConvAxis{Stride: 1, Dilation: 1, InputDilation: 1, Before: a.Before / a.Dilation, After: after}
	}
	channels := len(split) + 1
	order := lists.Concat([]int{0}, phases, places, []int{channels, channels + 1})
	if isRearranged(x) && len(axes) == 1 {
		x = ir.NewCopy(x)
	}
	x = ir.Permute(ir.NewReshape(x, lists.Concat(x.Dims[:1], split, x.Dims[len(axes)+1:])), order)

	var y *ir.Node
	if len(axes) == 1 {
		w = ir.NewReshape(w, lists.Insert(lists.Clone(w.Dims), 1, 1))
		y = ir.NewTiledConv(x, w, []ir.ConvAxis{{Stride: 1, Dilation: 1, InputDilation: 1}, axes[0]}, []int{1, tile[0]})
	} else {
		images := x.Dims[:len(axes)+1]
		y = ir.NewReshape(ir.NewCopy(x), lists.Concat([]int{ir.Product(images)}, x.Dims[len(images):]))
		y = ir.NewTiledConv(y, w, axes, tile)
		y = ir.NewReshape(y, lists.Concat(images, y.Dims[1:]))
	}

	dims := lists.Clone(n.Dims)
	for i := range axes {
		dims[i+1] = y.Dims[1+i] * y.Dims[1+len(axes)+i]
	}
	y = ir.NewReshape(ir.NewBroadcast(y, placed(y.Dims, order), order), dims)
	for i := range axes {
		if dims[i+1] > n.Dims[i+1] {
			y = ir.SliceAt(y, i+1, 0, n.Dims[i+1], 1)
		}
	}
	return y
}

// placed returns dims with each at its place in order.
func placed(dims, order []int) []int {
	moved := make([]int, len(dims))
	for i, place := range order {
		moved[place] = dims[i]
	}
	return moved
}
