package selection

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// conv chooses how a convolution runs. What it leaves as a Conv without a tile is an
// implicit GEMM, which takes no padding and needs the input's channels innermost.
func (s *selector) conv(n *ir.Node) *ir.Node {
	if n.ConvTile() != nil || !s.machine.Fuses(n) || hasChannelsAsBatch(n) {
		return nil
	}
	x, w, axes := n.Arg(0), n.Arg(1), n.ConvAxes()
	if n.IsWeightGradient() && w.Dims[0] == 1 {
		return batchAsTaps(n)
	}
	if fewer := s.withoutIdleTaps(n); fewer != nil {
		return fewer
	}
	for i, a := range axes {
		if w.Dims[i+1] == 1 && a.Stride > 1 && !isPadded(a) { // so that no copy takes the pixels that it skips
			axes[i].Stride = 1
			return ir.NewConv(ir.SliceAt(x, i+1, 0, n.Dims[i+1], a.Stride), w, axes)
		}
	}
	if w.Op == ir.Reshape && isRearranged(w) { // as a transposed convolution's are, which no strides may describe
		if derived := narrowly(w, s.derivedOrSame); !isRearranged(derived) {
			return ir.NewConv(x, derived, axes)
		}
	}
	padded := slices.ContainsFunc(axes, isPadded)
	if groups := w.Dims[0]; w.Count() == groups && !padded {
		return scaleChannels(n)
	}
	if tiled := s.tileConv(n); tiled != nil {
		return tiled
	}
	if padded {
		x = narrowly(x, func(x *ir.Node) *ir.Node { return takePadding(x, axes) })
		return ir.NewConv(x, w, axes)
	}
	if whole := s.inWholeWords(n); whole != nil {
		return whole
	}
	if signed := s.withSignedBytes(n); signed != nil {
		return signed
	}
	return s.implicitGEMM(n)
}

func (s *selector) derivedOrSame(n *ir.Node) *ir.Node { return cmp.Or(s.derive(n), n) }

// scaleChannels is a convolution with one weight for each channel.
func scaleChannels(n *ir.Node) *ir.Node {
	x, w := n.Arg(0), n.Arg(1)
	weights := ir.NewBroadcast(ir.NewReshape(w, w.Dims[:1]), n.Dims, []int{x.Rank() - 2})
	return ir.ApplyConst(ir.Add, ir.Apply(ir.Mul, x, weights), 0) // which turns -0 into +0, as a sum would
}

// takePadding returns x with the padding of axes, which it leaves with none.
func takePadding(x *ir.Node, axes []ir.ConvAxis) *ir.Node {
	for i := range axes {
		x = ir.PadWithZeros(x, i+1, axes[i].Before, axes[i].After)
		axes[i].Before, axes[i].After = 0, 0
	}
	return x
}

// implicitGEMM puts the operands in the order that it needs, unless too few output channels would fill its vectors.
func (s *selector) implicitGEMM(n *ir.Node) *ir.Node {
	x, w, last := n.Arg(0), n.Arg(1), n.Rank()-1
	groups, in, out := x.Dims[last-1], x.Dims[last], w.Dims[last]
	isPointwise := w.Count() == groups*in*out
	switch {
	case isRearranged(x) && isPointwise && groups == 1 && out < s.wideChannels() && x.Op != ir.Slice:
		return ir.NewDot(x, ir.SwapLast(ir.NewReshape(w, []int{in, out})), 0) // whose vectors may run along the pixels
	case isRearranged(x) && (!isPointwise || groups > 1):
		return ir.NewConv(narrowly(x, ir.NewCopy), w, n.ConvAxes())
	case in == 1 && groups >= fewestLanes*out || out == 1 && in >= fewestLanes:
		return s.convAsLoop(n)
	case !isPointwise && isRearranged(w):
		return ir.NewConv(x, s.inRowMajor(w), n.ConvAxes())
	}
	return nil
}

// wideChannels is the least that fills both a vector and a cache line.
func (s *selector) wideChannels() int {
	return max(s.machine.VectorBytes, s.machine.CacheLine) / dtype.F32.Size()
}

// fewestLanes is the least that makes vectors along an axis worth while.
const fewestLanes = 4

func isPadded(a ir.ConvAxis) bool { return a.Before != 0 || a.After != 0 }

// isRearranged reports whether n is a view that may not have its last axis innermost.
func isRearranged(n *ir.Node) bool {
	for n.Op == ir.Reshape || n.Widens() || n.Op == ir.Slice && n.Slicing().Step > 0 && n.Slicing().Axis < n.Rank()-2 {
		n = n.Arg(0)
	}
	return n.Op.Class() == ir.View
}

// hasChannelsTogether reports whether the views under a convolution's input leave its channels next to each other.
func hasChannelsTogether(x *ir.Node) bool {
	axis := x.Rank() - 1
	if x.Dims[axis] == 1 {
		axis-- // the groups
	}
	for ; x.Op.Class() == ir.View || x.Widens(); x = x.Arg(0) {
		arg := x.Arg(0)
		switch {
		case x.Op == ir.Broadcast && x.Count() == arg.Count():
			axis = slices.Index(x.BroadcastTo(), axis)
		case x.Op == ir.Reshape:
			stride, strides, size := ir.Strides(x.Dims)[axis], ir.Strides(arg.Dims), x.Dims[axis]
			axis = slices.Index(strides, stride) // of equals, the first is the one that is longer than 1
			if axis >= 0 && arg.Dims[axis]%size != 0 {
				return false
			}
		case !x.Widens() && (x.Op != ir.Slice || x.Slicing().Step != 1):
			return false
		}
		if axis < 0 {
			return false
		}
	}
	return ir.Strides(x.Dims)[axis] == 1
}

// convAsLoop sums the products of a window and the weights, which it lays out as the input is.
func (s *selector) convAsLoop(n *ir.Node) *ir.Node {
	windows, w, axes := n.Arg(0), n.Arg(1), n.ConvAxes()
	var taps []int
	for i, a := range axes {
		windows = ir.NewWindow(windows, 2*i+1, w.Dims[i+1], a.Stride, a.Dilation)
		taps = append(taps, 2*i+2)
	}
	group, dims := windows.Rank()-2, append(lists.Clone(windows.Dims), n.Dims[n.Rank()-1])
	in, out := group+1, group+2
	w = s.inRowMajor(ir.Permute(w, lists.Concat(ir.Span(1, len(axes)+1), []int{len(axes) + 2, 0, len(axes) + 1})))
	w = ir.NewBroadcast(w, dims, lists.Concat(taps, []int{out, group, in}))
	products := ir.Apply(ir.Mul, ir.NewBroadcast(windows, dims, ir.Span(0, out)), w)
	return ir.NewReduce(ir.Add, products, append(taps, in)...)
}
