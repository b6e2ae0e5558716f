package tenon

import (
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// withSlope returns f(x), whose derivative is slope(x, f(x)) and not that of the approximation in f.
func withSlope(x *ir.Node, f func(x *ir.Node) *ir.Node, slope func(x, result *ir.Node) *ir.Node) *ir.Node {
	params := ir.ParamsLike(x, x, x)
	argument, result, cotangent := params[0], params[1], params[2]
	forward := ir.NewFunc(params[:1], []*ir.Node{f(argument)})
	backward := ir.NewFunc(params, []*ir.Node{ir.Apply(ir.Mul, cotangent, slope(argument, result))})
	return ir.NewCall(ir.CustomGradient, []*ir.Func{forward, backward}, x)[0]
}

// Erfc returns 1 - Erf(t), accurately where that is tiny.
func (t Tensor) Erfc() Tensor {
	return t.inFloatMemoized("Erfc", func(x *ir.Node) *ir.Node { return withSlope(x, formula.Erfc, formula.ErfcSlope) })
}

// ErfInv undoes [Tensor.Erf]. It is infinite at -1 and 1, and NaN beyond them.
func (t Tensor) ErfInv() Tensor {
	return t.inFloatMemoized("ErfInv", func(x *ir.Node) *ir.Node {
		return withSlope(x, formula.ErfInv, formula.ErfInvSlope)
	})
}

// NormalLogCDF returns the logarithm of the standard normal distribution function, accurately in both tails.
// SciPy and PyTorch call it log_ndtr.
func (t Tensor) NormalLogCDF() Tensor {
	return t.inFloatMemoized("NormalLogCDF", func(x *ir.Node) *ir.Node {
		return withSlope(x, formula.NormalLogCDF, func(x, _ *ir.Node) *ir.Node {
			return withSlope(x, formula.InverseMills, formula.InverseMillsSlope)
		})
	})
}

// Lgamma returns the logarithm of the gamma function's absolute value. It is +Inf at 0 and the negative integers.
func (t Tensor) Lgamma() Tensor {
	return t.inFloatMemoized("Lgamma", func(x *ir.Node) *ir.Node {
		return withSlope(x, formula.Lgamma, func(x, _ *ir.Node) *ir.Node { return digamma(x) })
	})
}

// Digamma returns the derivative of [Tensor.Lgamma]. It is -Inf at 0, +Inf at -0, and NaN at the negative integers.
func (t Tensor) Digamma() Tensor { return t.inFloatMemoized("Digamma", digamma) }

func digamma(x *ir.Node) *ir.Node {
	return withSlope(x, formula.Digamma, func(x, _ *ir.Node) *ir.Node { return formula.Trigamma(x) })
}
