package rewrite

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// lowerConv leaves the matmul template only convolutions with no padding, whose input has its
// channels innermost. Those with too few output channels to fill a vector become fused loops.
func (t Target) lowerConv(n *ir.Node) *ir.Node {
	if n.Op != ir.Conv || n.ConvTile() != nil {
		return nil
	}
	if phased := splitTransposed(n); phased != nil {
		return phased
	}
	x, w, axes := n.Arg(0), n.Arg(1), n.ConvAxes()
	if !t.Fuses(n) || hasChannelsAsBatch(n) {
		return nil
	}
	if isWeightGradient(n) && w.Dims[0] == 1 {
		return batchAsTaps(n)
	}
	for i, a := range axes {
		if w.Dims[i+1] == 1 && a.Stride > 1 && !isPadded(a) { // so that no copy takes the pixels that it skips
			axes[i].Stride = 1
			return ir.NewConv(ir.SliceAt(x, i+1, 0, n.Dims[i+1], a.Stride), w, axes)
		}
	}
	if group := x.Rank() - 2; w.Count() == x.Dims[group] && x.DType == n.DType && w.DType == n.DType && !slices.ContainsFunc(axes, isPadded) {
		// There is one weight for each channel. Adding 0 turns -0 into +0, as a sum would.
		return ir.ApplyConst(ir.Add, ir.Apply(ir.Mul, x, ir.NewBroadcast(ir.NewReshape(w, w.Dims[:1]), n.Dims, []int{group})), 0)
	}
	if tiled := t.tileConv(n); tiled != nil {
		return tiled
	}
	if slices.ContainsFunc(axes, isPadded) {
		for i := range axes {
			x = padWithZeros(x, i+1, axes[i].Before, axes[i].After)
			axes[i].Before, axes[i].After = 0, 0
		}
		return ir.NewConv(x, w, axes)
	}
	last := x.Rank() - 1
	groups, in, out := x.Dims[last-1], x.Dims[last], w.Dims[last]
	isPointwise := w.Count() == groups*in*out
	switch {
	case isRearranged(x) && isPointwise && groups == 1 && out < widestVector && x.Op != ir.Slice:
		return ir.NewDot(x, ir.Permute(ir.NewReshape(w, []int{in, out}), []int{1, 0}), 0) // whose vectors may run along the pixels
	case isRearranged(x) && (!isPointwise || groups > 1):
		return ir.NewConv(ir.NewCopy(x), w, axes)
	case in == 1 && groups >= fewestLanes*out || out == 1 && in >= fewestLanes:
		return t.convAsLoop(n)
	case !isPointwise && isRearranged(w):
		return ir.NewConv(x, t.prepared(w), axes)
	}
	return nil
}

// fewestLanes is the least that makes vectors along an axis worth while.
const fewestLanes = 4

func isPadded(a ir.ConvAxis) bool { return a.Before != 0 || a.After != 0 }

func padWithZeros(x *ir.Node, axis, before, after int) *ir.Node {
	return ir.Pad(x, ir.NewConst(x.DType, nil, x.DType.Literal(0)), axis, before, after, 0)
}

// isRearranged reports whether n is a view that may not have its last axis innermost.
func isRearranged(n *ir.Node) bool {
	for n.Op == ir.Reshape || n.Widens() || n.Op == ir.Slice && n.Slicing().Step > 0 && n.Slicing().Axis < n.Rank()-2 {
		n = n.Arg(0)
	}
	return n.Op.Class() == ir.View
}

// prepared returns weights in row-major order: made once if they are constant, or else in each call.
func (t Target) prepared(w *ir.Node) *ir.Node {
	if t.Derive != nil {
		if derived := t.Derive(w); derived != nil {
			return derived
		}
	}
	return ir.NewCopy(w)
}

// convAsLoop sums the products of a window and the weights, which it lays out as the input is.
func (t Target) convAsLoop(n *ir.Node) *ir.Node {
	windows, w, axes := n.Arg(0), n.Arg(1), n.ConvAxes()
	var taps []int
	for i, a := range axes {
		windows, taps = ir.NewWindow(windows, 2*i+1, w.Dims[i+1], a.Stride, a.Dilation), append(taps, 2*i+2)
	}
	group, dims := windows.Rank()-2, append(slices.Clone(windows.Dims), n.Dims[n.Rank()-1])
	in, out := group+1, group+2
	w = t.prepared(ir.Permute(w, slices.Concat(ir.Span(1, len(axes)+1), []int{len(axes) + 2, 0, len(axes) + 1})))
	products := ir.Apply(ir.Mul,
		ir.NewBroadcast(windows, dims, ir.Span(0, out)), ir.NewBroadcast(w, dims, slices.Concat(taps, []int{out, group, in})))
	return ir.NewReduce(ir.Add, products, append(taps, in)...)
}
