package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

const (
	// With fewer channels, or fewer tiles to sum, the transforms take the time that the products save.
	fewestGradientChannels, fewestGradientTiles = 24, 64
	// gradientTasks are enough for most machines. The number decides how sums round, so it ignores the threads.
	gradientTasks, fewestGradientTasks = 32, 2
)

// winogradGradient gives the gradient of 3×3 weights to Winograd's method, or returns nil if that would not pay.
// Parts of the batch are summed apart, as groups.
func winogradGradient(n *ir.Node) *ir.Node {
	x, axes, last := n.Arg(0).Arg(0), n.ConvAxes(), n.Rank()-1
	isDense := func(a ir.ConvAxis) bool { return a.Stride == 1 && a.Dilation == 1 && a.InputDilation == 1 }
	if len(axes) != 2 || !isDense(axes[0]) || !isDense(axes[1]) || n.Dims[1] != 3 || n.Dims[2] != 3 ||
		storedType(x) != dtype.F32 || storedType(n.Arg(1)) != dtype.F32 || n.DType != dtype.F32 {
		return nil
	}
	g := cotangentOf(n)
	batch, in, out := x.Dims[0], x.Dims[last], n.Dims[last]
	const piece = plan.GradientPiece
	tiles := batch * tiling.CeilDiv(g.Dims[1], piece) * tiling.CeilDiv(g.Dims[2], piece)
	blocks := tiling.CeilDiv(in, plan.GradientBlock) * tiling.CeilDiv(out, plan.GradientBlock)
	parts := max(min(tiles/fewestGradientTiles, tiling.CeilDiv(gradientTasks, blocks), batch), 1)
	for batch%parts != 0 {
		parts--
	}
	isMostlyPadding := 2*batch*g.Dims[1]*g.Dims[2] < tiles*piece*piece
	if min(in, out) < fewestGradientChannels || tiles < fewestGradientTiles || isMostlyPadding ||
		parts*blocks < fewestGradientTasks {
		return nil
	}
	split := func(a *ir.Node) *ir.Node { // into [part, image, row, pixel, channel]
		return ir.NewReshape(a, lists.Concat([]int{parts, batch / parts}, a.Dims[1:3], a.Dims[last:]))
	}
	x, g = ir.Permute(split(inOrder(x)), []int{4, 2, 3, 0, 1}), ir.Permute(split(inOrder(g)), []int{0, 2, 3, 1, 4})
	return ir.NewReshape(ir.NewReduce(ir.Add, ir.NewLongConv(x, g, axes), 3), n.Dims)
}
