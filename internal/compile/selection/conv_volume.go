package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// mostStackedPlanes bounds the copies of the input that a convolution of a volume may take.
const mostStackedPlanes = 3

// planeByPlane gives a convolution of a volume to Winograd's method, if that pays, or returns nil. Each plane of
// the result becomes an image, whose channels are those of all the planes that it meets.
func (s *selector) planeByPlane(n *ir.Node) *ir.Node {
	const channelAxis = 5
	x, w, axes := n.Arg(0), n.Arg(1), n.ConvAxes()
	if len(axes) != 3 || n.DType != dtype.F32 || w.Dims[0] > 1 || w.Dims[1] > mostStackedPlanes {
		return nil
	}
	planes, depth, out := w.Dims[1], axes[0], n.Dims[channelAxis]
	images, channels := n.Dims[0]*n.Dims[1], planes*x.Dims[channelAxis]
	sizes := []int{images, x.Dims[2], x.Dims[3], 1, channels}
	x = ir.NewWindow(ir.PadWithZeros(x, 1, depth.Before, depth.After), 1, planes, depth.Stride, depth.Dilation)
	x = ir.Permute(x, []int{0, 1, 3, 4, 5, 2, 6})
	if planes > 1 {
		x = ir.NewCopy(x)
	}
	w = ir.NewReshape(ir.Permute(w, []int{0, 2, 3, 1, 4, 5}), []int{1, w.Dims[2], w.Dims[3], channels, out})
	y := ir.NewConv(ir.NewReshape(x, sizes), w, axes[1:])
	if s.winogradTile(y) == nil {
		return nil
	}
	return ir.NewReshape(y, n.Dims)
}
