package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg"
)

func transposedIf(transposed bool, x tensor) tensor {
	if transposed && x.Rank() > 1 {
		return x.SwapAxes(-1, -2)
	}
	return x
}

func scaled(x tensor, by float64) tensor {
	if by == 1 {
		return x
	}
	if !x.DType().IsFloat() && by != math.Trunc(by) {
		x = x.Cast(tenon.F64)
	}
	return x.MulScalar(by)
}

// scaledProduct reads what Gemm and FusedMatMul have in common.
func scaledProduct(a *attributes) function {
	alpha, left, right := a.float("alpha", 1), a.flag("transA"), a.flag("transB")
	return func(c *call) tensor {
		return scaled(transposedIf(left, c.in(0)).MatMul(transposedIf(right, c.in(1))), alpha)
	}
}

func gemm(a *attributes) function {
	multiply, beta := scaledProduct(a), a.float("beta", 1)
	givesMatrix, mostAxes := a.opset < 29, tenon.MaxRank
	if givesMatrix {
		mostAxes = 2
	}
	return func(c *call) tensor {
		c.ofRank(0, 1, mostAxes)
		c.ofRank(1, 2, 2)
		y := multiply(c)
		if givesMatrix && rankOf(y) == 1 {
			y = y.Unsqueeze(0)
		}
		if c.has(2) && beta != 0 {
			bias := scaled(c.in(2), beta)
			if !c.in(0).DType().IsFloat() && bias.DType() != y.DType() {
				y, bias = y.Cast(tenon.F64), bias.Cast(tenon.F64)
			}
			y = y.Add(bias.BroadcastTo(y.SymbolicShape()))
		}
		return y.Cast(c.in(0).DType())
	}
}

func groupedMatMul(a *attributes) function {
	transposed := a.flag("transB")
	return func(c *call) tensor {
		x, table, groups := c.ofRank(0, 2, 2), c.ofRank(1, 3, 3), c.ofRank(2, 2, 2)
		y := x.GroupedMatMul(transposedIf(transposed, table), groups)
		if c.has(3) {
			return y.Add(c.ofRank(3, 2, 2).Take(0, groups))
		}
		return y
	}
}

func einsum(a *attributes) function {
	equation := a.require("equation").text("equation", "")
	return func(c *call) tensor { return tenon.Einsum(equation, c.all()...).Cast(c.in(0).DType()) }
}

func determinant(x tensor) tensor { return linalg.Det(widened(x)).Cast(x.DType()) }
