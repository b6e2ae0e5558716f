package stablehlo

import (
	"fmt"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/passes"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// lowerConv leaves only real floats. XLA hands every convolution on a GPU to cuDNN, which has no others.
func lowerConv(n *ir.Node) *ir.Node {
	switch {
	case n.DType.Is(dtype.Complex):
		return passes.ComplexProduct(n)
	case n.DType.Is(dtype.Integer):
		return convAsDot(n)
	}
	return nil
}

// convAsDot is im2col: it copies out the window of each position, and multiplies those by the kernel.
func convAsDot(n *ir.Node) *ir.Node {
	x, kernel, moves := beforeWidening(n.Arg(0)), n.Arg(1), n.ConvAxes()
	zero := ir.NewCast(ir.NewConst(n.DType, nil, dtype.Literal{}), x.DType)
	var positions, taps []int
	for i, a := range moves {
		axis := 1 + 2*i // each earlier axis has become two
		x = ir.Pad(x, zero, axis, a.Before, a.After, a.InputDilation-1)
		x = ir.NewWindow(x, axis, kernel.Dims[i+1], a.Stride, a.Dilation)
		positions = append(positions, axis)
		taps = append(taps, axis+1)
	}
	group, last := x.Rank()-2, n.Rank()-1
	groups, outputs := n.Dims[last-1], n.Dims[last]
	pixels, depth := ir.Product(n.Dims[:last-1]), ir.Product(kernel.Dims[1:last])

	x = ir.Permute(x, lists.Concat([]int{group, 0}, positions, taps, []int{group + 1}))
	x = ir.NewCast(ir.NewReshape(x, []int{groups, pixels, depth}), n.DType)
	kernel = ir.SwapLast(ir.NewReshape(kernel, []int{groups, depth, outputs}))
	return ir.NewReshape(ir.Permute(ir.NewDot(x, kernel, 1), []int{1, 0, 2}), n.Dims)
}

// conv merges the groups into the input's channels, and into the outputs of the kernel and of the result.
func (w *writer) conv(n *ir.Node, args []value) value {
	var strides, dilations, inputDilations []int
	var pairs [][]int
	x, moves := w.padForConv(args[0], n.ConvAxes())
	for _, a := range moves {
		strides = append(strides, a.Stride)
		pairs = append(pairs, []int{a.Before, a.After})
		dilations = append(dilations, a.Dilation)
		inputDilations = append(inputDilations, a.InputDilation)
	}
	spatial := len(strides)
	merged := func(dims []int) []int { return append(lists.Clone(dims[:spatial+1]), ir.Product(dims[spatial+1:])) }
	kernel := w.permute(args[1], append(ir.Span(1, spatial+2), 0, spatial+2))
	spatialAxes := joined(ir.Span(0, spatial), ", ")
	attributes := fields(
		fmt.Sprintf("dimension_numbers = #stablehlo.conv<[b, %s, f]x[%[1]s, i, o]->[b, %[1]s, f]>", spatialAxes),
		array("window_strides", strides), padding(pairs),
		array("lhs_dilation", inputDilations), array("rhs_dilation", dilations),
		integer("feature_group_count", n.Dims[spatial+1]), integer("batch_group_count", 1), w.convPrecision(n))
	y := w.op("convolution", tensor{n.DType, merged(n.Dims)}, attributes,
		w.reshape(x, merged(x.dims)), w.reshape(kernel, merged(kernel.dims)))
	return w.reshape(y, n.Dims)
}

// padForConv writes padding out where XLA would skip it, and so not multiply an infinite weight
// by 0. Only its library routine, for F32, does as the CPU does.
func (w *writer) padForConv(x value, moves []ir.ConvAxis) (value, []ir.ConvAxis) {
	if x.dt == dtype.F32 {
		return x, moves
	}
	zero := w.apply("optimization_barrier", w.whole(tensor{dt: x.dt}, 0)) // or XLA folds the padding back in
	x = w.formula(func(args []*ir.Node) []*ir.Node {
		padded := args[0]
		for i, a := range moves {
			padded = ir.Pad(padded, args[1], i+1, a.Before, a.After, a.InputDilation-1)
			moves[i] = ir.ConvAxis{Stride: a.Stride, Dilation: a.Dilation, InputDilation: 1}
		}
		return []*ir.Node{padded}
	}, x, zero)[0]
	return x, moves
}
