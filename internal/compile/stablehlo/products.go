package stablehlo

import (
	"fmt"
	"math"
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// fullPrecision keeps a GPU from rounding F32 operands to fewer bits, as it would by default.
const fullPrecision = "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"

func (w *writer) dot(n *ir.Node, args []value) value {
	batch := ir.Span(0, n.BatchAxes())
	numbers := fields(
		axes("lhs_batching_dimensions", batch), axes("rhs_batching_dimensions", batch),
		axes("lhs_contracting_dimensions", []int{len(args[0].dims) - 1}),
		axes("rhs_contracting_dimensions", []int{len(args[1].dims) - 1}))
	attributes := fields("dot_dimension_numbers = #stablehlo.dot<"+numbers+">", fullPrecision)
	return w.like(n, "dot_general", attributes, args...)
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
		integer("feature_group_count", n.Dims[spatial+1]), integer("batch_group_count", 1), fullPrecision)
	y := w.op("convolution", tensor{n.DType, merged(n.Dims)}, attributes,
		w.reshape(x, merged(x.dims)), w.reshape(kernel, merged(kernel.dims)))
	return w.reshape(y, n.Dims)
}

// padForConv writes padding out where XLA would skip it, and so not multiply an infinite weight
// by 0. Only its library routine, for F32 and few spatial axes, does as the CPU does.
func (w *writer) padForConv(x value, moves []ir.ConvAxis) (value, []ir.ConvAxis) {
	const mostLibraryAxes = 3
	if !x.dt.Is(dtype.Inexact) || x.dt == dtype.F32 && len(moves) <= mostLibraryAxes {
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

func (w *writer) fft(n *ir.Node, args []value) value {
	t, kind := n.Fourier(), "FFT"
	if t.Real {
		kind = "R" + kind
	}
	if t.Inverse {
		kind = "I" + kind
	}
	attributes := fields("fft_type = #stablehlo<fft_type "+kind+">", array("fft_length", []int{t.Length}))
	return w.formula(func(args []*ir.Node) []*ir.Node {
		return []*ir.Node{spreadNaN(t, args[0], args[1])}
	}, args[0], w.like(n, "fft", attributes, args...))[0]
}

// spreadNaN makes the whole transform y of a line of x NaN unless its first term, which is the line's sum, is finite.
func spreadNaN(t ir.Fourier, x, y *ir.Node) *ir.Node {
	last := y.Rank() - 1
	telling := ir.SliceAt(y, last, 0, 1, 1)
	nan := ir.NewConst(y.DType.Part(), y.Dims, y.DType.Literal(math.NaN()))
	if y.DType.Is(dtype.Complex) {
		re, im := formula.Parts(telling)
		telling = ir.NewConcat(last, re, im)
		nan = ir.Apply(ir.Complex, nan, nan)
	} else if mirrored := (t.Length - 1) / 2; mirrored > 0 {
		// The imaginary parts of the mirrored terms cancel in a real signal's first term.
		telling = ir.NewConcat(last, telling, ir.Apply(ir.Imag, ir.SliceAt(x, last, 1, mirrored, 1)))
	}
	finite := ir.NewReduce(ir.Min, ir.ApplyConst(ir.Less, ir.Apply(ir.Abs, telling), math.Inf(1)), last)
	return ir.NewSelect(ir.Restore(finite, y.Dims, last), y, nan)
}

// cholesky clears the upper triangle, which StableHLO leaves undefined, and
// the imaginary parts of the argument's diagonal, which XLA would read.
func (w *writer) cholesky(n *ir.Node, args []value) value {
	a := args[0]
	rows, columns := w.iota(a.as(dtype.I64), n.Rank()-2), w.iota(a.as(dtype.I64), n.Rank()-1)
	if a.dt.Is(dtype.Complex) {
		a = w.apply("select", w.compare("EQ", rows, columns), w.cast(w.cast(a, a.dt.Part()), a.dt), a)
	}
	factor := w.like(n, "cholesky", "lower = true", a)
	w.check(n, factor, hasNoPivot)
	return w.apply("select", w.compare("GE", rows, columns), factor, w.whole(a.tensor, 0))
}

func (w *writer) triangularSolve(n *ir.Node, args []value) value {
	t := n.Triangle()
	return w.like(n, "triangular_solve", fields("left_side = true", "transpose_a = #stablehlo<transpose NO_TRANSPOSE>",
		"lower = "+strconv.FormatBool(!t.Upper), "unit_diagonal = "+strconv.FormatBool(t.Unit)), args...)
}
