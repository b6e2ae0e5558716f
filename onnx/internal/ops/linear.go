package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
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

// mostDeterminant bounds the side of a matrix, each column of which adds steps to the graph.
const mostDeterminant = 256

// determinant eliminates one column at a time, on the row where that column is largest.
func determinant(c *call) tensor {
	x, sizes := c.ranked(0, 2, tenon.MaxRank)
	batch, n := sizes[:len(sizes)-2], sizes[len(sizes)-1]
	if n != x.Size(-2) || n > mostDeterminant {
		fail("%v is not square, or larger than the limit of %d", x.Shape(), mostDeterminant)
	}
	m := widened(x).Reshape(product(batch), n, n)
	result := tenon.Ones(m.DType(), product(batch), 1, 1)
	for ; n > 0; n-- {
		chosen := m.Slice(2, 0, 1).Abs().ArgMax(1).Unsqueeze(1)
		isChosen := along(iota64(n), 1, 3).Equal(chosen)
		row := tenon.Where(isChosen, m, m.Const(0)).Sum(1, tenon.Keep)
		rest := tenon.Where(isChosen, m.Slice(1, 0, 1), m).Slice(1, 1, n)
		pivot := row.Slice(2, 0, 1)
		result = result.Mul(tenon.Where(chosen.EqualScalar(0), pivot, pivot.Neg()))
		factors := rest.Slice(2, 0, 1).Div(tenon.Where(pivot.EqualScalar(0), pivot.Const(1), pivot))
		m = rest.Sub(factors.Mul(row)).Slice(2, 1, n)
	}
	return result.Reshape(batch...).Cast(x.DType())
}
