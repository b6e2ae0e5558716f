package native_test

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
)

type tensor = tenon.Tensor

func (g *graph) dtype() tenon.DType {
	if g.rounds {
		return pick(g, tenon.F32, tenon.F32, tenon.F64)
	}
	return pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.F32, tenon.F64, tenon.F16, tenon.BF16,
		tenon.I32, tenon.I64, tenon.U8, tenon.I8, tenon.I16, tenon.U16, tenon.U32, tenon.U64)
}

// small keeps values where sums and products of them are exact, and their errors do not grow.
func (g *graph) small(x tensor) tensor {
	if slices.Contains([]tenon.DType{tenon.F32, tenon.F64, tenon.F16, tenon.BF16}, x.DType()) {
		return x.ClampScalar(-4, 4)
	}
	return x
}

// partner returns another operand for x: an earlier value if one fits, or a new input.
func (g *graph) partner(x tensor) tensor {
	if earlier := pick(g, g.made...); earlier.Shape().CanBroadcastTo(x.Shape()) && !g.chance(3) {
		return g.note("earlier", earlier.Cast(x.DType()))
	}
	sizes := x.Shape().Sizes()
	for axis := range sizes {
		if g.chance(4) {
			sizes[axis] = 1
		}
	}
	return g.note("partner", g.input(x.DType(), sizes[g.IntN(len(sizes)/2+1):]...))
}

// moreSteps take a tensor of rank 1 or more. They may round only if g.rounds is set.
var moreSteps []func(g *graph, x tensor) (name string, y tensor)

func (g *graph) step(x tensor) tensor {
	steps := []func(tensor) (string, tensor){g.binary, g.binary, g.unary, g.choose, g.cast}
	if x.Rank() > 0 {
		steps = append(steps, g.view, g.view, g.reduce, g.reduce, g.index, g.concat, g.contract)
		if len(moreSteps) > 0 {
			more := func(x tensor) (string, tensor) { return pick(g, moreSteps...)(g, x) }
			steps = append(steps, more, more, more)
		}
	}
	name, y := pick(g, steps...)(x)
	if y.Err() == nil && y.Shape().Count() > mostElements {
		return x
	}
	return g.note(name, y)
}

func (g *graph) axis(x tensor) tenon.Axis { return tenon.Axis(g.IntN(x.Rank())) }

func (g *graph) binary(x tensor) (string, tensor) {
	which, y := g.IntN(5), g.partner(x)
	if g.chance(2) {
		x, y = y, x
	}
	f := []func(a, b tensor) tensor{tensor.Add, tensor.Sub, tensor.Maximum, tensor.Minimum}
	if which == len(f) {
		return "mul", g.small(x).Mul(g.small(y))
	}
	return fmt.Sprint("binary ", which), f[which](x, y)
}

func (g *graph) unary(x tensor) (string, tensor) {
	f := []func(tensor) tensor{tensor.Neg, tensor.Abs, tensor.Relu, func(x tensor) tensor { return x.AddScalar(2) }}
	if g.rounds {
		f = append(f, tensor.Tanh, tensor.Sigmoid, tensor.Erf, tensor.Gelu, tensor.GeluTanh, tensor.Silu,
			func(x tensor) tensor { return x.Abs().Neg().Exp() }, func(x tensor) tensor { return x.Abs().AddScalar(1).Log() },
			func(x tensor) tensor { return x.Abs().AddScalar(1).Rsqrt() }, func(x tensor) tensor { return g.small(x).Sin() })
	}
	which := g.IntN(len(f))
	return fmt.Sprint("unary ", which), f[which](x)
}

func (g *graph) choose(x tensor) (string, tensor) {
	cond := g.input(tenon.Bool, x.Shape().Sizes()...)
	if !g.rounds {
		compare := pick(g, tensor.Less, tensor.LessEqual, tensor.Equal, tensor.NotEqual)
		other := g.dtype()
		cond = pick(g, tensor.And, tensor.Or, tensor.Xor)(cond, compare(x.Cast(other), g.partner(x).Cast(other)))
	}
	if x.Rank() > 0 && g.chance(3) {
		if axis := g.axis(x); g.chance(2) {
			cond = pick(g, tensor.Any, tensor.All)(cond, axis, tenon.Keep)
		} else {
			cond = tenon.Iota(x.Shape().WithDType(pick(g, tenon.I32, tenon.I64)), axis).LessScalar(5)
		}
	}
	return "where", tenon.Where(cond, x, g.partner(x))
}

func (g *graph) cast(x tensor) (string, tensor) {
	y := x.Cast(g.dtype())
	return "cast", g.small(y)
}

func (g *graph) view(x tensor) (string, tensor) {
	axis, other := g.axis(x), g.axis(x)
	size := x.Size(axis)
	switch g.IntN(7) {
	case 0:
		return fmt.Sprint("swap ", axis, other), x.SwapAxes(axis, other)
	case 1:
		start := g.IntN(size/2 + 1)
		return fmt.Sprint("slice ", axis, start), x.SliceStep(axis, start, size, 1+g.IntN(3))
	case 2:
		return fmt.Sprint("reverse ", axis), x.Reverse(axis)
	case 3:
		sizes := x.Shape().Sizes()
		g.Shuffle(len(sizes), func(i, j int) { sizes[i], sizes[j] = sizes[j], sizes[i] })
		return "reshape", x.Reshape(sizes...)
	case 4:
		if factor := pick(g, 2, 3, 4); size%factor == 0 && x.Rank() < 6 {
			return "split", x.SplitAxis(axis, tenon.Unnamed.Of(size/factor), tenon.Unnamed.Of(factor))
		}
	case 5:
		if axis != other {
			return fmt.Sprint("merge ", axis, other), x.Merge(tenon.Unnamed, axis, other)
		}
	}
	return fmt.Sprint("repeat ", axis), pick(g, tensor.Tile, tensor.RepeatEach)(x, axis, 2)
}

func (g *graph) reduce(x tensor) (string, tensor) {
	axes := []tenon.Axis{g.axis(x)}
	if which := g.IntN(8); g.rounds && which < 4 && x.Size(axes[0]) > 0 {
		y := []tensor{x.Softmax(axes[0]), x.LogSoftmax(axes[0]), x.LayerNorm(axes[0], 0.5), x.RMSNorm(axes[0], 0.5)}[which]
		return fmt.Sprint("normalise ", which, axes), y
	}
	if other := g.axis(x); other != axes[0] && g.chance(3) {
		axes = append(axes, other)
	}
	if !g.chance(3) {
		axes = append(axes, tenon.Keep)
	}
	switch {
	case x.Shape().Count() > 0 && g.chance(2):
		return fmt.Sprint("extreme ", axes), pick(g, tensor.Max, tensor.Min)(x, axes...)
	case x.Shape().Count() > 0 && !g.rounds && g.chance(4):
		return fmt.Sprint("argmax ", axes[0]), x.ArgMax(axes[0])
	case x.Shape().Count() > 0 && g.rounds:
		return fmt.Sprint("mean ", axes), x.Mean(axes...)
	}
	return fmt.Sprint("sum ", axes), g.small(x).Sum(axes...)
}

func (g *graph) index(x tensor) (string, tensor) {
	axis := g.axis(x)
	size, indexType := x.Size(axis), pick(g, tenon.I32, tenon.I64)
	switch which := g.IntN(3); {
	case size == 0 || x.Rank() > 5:
		return "same", x
	case which == 0:
		length := 1 + g.IntN(size)
		return fmt.Sprint("dynamic slice ", axis), x.DynamicSlice(axis.At(g.dense(indexType, 0, size-length+1)), length)
	case which == 1:
		sizes := x.Shape().Resize(axis, g.size()).Sizes()
		return fmt.Sprint("take along ", axis), x.TakeAlong(axis, g.dense(indexType, -size, size, sizes...))
	}
	return fmt.Sprint("take ", axis), x.Take(axis, g.dense(indexType, -size, size, pick(g, []int{}, []int{g.size()}, []int{2, 5})...))
}

func (g *graph) concat(x tensor) (string, tensor) {
	axis := g.axis(x)
	other := g.input(x.DType(), x.Shape().Resize(axis, g.IntN(10)).Sizes()...)
	return fmt.Sprint("concat ", axis), tenon.Concat(axis, pick(g, []tensor{x, other}, []tensor{other, x}, []tensor{x, other, x})...)
}

func (g *graph) contract(x tensor) (string, tensor) {
	axis := g.axis(x)
	if x.Size(axis) > 1000 {
		return "same", x
	}
	x = g.small(x)
	if x.Rank() > 2 && x.Size(-1) < 200 && g.chance(3) {
		return "matmul", g.small(x.MatMul(g.input(x.DType(), x.Shape().Resize(-2, x.Size(-1)).Resize(-1, g.IntN(20)).Sizes()...)))
	}
	weights := g.input(x.DType(), x.Size(axis), g.size())
	if g.rounds {
		weights = weights.MulScalar(0.25)
	}
	if x = x.MoveLast(axis); g.chance(3) && x.Rank() > 1 {
		return fmt.Sprint("dot from the left ", axis), weights.Permute().MatMul(x.SwapAxes(-1, -2))
	}
	return fmt.Sprint("dot ", axis), x.MatMul(weights)
}
