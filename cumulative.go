package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func (t Tensor) cumulative(name string, combine ir.Op, a Axis) Tensor {
	return recordSymbolic(name, func() Tensor {
		x := t.node
		if combine == ir.Add || combine == ir.Mul {
			x = counted(x)
		} else {
			t.requireKind(dtype.Ordered)
		}
		return t.with(ir.NewCast(ir.NewCumulative(combine, ir.Widen(x), t.shape.axis(a), false), x.DType))
	}, t)
}

// CumSum returns the running sum along an axis, each element included in its own. Its type is [Tensor.Sum]'s.
// To run from the end, put [Tensor.Reverse] before and after it, which copies nothing.
func (t Tensor) CumSum(a Axis) Tensor { return t.cumulative("CumSum", ir.Add, a) }

// CumProd returns the running product along an axis. Its type is [Tensor.Prod]'s.
func (t Tensor) CumProd(a Axis) Tensor { return t.cumulative("CumProd", ir.Mul, a) }

// CumMax returns the greatest value so far along an axis. NaN wins.
func (t Tensor) CumMax(a Axis) Tensor { return t.cumulative("CumMax", ir.Max, a) }

// CumMin returns the least value so far along an axis. NaN wins.
func (t Tensor) CumMin(a Axis) Tensor { return t.cumulative("CumMin", ir.Min, a) }
