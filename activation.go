package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Relu returns the greater of t and 0. NaN stays NaN.
func (t Tensor) Relu() Tensor {
	return recordSymbolic("Relu", func() Tensor {
		t.requireKind(dtype.Real)
		return t.with(ir.Extreme(ir.Max, t.node, ir.Like(t.node, 0), 1))
	}, t)
}

// Gelu returns t * (1 + Erf(t/√2)) / 2.
func (t Tensor) Gelu() Tensor {
	return t.inFloat("Gelu", func(x *ir.Node) *ir.Node { return ir.Apply(ir.Gelu, x) })
}

// GeluTanh returns the approximation of [Tensor.Gelu] by a hyperbolic tangent.
func (t Tensor) GeluTanh() Tensor {
	return t.inFloat("GeluTanh", func(x *ir.Node) *ir.Node { return ir.Apply(ir.GeluTanh, x) })
}

// GeluQuick returns t * Sigmoid(1.702 t), a rougher approximation of [Tensor.Gelu].
func (t Tensor) GeluQuick() Tensor {
	return t.inFloat("GeluQuick", func(x *ir.Node) *ir.Node {
		return ir.Apply(ir.Mul, x, ir.Apply(ir.Sigmoid, ir.ApplyConst(ir.Mul, x, 1.702)))
	})
}

// LeakyRelu returns t where it is positive, and t * slope elsewhere.
func (t Tensor) LeakyRelu(slope float64) Tensor {
	return t.inFloat("LeakyRelu", func(x *ir.Node) *ir.Node {
		positive := ir.Apply(ir.Less, ir.Like(x, 0), x)
		return ir.NewSelect(positive, x, ir.Apply(ir.Mul, x, scalarNode(x.DType, x.Dims, slope)))
	})
}

// Softplus returns Log(1 + Exp(t)), without overflow.
func (t Tensor) Softplus() Tensor { return t.inFloat("Softplus", formula.Softplus) }

// Silu returns t * Sigmoid(t).
func (t Tensor) Silu() Tensor { return t.inFloat("Silu", silu) }

func silu(x *ir.Node) *ir.Node { return ir.Apply(ir.Silu, x) }

// SwiGLU returns Silu(t) * value, where t is the gate. They have one type and broadcast together.
func (t Tensor) SwiGLU(value Tensor) Tensor {
	return recordSymbolic("SwiGLU", func() Tensor {
		requireSameDType(t, value)
		t.requireKind(dtype.Float)
		s, nodes := broadcast(t, value)
		return newTensor(ir.NewCast(ir.Apply(ir.Mul, silu(ir.Widen(nodes[0])), ir.Widen(nodes[1])), t.node.DType), s)
	}, t, value)
}

// Softmax returns Exp(t) scaled to add up to 1 along an axis. It is finite for
// large inputs. A row that is all -Inf gives NaN.
func (t Tensor) Softmax(a Axis) Tensor {
	return t.inFloat("Softmax", func(x *ir.Node) *ir.Node { return ir.AlongAxis(ir.Softmax, x, t.shape.axis(a)) })
}

// LogSoftmax returns the logarithm of [Tensor.Softmax], without its underflow.
func (t Tensor) LogSoftmax(a Axis) Tensor {
	return t.inFloat("LogSoftmax", func(x *ir.Node) *ir.Node { return ir.AlongAxis(ir.LogSoftmax, x, t.shape.axis(a)) })
}

// LayerNorm returns (t - mean) / Sqrt(variance + eps) along an axis. Follow it with
// Mul and Add for a scale and a bias: they fuse into the same kernel.
func (t Tensor) LayerNorm(a Axis, eps float64) Tensor {
	return t.normalized("LayerNorm", ir.LayerNorm, a, eps)
}

// RMSNorm returns t / Sqrt(Mean(t*t) + eps) along an axis.
func (t Tensor) RMSNorm(a Axis, eps float64) Tensor {
	return t.normalized("RMSNorm", ir.RMSNorm, a, eps)
}

func (t Tensor) normalized(name string, op ir.Op, a Axis, eps float64) Tensor {
	return t.inFloat(name, func(x *ir.Node) *ir.Node {
		if !(eps >= 0) {
			fault.Raise(ErrValue, "eps must be 0 or more, not %v", eps)
		}
		return ir.AlongAxis(op, x, t.shape.axis(a), scalarNode(x.DType, nil, eps))
	})
}
