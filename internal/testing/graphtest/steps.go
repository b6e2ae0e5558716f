package graphtest

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
)

type tensor = tenon.Tensor

func (g *Graph) DType() tenon.DType {
	if g.Rounds {
		return Pick(g, tenon.F32, tenon.F32, tenon.F64)
	}
	return Pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.F32, tenon.F64, tenon.F16, tenon.BF16,
		tenon.I32, tenon.I64, tenon.U8, tenon.I8, tenon.I16, tenon.U16, tenon.U32, tenon.U64)
}

// Small keeps values where sums and products of them are exact, and their errors do not grow.
func (g *Graph) Small(x tensor) tensor {
	if slices.Contains([]tenon.DType{tenon.F32, tenon.F64, tenon.F16, tenon.BF16}, x.DType()) {
		return x.ClampScalar(-4, 4)
	}
	return x
}

// partner returns another operand for x: an earlier value if one fits, or a new input.
func (g *Graph) partner(x tensor) tensor {
	if earlier := Pick(g, g.Made...); earlier.Shape().CanBroadcastTo(x.Shape()) && !g.Chance(3) {
		return g.Note("earlier", earlier.Cast(x.DType()))
	}
	sizes := x.Shape().Sizes()
	for axis := range sizes {
		if g.Chance(4) {
			sizes[axis] = 1
		}
	}
	return g.Note("partner", g.Input(x.DType(), sizes[g.IntN(len(sizes)/2+1):]...))
}

// moreSteps take a tensor of rank 1 or more. They may round only if g.rounds is set.
var moreSteps []func(g *Graph, x tensor) (name string, y tensor)

// Some of them take steps themselves, so the list cannot be the variable's initial value.
func init() {
	moreSteps = []func(*Graph, tensor) (string, tensor){
		(*Graph).Order, (*Graph).Cumulate,
		(*Graph).cond, (*Graph).while, (*Graph).scan,
		(*Graph).divide, (*Graph).onBits, (*Graph).transcendental, (*Graph).noise,
		(*Graph).fourier, (*Graph).triangular,
		(*Graph).pad, (*Graph).pool, (*Graph).rearrange, (*Graph).compose,
		(*Graph).scatter, (*Graph).Update, (*Graph).compress,
	}
}

func (g *Graph) Step(x tensor) tensor {
	steps := []func(tensor) (string, tensor){g.Binary, g.Binary, g.Unary, g.Choose, g.Cast}
	if x.Rank() > 0 {
		steps = append(steps, g.View, g.View, g.Reduce, g.Reduce, g.index, g.concat, g.contract)
		more := func(x tensor) (string, tensor) { return Pick(g, moreSteps...)(g, x) }
		steps = append(steps, more, more, more)
	}
	name, y := Pick(g, steps...)(x)
	if y.Err() == nil && y.Shape().Count() > MostElements {
		return x
	}
	return g.Note(name, y)
}

func (g *Graph) Axis(x tensor) tenon.Axis { return tenon.Axis(g.IntN(x.Rank())) }

func (g *Graph) Binary(x tensor) (string, tensor) {
	which, y := g.IntN(5), g.partner(x)
	if g.Chance(2) {
		x, y = y, x
	}
	f := []func(a, b tensor) tensor{tensor.Add, tensor.Sub, tensor.Maximum, tensor.Minimum}
	if which == len(f) {
		return "mul", g.Small(x).Mul(g.Small(y))
	}
	return fmt.Sprint("binary ", which), f[which](x, y)
}

func (g *Graph) Unary(x tensor) (string, tensor) {
	f := []func(tensor) tensor{tensor.Neg, tensor.Abs, tensor.Relu, func(x tensor) tensor { return x.AddScalar(2) }}
	if g.Rounds {
		f = append(f, tensor.Tanh, tensor.Sigmoid, tensor.Erf, tensor.Gelu, tensor.GeluTanh, tensor.Silu,
			func(x tensor) tensor { return x.Abs().Neg().Exp() }, func(x tensor) tensor {
				return x.Abs().AddScalar(1).Log()
			},
			func(x tensor) tensor { return x.Abs().AddScalar(1).Rsqrt() }, func(x tensor) tensor {
				return g.Small(x).Sin()
			})
	}
	which := g.IntN(len(f))
	return fmt.Sprint("unary ", which), f[which](x)
}

func (g *Graph) Choose(x tensor) (string, tensor) {
	cond := g.Input(tenon.Bool, x.Shape().Sizes()...)
	if !g.Rounds {
		compare := Pick(g, tensor.Less, tensor.LessEqual, tensor.Equal, tensor.NotEqual)
		other := g.DType()
		cond = Pick(g, tensor.And, tensor.Or, tensor.Xor)(cond, compare(x.Cast(other), g.partner(x).Cast(other)))
	}
	if x.Rank() > 0 && g.Chance(3) {
		if axis := g.Axis(x); g.Chance(2) {
			cond = Pick(g, tensor.Any, tensor.All)(cond, axis, tenon.Keep)
		} else {
			cond = tenon.Iota(x.Shape().WithDType(Pick(g, tenon.I32, tenon.I64)), axis).LessScalar(5)
		}
	}
	return "where", tenon.Where(cond, x, g.partner(x))
}

func (g *Graph) Cast(x tensor) (string, tensor) {
	y := x.Cast(g.DType())
	return "cast", g.Small(y)
}

func (g *Graph) View(x tensor) (string, tensor) {
	axis, other := g.Axis(x), g.Axis(x)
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
		if factor := Pick(g, 2, 3, 4); size%factor == 0 && x.Rank() < 6 {
			return "split", x.SplitAxis(axis, tenon.Unnamed.Of(size/factor), tenon.Unnamed.Of(factor))
		}
	case 5:
		if axis != other {
			return fmt.Sprint("merge ", axis, other), x.Merge(tenon.Unnamed, axis, other)
		}
	}
	return fmt.Sprint("repeat ", axis), Pick(g, tensor.Tile, tensor.RepeatEach)(x, axis, 2)
}

func (g *Graph) Reduce(x tensor) (string, tensor) {
	axes := []tenon.Axis{g.Axis(x)}
	if which := g.IntN(8); g.Rounds && which < 4 && x.Size(axes[0]) > 0 {
		y := []tensor{
			x.Softmax(axes[0]), x.LogSoftmax(axes[0]), x.LayerNorm(axes[0], 0.5), x.RMSNorm(axes[0], 0.5),
		}[which]
		return fmt.Sprint("normalise ", which, axes), y
	}
	if other := g.Axis(x); other != axes[0] && g.Chance(3) {
		axes = append(axes, other)
	}
	if !g.Chance(3) {
		axes = append(axes, tenon.Keep)
	}
	switch {
	case x.Shape().Count() > 0 && g.Chance(2):
		return fmt.Sprint("extreme ", axes), Pick(g, tensor.Max, tensor.Min)(x, axes...)
	case x.Shape().Count() > 0 && !g.Rounds && g.Chance(4):
		return fmt.Sprint("argmax ", axes[0]), x.ArgMax(axes[0])
	case x.Shape().Count() > 0 && g.Rounds:
		return fmt.Sprint("mean ", axes), x.Mean(axes...)
	}
	return fmt.Sprint("sum ", axes), g.Small(x).Sum(axes...)
}

func (g *Graph) index(x tensor) (string, tensor) {
	axis := g.Axis(x)
	size, indexType := x.Size(axis), Pick(g, tenon.I32, tenon.I64)
	switch which := g.IntN(3); {
	case size == 0 || x.Rank() > 5:
		return "same", x
	case which == 0:
		length := 1 + g.IntN(size)
		return fmt.Sprint("dynamic slice ", axis), x.DynamicSlice(axis.At(g.Dense(indexType, 0, size-length+1)), length)
	case which == 1:
		sizes := x.Shape().Resize(axis, g.Size()).Sizes()
		return fmt.Sprint("take along ", axis), x.TakeAlong(axis, g.Dense(indexType, -size, size, sizes...))
	}
	return fmt.Sprint("take ", axis), x.Take(axis,
		g.Dense(indexType, -size, size, Pick(g, []int{}, []int{g.Size()}, []int{2, 5})...))
}

func (g *Graph) concat(x tensor) (string, tensor) {
	axis := g.Axis(x)
	other := g.Input(x.DType(), x.Shape().Resize(axis, g.IntN(10)).Sizes()...)
	return fmt.Sprint("concat ", axis), tenon.Concat(axis,
		Pick(g, []tensor{x, other}, []tensor{other, x}, []tensor{x, other, x})...)
}

func (g *Graph) contract(x tensor) (string, tensor) {
	axis := g.Axis(x)
	if x.Size(axis) > 1000 {
		return "same", x
	}
	x = g.Small(x)
	if x.Rank() > 2 && x.Size(-1) < 200 && g.Chance(3) {
		return "matmul", g.Small(x.MatMul(g.Input(x.DType(),
			x.Shape().Resize(-2, x.Size(-1)).Resize(-1, g.IntN(20)).Sizes()...)))
	}
	weights := g.Input(x.DType(), x.Size(axis), g.Size())
	if g.Rounds {
		weights = weights.MulScalar(0.25)
	}
	x = x.MoveLast(axis)
	if g.Chance(3) && x.Rank() > 1 {
		return fmt.Sprint("dot from the left ", axis), weights.Permute().MatMul(x.SwapAxes(-1, -2))
	}
	return fmt.Sprint("dot ", axis), x.MatMul(weights)
}
