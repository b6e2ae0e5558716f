package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// reduce resolves a reduction's axes, and gives f a value that is F32 or wider if it is a float.
func (t Tensor) reduce(name string, kind dtype.Kind, axes []Axis, f func(x *ir.Node, axes []int) *ir.Node) Tensor {
	return recordSymbolic(name, func() Tensor {
		t.requireKind(kind)
		reduced := slices.DeleteFunc(lists.Clone(axes), func(a Axis) bool { return a == Keep })
		positions := t.shape.positions(nil, reduced)
		if len(positions) == 0 {
			positions = ir.Span(0, t.Rank())
		}
		wide := ir.Widen(t.node)
		result := f(wide, positions)
		if result.DType.Is(dtype.Float) && wide != t.node {
			result = ir.NewCast(result, t.node.DType)
		}
		if !slices.Contains(axes, Keep) {
			return newTensor(result, t.shape.without(positions...))
		}
		kept := *t.shape
		for _, position := range positions {
			kept.setSize(position, symbolic.Of(1))
		}
		return newTensor(ir.NewReshape(result, kept.sizes()), kept)
	}, t)
}

// totalType returns the type of a sum or a product of many values: I64 where their own would soon wrap.
func totalType(dt dtype.DType) dtype.DType {
	if dt == dtype.Bool || dt.Is(dtype.Integer) && dt.Bits() < 32 {
		return dtype.I64
	}
	return dt
}

// counted casts x to the type in which it adds up.
func counted(x *ir.Node) *ir.Node { return ir.NewCast(x, totalType(x.DType)) }

// Sum adds along axes, or along all of them if none is given. Like every reduction
// it drops those axes unless [Keep] is among them. Bool and integers under 32 bits give I64.
// An empty sum is 0.
func (t Tensor) Sum(axes ...Axis) Tensor {
	return t.reduce("Sum", dtype.Any, axes, func(x *ir.Node, axes []int) *ir.Node {
		return ir.NewReduce(ir.Add, counted(x), axes...)
	})
}

// Prod multiplies along axes. Bool and integers under 32 bits give I64. An empty product is 1.
func (t Tensor) Prod(axes ...Axis) Tensor {
	return t.reduce("Prod", dtype.Any, axes, func(x *ir.Node, axes []int) *ir.Node {
		return ir.NewReduce(ir.Mul, counted(x), axes...)
	})
}

// Mean averages along axes. Integers are an error, and an empty mean is NaN.
func (t Tensor) Mean(axes ...Axis) Tensor {
	return t.reduce("Mean", dtype.Inexact, axes, func(x *ir.Node, axes []int) *ir.Node { return ir.Mean(x, axes...) })
}

// VarOptions are the choices of [Tensor.Var] and [Tensor.Std].
type VarOptions struct {
	// Correction is taken from the count before dividing by it. The default of 0 describes
	// a whole population, as NumPy does; 1 estimates it from a sample, as PyTorch does.
	Correction float64
}

// Var returns the variance along axes, which is real for complex numbers too. It subtracts the mean first.
func (t Tensor) Var(o VarOptions, axes ...Axis) Tensor {
	return t.reduce("Var", dtype.Inexact, axes, o.variance)
}

// Std returns the square root of [Tensor.Var]. Where all the values are equal, it and its gradient are 0.
func (t Tensor) Std(o VarOptions, axes ...Axis) Tensor {
	return t.reduce("Std", dtype.Inexact, axes, func(x *ir.Node, axes []int) *ir.Node {
		variance := o.variance(lessFirst(x, axes), axes)
		// The root's slope is infinite at 0, so it must not see one.
		isZero := ir.ApplyConst(ir.Equal, variance, 0)
		root := ir.Apply(ir.Sqrt, ir.NewSelect(isZero, ir.Like(variance, 1), variance))
		return ir.NewSelect(isZero, ir.Like(root, 0), root)
	})
}

// lessFirst subtracts the first element along axes. Equal values become exact zeros, however their mean would round.
func lessFirst(x *ir.Node, axes []int) *ir.Node {
	if x.Count() == 0 {
		return x
	}
	first := ir.NewStopGradient(x)
	for _, axis := range axes {
		first = ir.SliceFrom(first, axis, symbolic.Of(0), symbolic.Of(1), 1)
	}
	return ir.Apply(ir.Sub, x, stretchedLike(first, x))
}

func (o VarOptions) variance(x *ir.Node, axes []int) *ir.Node {
	deviation := ir.Apply(ir.Sub, x, ir.Restore(ir.Mean(x, axes...), x.Dims, axes...))
	if x.DType.Is(dtype.Complex) {
		deviation = ir.Apply(ir.Abs, deviation)
	}
	squares := ir.NewReduce(ir.Add, ir.Apply(ir.Mul, deviation, deviation), axes...)
	count := ir.CountAlong(x, axes...)
	if !count.Varies() {
		return ir.ApplyConst(ir.Div, squares, max(float64(count.Int())-o.Correction, 0))
	}
	corrected := ir.ApplyConst(ir.Sub, ir.SizeLike(squares, count), o.Correction)
	return ir.Apply(ir.Div, squares, ir.ApplyConst(ir.Max, corrected, 0))
}

// MaxAbs returns the greatest [Tensor.Abs] along axes. NaN wins, and an empty axis is an error.
func (t Tensor) MaxAbs(axes ...Axis) Tensor {
	return t.reduce("MaxAbs", dtype.Number, axes, func(x *ir.Node, axes []int) *ir.Node {
		return t.extreme(ir.Max, ir.Apply(ir.Abs, x), axes)
	})
}

// Max returns the greatest value along axes. NaN wins, and an empty axis is an error.
func (t Tensor) Max(axes ...Axis) Tensor {
	return t.reduce("Max", dtype.Ordered, axes, func(x *ir.Node, axes []int) *ir.Node {
		return t.extreme(ir.Max, x, axes)
	})
}

// Min returns the least value along axes. NaN wins, and an empty axis is an error.
func (t Tensor) Min(axes ...Axis) Tensor {
	return t.reduce("Min", dtype.Ordered, axes, func(x *ir.Node, axes []int) *ir.Node {
		return t.extreme(ir.Min, x, axes)
	})
}

func (t Tensor) extreme(combine ir.Op, x *ir.Node, axes []int) *ir.Node {
	for _, axis := range axes {
		if x.Dims[axis] == 0 {
			fault.Raise(ErrShape, "axis %v of %v is empty", t.shape.label(axis), *t.shape)
		}
	}
	return ir.NewReduce(combine, x, axes...)
}

// Any reports whether some element along axes is true, or not zero.
func (t Tensor) Any(axes ...Axis) Tensor {
	return t.reduce("Any", dtype.Any, axes, func(x *ir.Node, axes []int) *ir.Node {
		return ir.NewReduce(ir.Max, ir.NewCast(x, dtype.Bool), axes...)
	})
}

// All reports whether every element along axes is true, or not zero.
func (t Tensor) All(axes ...Axis) Tensor {
	return t.reduce("All", dtype.Any, axes, func(x *ir.Node, axes []int) *ir.Node {
		return ir.NewReduce(ir.Min, ir.NewCast(x, dtype.Bool), axes...)
	})
}

// LogSumExp returns Log(Sum(Exp(t))) along axes, without overflow.
func (t Tensor) LogSumExp(axes ...Axis) Tensor {
	return t.reduce("LogSumExp", dtype.Float, axes, func(x *ir.Node, axes []int) *ir.Node {
		peak := ir.NewStopGradient(ir.NewReduce(ir.Max, x, axes...)) // the shift cancels
		shift := ir.NewSelect(isFinite(peak), peak, ir.Like(peak, 0))
		weights := ir.Apply(ir.Exp, ir.Apply(ir.Sub, x, ir.Restore(shift, x.Dims, axes...)))
		return ir.Apply(ir.Add, ir.Apply(ir.Log, ir.NewReduce(ir.Add, weights, axes...)), shift)
	})
}

// ArgMax returns the position of the greatest value along an axis, as I64: the first NaN, or else the first tie.
// It takes [Keep] as other reductions do. Over several axes, or all of them if none is given, a position
// counts through those in t's row-major order.
func (t Tensor) ArgMax(axes ...Axis) Tensor { return t.argExtreme("ArgMax", ir.Max, axes) }

// ArgMin is [Tensor.ArgMax] for the least value.
func (t Tensor) ArgMin(axes ...Axis) Tensor { return t.argExtreme("ArgMin", ir.Min, axes) }

func (t Tensor) argExtreme(name string, combine ir.Op, axes []Axis) Tensor {
	return t.reduce(name, dtype.Ordered, axes, func(x *ir.Node, axes []int) *ir.Node {
		return memoized(name, axes, x, func(x *ir.Node) *ir.Node {
			found := isExtreme(x, t.extreme(combine, x, axes), axes)
			positions := positionsWithin(x, axes)
			candidates := ir.NewSelect(found, positions, ir.SizeLike(positions, ir.CountAlong(x, axes...).Plus(-1)))
			return ir.NewCast(ir.NewReduce(ir.Min, candidates, axes...), dtype.I64)
		})
	})
}

// positionsWithin returns the row-major position of each element of x within the given axes.
func positionsWithin(x *ir.Node, axes []int) *ir.Node {
	if len(axes) == 1 {
		return positionsAlong(x.Dims, axes[0])
	}
	positions := ir.IndexLike(x, 0)
	for _, axis := range slices.Sorted(slices.Values(axes)) {
		outer := ir.Apply(ir.Mul, positions, ir.SizeLike(positions, ir.SizeOf(x, axis)))
		positions = ir.Apply(ir.Add, outer, ir.NewIota(dtype.I64, x.Dims, axis))
	}
	return positions
}

// isExtreme marks the elements of x that are NaN or equal to extreme, its maximum or minimum along axes.
func isExtreme(x, extreme *ir.Node, axes []int) *ir.Node {
	found := ir.Apply(ir.Equal, x, ir.Restore(extreme, x.Dims, axes...))
	if x.DType.Is(dtype.Float) {
		return ir.Apply(ir.Or, found, isNaN(x))
	}
	return found
}
