package ops

import "github.com/tenon-ml/tenon"

// zeroPoint returns an input, or if it is absent a zero of the type of like.
func (c *call) zeroPoint(i int, like tensor) tensor {
	if c.has(i) {
		return c.in(i)
	}
	return like.Const(0)
}

// single returns an input that has one element, with no axes.
func (c *call) single(i int) tensor { return c.in(i).Reshape() }

// qLinearAdd sums in ONNX Runtime's order, since one step that is rounded the other way spreads through later layers.
func qLinearAdd(c *call) tensor {
	zero := func(i int) tensor { return c.zeroPoint(i, c.in(0)).Reshape().Cast(tenon.F32) }
	ratio := func(first int) tensor { return c.single(first + 1).Div(c.single(6)) }
	term := func(first int) tensor { return c.in(first).Cast(tenon.F32).Mul(ratio(first)) }
	offset := zero(7).Sub(zero(2).Mul(ratio(0)).Add(zero(5).Mul(ratio(3))))
	return term(0).Add(term(3).Add(offset)).Round().Cast(c.in(0).DType())
}

func qGemm(a *attributes) function {
	alpha, left, right := a.float("alpha", 1), a.flag("transA"), a.flag("transB")
	return func(c *call) tensor {
		x, w := transposedIf(left, c.ofRank(0, 2, 2)), transposedIf(right, c.ofRank(3, 2, 2))
		sums := integerProduct(x, c.optional(2), w, c.columnZero(5, w))
		if c.has(6) {
			sums = sums.Add(c.in(6).BroadcastTo(sums.SymbolicShape()))
		}
		factor := scaled(c.single(1), alpha).Mul(c.in(4))
		if !c.has(7) {
			return sums.Cast(tenon.F32).Mul(factor)
		}
		return quantized(sums.Cast(tenon.F32).Mul(factor.Div(c.single(7))), c.zeroPoint(8, x).Reshape(), true)
	}
}

func qLinearGlobalAveragePool(a *attributes) function {
	channelsLast := a.flag("channels_last")
	return func(c *call) tensor {
		x := c.ofRank(0, 3, tenon.MaxRank)
		first, end := 2, x.Rank()
		if channelsLast {
			first, end = 1, x.Rank()-1
		}
		count := sizeTensor(countOf(symbolicSizes(x)[first:end])).Cast(tenon.F32)
		sums := centred(x, c.single(2)).Sum(append(span(first, end), tenon.Keep)...)
		return quantized(sums.Cast(tenon.F32).Mul(c.single(1).Div(c.single(3).Mul(count))), c.single(4), true)
	}
}
