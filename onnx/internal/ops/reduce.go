package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// reducer keeps the axes that it reduces, since tenon.Keep is among them.
type reducer func(x tensor, axes ...axis) tensor

// reducing holds the attributes of a reduction.
type reducing struct {
	readAxes         func(c *call) []int
	keep, noneIsNone bool
}

func readReduction(a *attributes, axesAreInputSince int64) reducing {
	readAxes := a.intsOrInput("axes", 1, axesAreInputSince)
	return reducing{readAxes, a.int("keepdims", 1) != 0, a.flag("noop_with_empty_axes")}
}

func (r reducing) apply(c *call, f reducer) tensor {
	x := c.in(0)
	axes := distinctAxes(r.readAxes(c), max(x.Rank(), 1)) // a single number counts as a vector
	switch {
	case len(axes) == 0 && r.noneIsNone, x.Rank() == 0:
		// Each element is reduced alone, which still squares it or takes its logarithm.
		return f(x.Flatten().Unsqueeze(-1), -1).Cast(x.DType()).ReshapeTo(x.SymbolicShape())
	case len(axes) == 0:
		axes = span(0, x.Rank())
	}
	if r.keep {
		axes = append(axes, tenon.Keep)
	}
	return f(x, axes...).Cast(x.DType()) // ONNX does not widen a total of small integers
}

// distinctAxes is axesOf for a list that may name an axis twice.
func distinctAxes(list []int, rank int) []axis {
	axes := mapped(list, func(a int) axis { return axis(position(a, rank)) })
	slices.Sort(axes)
	return slices.Compact(axes)
}

// reduction is an operator whose axes became an input when those of all but ReduceSum did.
func reduction(f reducer) builder {
	const axesAreInputSince = 18
	return func(a *attributes) function {
		r := readReduction(a, axesAreInputSince)
		return func(c *call) tensor { return r.apply(c, f) }
	}
}

// reductionOfSizes is a reduction that stays on the host if its input is there, as the product of a shape's sizes is.
func reductionOfSizes(axesAreInputSince int64, f reducer, combine func(a, b integer) integer) builder {
	return func(a *attributes) function {
		r := readReduction(a, axesAreInputSince)
		return func(c *call) tensor {
			h := c.value(0).host
			if h == nil || h.scalar || len(h.ints) == 0 || h.dtype == tenon.Bool || r.noneIsNone {
				return r.apply(c, f)
			}
			distinctAxes(r.readAxes(c), 1)
			total := h.ints[0]
			for _, n := range h.ints[1:] {
				total = combine(total, n)
			}
			return c.setHost(h.dtype, !r.keep, []integer{total.narrowed(h.dtype)})
		}
	}
}

// inFloats lets a reducer take integers.
func inFloats(f reducer) reducer {
	return func(x tensor, axes ...axis) tensor {
		if x.DType().IsFloat() {
			return f(x, axes...)
		}
		return f(x.Cast(tenon.F64), axes...).Cast(x.DType())
	}
}

// orIfEmpty gives a reducer a result for no elements, or the nearest to it that the type has.
func orIfEmpty(f reducer, result float64) reducer {
	return func(x tensor, axes ...axis) tensor {
		isEmpty := func(a axis) bool { return a != tenon.Keep && x.SymbolicSize(a).Equal(sizeZero) }
		switch {
		case !slices.ContainsFunc(axes, isEmpty):
			return f(x, axes...)
		case x.DType() == tenon.Bool:
			return tenon.Scalar(result > 0).BroadcastTo(x.Sum(axes...).SymbolicShape())
		}
		return tenon.Scalar(result).Cast(x.DType()).BroadcastTo(x.Sum(axes...).SymbolicShape())
	}
}

var (
	greatest  = orIfEmpty(tensor.Max, math.Inf(-1))
	least     = orIfEmpty(tensor.Min, math.Inf(1))
	average   = orIfEmpty(inFloats(tensor.Mean), 0)
	logSumExp = orIfEmpty(inFloats(tensor.LogSumExp), math.Inf(-1))
)

func sumOfAbs(x tensor, axes ...axis) tensor { return x.Abs().Sum(axes...) }

func sumOfSquares(x tensor, axes ...axis) tensor { return x.Mul(x).Sum(axes...) }

func euclidean(x tensor, axes ...axis) tensor {
	return normFrom(sumOfSquares(widened(x), axes...), tensor.Sqrt).Cast(x.DType())
}

// normFrom takes the root of a sum of powers. A root's slope is infinite at 0, where PyTorch gives a norm none.
func normFrom(sum tensor, root func(tensor) tensor) tensor {
	isZero := sum.EqualScalar(0)
	return tenon.Where(isZero, sum.Const(0), root(tenon.Where(isZero, sum.Const(1), sum)))
}

func logSum(x tensor, axes ...axis) tensor { return x.Sum(axes...).Log() }

func argExtreme(find func(x tensor, axes ...axis) tensor) builder {
	return func(a *attributes) function {
		at, keep, lastTie := a.int("axis", 0), a.int("keepdims", 1) != 0, a.flag("select_last_index")
		return func(c *call) tensor {
			x := c.in(0)
			if x.Rank() == 0 {
				return find(x.Flatten(), axis(position(at, 1)))
			}
			over := axisOf(x, at)
			found := find(x, over)
			if lastTie {
				found = x.SymbolicSize(over).Sub(sizeOne).Tensor().Sub(find(x.Reverse(over), over))
			}
			if keep {
				return found.Unsqueeze(over)
			}
			return found
		}
	}
}

// logCumSumExp keeps a running logarithm, since no one shift suits every prefix.
func logCumSumExp(a *attributes) function {
	at := a.int("axis", 0)
	return func(c *call) tensor {
		x := moved(c.in(0), at, 0).Cast(tenon.F64)
		_, totals := tenon.Scan(func(total, term tensor) (tensor, tensor) {
			high, low := total.Maximum(term), total.Minimum(term)
			total = tenon.Where(high.IsInf(), high, high.Add(low.Sub(high).Exp().Log1p()))
			return total, total
		}, tenon.Full(x.SymbolicShape().Remove(0), math.Inf(-1)), x, 0)
		return moved(totals, 0, at).Cast(c.in(0).DType())
	}
}

// cumulative is a running total, which starts from initial if it leaves each element out of its own.
func cumulative(scan func(x tensor, a axis) tensor, initial float64) builder {
	return func(a *attributes) function {
		exclusive, reverse := a.flag("exclusive"), a.flag("reverse")
		return func(c *call) tensor {
			x := c.in(0)
			over := axisOf(x, c.int(1))
			if reverse {
				x = x.Reverse(over)
			}
			if exclusive {
				x = x.Pad(over, 1, -1, tenon.PadOptions{Value: x.Const(initial)})
			}
			x = scan(x, over).Cast(x.DType())
			if reverse {
				x = x.Reverse(over)
			}
			return x
		}
	}
}
