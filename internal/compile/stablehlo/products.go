package stablehlo

import (
	"math"
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func (w *writer) dot(n *ir.Node, args []value) value {
	batch := ir.Span(0, n.BatchAxes())
	numbers := fields(
		axes("lhs_batching_dimensions", batch), axes("rhs_batching_dimensions", batch),
		axes("lhs_contracting_dimensions", []int{len(args[0].dims) - 1}),
		axes("rhs_contracting_dimensions", []int{len(args[1].dims) - 1}))
	attributes := fields("dot_dimension_numbers = #stablehlo.dot<"+numbers+">", fullPrecision)
	return w.like(n, "dot_general", attributes, args...)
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
