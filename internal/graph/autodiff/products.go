package autodiff

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// pullDot contracts the cotangent with the other argument, over that one's free axes.
func pullDot(s *step, g *ir.Node, i int) *ir.Node {
	batch := s.BatchAxes()
	matrices := func(x *ir.Node) *ir.Node {
		last := x.Rank() - 1
		return ir.NewReshape(x, append(lists.Clone(x.Dims[:batch]), ir.Product(x.Dims[batch:last]), x.Dims[last]))
	}
	own, other := matrices(s.args[i]), matrices(s.args[1-i])
	if i == 0 {
		g = ir.NewReshape(g, ir.Resized(own.Dims, batch+1, other.Dims[batch]))
	} else {
		g = ir.SwapLast(ir.NewReshape(g, ir.Resized(other.Dims, batch+1, own.Dims[batch])))
	}
	other, dims := ir.SwapLast(conj(other)), s.args[i].Dims
	if !s.args[i].MovesLastAxis() {
		return ir.NewReshape(ir.NewDot(g, other, batch), dims)
	}
	// The depth goes first, as it is in the weights that the argument views: their gradient is then stored as they are.
	last := len(dims) - 1
	order := lists.Insert(ir.Span(0, last), batch, last)
	return ir.NewBroadcast(ir.NewReshape(ir.NewDot(other, g, batch), ir.Pick(dims, order)), dims, order)
}

func pullConv(s *step, g *ir.Node, i int) *ir.Node {
	x, w, axes := s.args[0], s.args[1], s.ConvAxes()
	if x.Count() == 0 || w.Count() == 0 {
		return nil
	}
	if i == 0 {
		return convInputGrad(g, x, conj(w), axes)
	}
	return convWeightGrad(g, conj(x), w, axes)
}

// convInputGrad convolves the cotangent, spread out by the stride, with the mirrored kernel.
func convInputGrad(g, x, w *ir.Node, axes []ir.ConvAxis) *ir.Node {
	for i, a := range axes {
		w = reverse(w, i+1)
		axes[i] = ir.ConvAxis{
			Stride: a.InputDilation, InputDilation: a.Stride, Dilation: a.Dilation,
			Before: ir.Dilated(w.Dims[i+1], a.Dilation) - 1 - a.Before,
			After:  ir.Dilated(x.Dims[i+1], a.InputDilation) + a.Before - ir.Dilated(g.Dims[i+1], a.Stride),
		}
	}
	return ir.NewConv(g, ir.SwapLast(w), axes)
}

// convWeightGrad convolves the input with the cotangent as a kernel. The batch
// is what it sums over, and the input's channels take the batch's place.
func convWeightGrad(g, x, w *ir.Node, axes []ir.ConvAxis) *ir.Node {
	for i, a := range axes {
		reach := ir.Dilated(w.Dims[i+1], a.Dilation) + ir.Dilated(g.Dims[i+1], a.Stride) - 1
		axes[i] = ir.ConvAxis{
			Stride: a.Dilation, Dilation: a.Stride, InputDilation: a.InputDilation,
			Before: a.Before, After: reach - ir.Dilated(x.Dims[i+1], a.InputDilation) - a.Before,
		}
	}
	group := len(axes) + 1
	return swapWithFirst(ir.NewConv(swapWithFirst(x, group+1), swapWithFirst(g, group), axes), group)
}

func swapWithFirst(x *ir.Node, axis int) *ir.Node {
	return ir.Permute(x, ir.Swapping(x.Rank(), 0, axis))
}
