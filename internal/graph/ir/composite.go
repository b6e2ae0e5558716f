package ir

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// A composite is defined by its decomposition into primitives, which serves
// wherever a back end has no kernel for it.
var decompositions = [OpCount]func(n *Node) *Node{
	Gelu:       decomposeGelu,
	GeluTanh:   decomposeGeluTanh,
	Softmax:    decomposeSoftmax,
	LogSoftmax: decomposeLogSoftmax,
	LayerNorm:  decomposeLayerNorm,
	RMSNorm:    decomposeRMSNorm,
	Attention:  decomposeAttention,

	ReducePrecision: decomposeReducePrecision,
	Threefry:        decomposeThreefry,
	Sort:            decomposeSort,

	GeluSlope:     decomposeGeluSlope,
	Silu:          decomposeSilu,
	AttentionGrad: decomposeAttentionGrad,
	StopGradient:  lastArg,

	Transfer: lastArg,
}

// Composite reports whether op has a decomposition.
func (op Op) Composite() bool { return decompositions[op] != nil }

// Decompose returns a composite's value built from simpler operations: for a tuple, a Bundle of them.
func Decompose(n *Node) *Node { return decompositions[n.Op](n) }

// AlongAxis returns Softmax or LogSoftmax of x, or LayerNorm or RMSNorm given an epsilon of rank 0.
func AlongAxis(op Op, x *Node, axis int, epsilon ...*Node) *Node {
	require(x.DType == dtype.F32 || x.DType == dtype.F64, op, "wrong type")
	require(axis >= 0 && axis < x.Rank(), op, "no such axis")
	n := New(Def{Op: op, DType: x.DType, Dims: x.Dims, Attrs: AxisAttrs{axis}}, append([]*Node{x}, epsilon...)...)
	// Along an axis that varies, a norm is written out, so that its means take the real size.
	switch {
	case op == LayerNorm && SizeOf(x, axis).Varies():
		return decomposeLayerNorm(n)
	case op == RMSNorm && SizeOf(x, axis).Varies():
		return decomposeRMSNorm(n)
	}
	return n
}

func decomposeGelu(n *Node) *Node {
	x := n.Arg(0)
	erf := Apply(Erf, ApplyConst(Mul, x, math.Sqrt2/2))
	return Apply(Mul, ApplyConst(Mul, x, 0.5), ApplyConst(Add, erf, 1))
}

// NormalPeak is the standard normal density at 0.
const NormalPeak = 1 / (math.Sqrt2 * math.SqrtPi)

func decomposeGeluSlope(n *Node) *Node {
	x := n.Arg(0)
	below := ApplyConst(Mul, ApplyConst(Add, Apply(Erf, ApplyConst(Mul, x, math.Sqrt2/2)), 1), 0.5)
	bell := Apply(ExpNonPositive, ApplyConst(Mul, Apply(Mul, x, x), -0.5))
	return Apply(Add, below, Apply(Mul, x, ApplyConst(Mul, bell, NormalPeak)))
}

// GeluTanh(x) is x * Sigmoid(x * (GeluTanhLinear + GeluTanhCubic*x*x)), since (1+tanh(u))/2 is Sigmoid(2u).
const (
	GeluTanhLinear = 2 * math.Sqrt2 / math.SqrtPi
	GeluTanhCubic  = GeluTanhLinear * 0.044715
)

func decomposeGeluTanh(n *Node) *Node {
	x := n.Arg(0)
	slope := ApplyConst(Add, ApplyConst(Mul, Apply(Mul, x, x), GeluTanhCubic), GeluTanhLinear)
	return Apply(Mul, x, Apply(Sigmoid, Apply(Mul, x, slope)))
}

func decomposeSilu(n *Node) *Node { return Apply(Mul, n.Arg(0), Apply(Sigmoid, n.Arg(0))) }

// shiftByMax needs no exact maximum: a NaN reaches the sum of exponentials anyway.
func shiftByMax(x *Node, axis int) *Node {
	return Apply(Sub, x, Restore(NewReduce(MaxLoose, x, axis), x.Dims, axis))
}

func reciprocal(x *Node) *Node { return Apply(Div, Like(x, 1), x) }

func decomposeSoftmax(n *Node) *Node {
	axis := n.Axis()
	weights := Apply(ExpNonPositive, shiftByMax(n.Arg(0), axis))
	return Apply(Mul, weights, Restore(reciprocal(NewReduce(Add, weights, axis)), n.Dims, axis))
}

// decomposeLogSoftmax leaves out of the sum the 1 that the greatest element gives.
// With it, the logarithm of a probability near 1, and so a small loss, would round to 0.
func decomposeLogSoftmax(n *Node) *Node {
	axis := n.Axis()
	shifted := shiftByMax(n.Arg(0), axis)
	zero := Like(shifted, 0)
	isGreatest := Apply(Equal, shifted, zero)
	others := NewReduce(Add, NewSelect(isGreatest, zero, Apply(ExpNonPositive, shifted)), axis)
	ties := ApplyConst(Sub, NewReduce(Add, NewSelect(isGreatest, Like(shifted, 1), zero), axis), 1)
	return Apply(Sub, shifted, Restore(Apply(Log1p, Apply(Add, others, ties)), n.Dims, axis))
}

func divideByRMS(x, epsilon *Node, axis int) *Node {
	meanSquare := Mean(Apply(Mul, x, x), axis)
	rms := Apply(Sqrt, Apply(Add, meanSquare, NewBroadcast(epsilon, meanSquare.Dims, nil)))
	return Apply(Mul, x, Restore(reciprocal(rms), x.Dims, axis))
}

func decomposeLayerNorm(n *Node) *Node {
	x, axis := n.Arg(0), n.Axis()
	return divideByRMS(Apply(Sub, x, Restore(Mean(x, axis), x.Dims, axis)), n.Arg(1), axis)
}

func decomposeRMSNorm(n *Node) *Node { return divideByRMS(n.Arg(0), n.Arg(1), n.Axis()) }
