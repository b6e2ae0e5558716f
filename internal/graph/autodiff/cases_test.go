package autodiff_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tenon-ml/tenon"
)

type (
	tensor  = tenon.Tensor
	tensors = []tenon.Tensor
)

// example is a function that is smooth near its inputs.
type example struct {
	name        string
	f           func(tensors) tensor
	at          tensors
	forwardOnly bool
}

// catalogue collects examples, and draws their inputs.
type catalogue struct {
	rng      *rand.Rand
	examples []example
}

func allExamples() []example {
	c := &catalogue{rng: rand.New(rand.NewPCG(4, 1))}
	for _, add := range []func(){
		c.elementwise, c.complexNumbers, c.views, c.indexing, c.reductions, c.products, c.sliding,
		c.composites, c.control, c.edgeSizes, c.fourier, c.triangular,
	} {
		add()
	}
	return c.examples
}

func (c *catalogue) between(low, high float64, sizes ...int) tensor {
	values := make([]float64, tenon.NewShape(tenon.F64, sizes...).Count())
	for i := range values {
		values[i] = low + (high-low)*c.rng.Float64()
	}
	return tenon.FromSlice(values).Reshape(sizes...)
}

func (c *catalogue) any(sizes ...int) tensor      { return c.between(-2, 2, sizes...) }
func (c *catalogue) positive(sizes ...int) tensor { return c.between(0.5, 2, sizes...) }
func (c *catalogue) complex(sizes ...int) tensor {
	return tenon.Complex(c.positive(sizes...), c.any(sizes...))
}

func ints(values ...int) tensor { return tenon.FromSlice(values) }

func (c *catalogue) many(name string, f func(tensors) tensor, at ...tensor) {
	c.examples = append(c.examples, example{name: name, f: f, at: at})
}

func (c *catalogue) one(name string, f func(x tensor) tensor, x tensor) {
	c.many(name, func(in tensors) tensor { return f(in[0]) }, x)
}

func (c *catalogue) two(name string, f func(x, y tensor) tensor, x, y tensor) {
	c.many(name, func(in tensors) tensor { return f(in[0], in[1]) }, x, y)
}

// methods adds the methods of Tensor with the given names, which take the inputs and then rest.
func (c *catalogue) methods(names []string, inputs tensors, rest ...any) {
	for _, name := range names {
		c.many(fmt.Sprintf("%s%v%v", name, inputs[0].Shape(), rest), func(in tensors) tensor { return callMethod(name, in, rest) }, inputs...)
	}
}

func (c *catalogue) elementwise() {
	c.methods(words("Neg Abs Sign Floor Ceil Trunc Round RoundAway Exp Expm1 Tanh Sigmoid Erf Sin Cos Atan Sinh Cosh Asinh"), tensors{c.any(2, 3)})
	c.methods(words("Relu Gelu GeluTanh GeluQuick Silu Softplus"), tensors{c.any(2, 9)})
	c.methods(words("Sqrt Rsqrt Log Log1p"), tensors{c.positive(5)})
	c.methods(words("Tan Asin Acos Atanh"), tensors{c.between(-0.8, 0.8, 5)})
	c.methods(words("Acosh"), tensors{c.between(1.5, 3, 5)})
	c.methods(words("Add Sub Mul Div Rem Mod FloorDiv Maximum Minimum Atan2 SwiGLU"), tensors{c.any(2, 3), c.positive(3)})
	c.methods(words("Pow"), tensors{c.positive(2, 1), c.any(3)})
	c.methods(words("Clamp"), tensors{c.any(9), c.between(-1, 0, 9), c.between(0, 1, 1)})
	c.methods(words("LeakyRelu"), tensors{c.any(5)}, 0.1)
	for _, exponent := range []float64{0, 1, 2, 3, -1, 0.5, -0.5, 1.7} {
		c.methods(words("PowScalar"), tensors{c.positive(3)}, exponent)
	}
	c.two("Where", func(x, y tensor) tensor { return tenon.Where(x.Less(y), x.Mul(y), y.Exp()) }, c.any(2, 3), c.any(3))
	c.one("ReducePrecision", func(x tensor) tensor { return x.ReducePrecision(11, 51) }, c.any(3))
	c.one("integers", func(x tensor) tensor { return x.Cast(tenon.I32).Not().Cast(tenon.F64).Mul(x) }, c.any(5))
}

func (c *catalogue) complexNumbers() {
	c.methods(words("Neg Abs Sign Sqrt Exp Log Tanh Sin Cos Tan Real Imag Conj Asin Atanh Sinh Prod Sum"), tensors{c.complex(3)})
	c.methods(words("Add Sub Mul Div Pow"), tensors{c.complex(2, 2), c.complex(2)})
	c.methods(words("MatMul"), tensors{c.complex(2, 3), c.complex(3, 2)})
	c.methods(words("CumSum CumProd"), tensors{c.complex(5)}, tenon.Axis(0))
	c.methods(words("Conv"), tensors{c.complex(1, 2, 4), c.complex(2, 2, 2)}, tenon.ConvOptions{})
	c.methods(words("Cast"), tensors{c.any(3)}, tenon.C128)
	c.two("Complex", tenon.Complex, c.any(2, 3), c.any(3))
}

func (c *catalogue) views() {
	x := c.any(2, 7, 3)
	c.one("Permute", func(x tensor) tensor { return x.Permute(2, 0, 1).Reshape(6, 7) }, x)
	c.one("BroadcastTo", func(x tensor) tensor { return x.Permute().BroadcastTo(tenon.NewShape(tenon.F64, 2, 3, 4, 2)) }, c.any(2, 1, 3))
	c.two("by name", func(x, y tensor) tensor { return x.Mul(y) }, named(c.any(2, 3, 4), "a b c"), named(c.any(4, 2), "c a"))
	c.methods(words("SliceStep"), tensors{x}, tenon.Axis(1), 1, 6, 3)
	c.methods(words("Tile RepeatEach Roll Index"), tensors{x}, tenon.Axis(1), 2)
	c.methods(words("Triu"), tensors{x}, 1)
	c.one("Reverse", func(x tensor) tensor { return x.Reverse(1, 2).SliceStep(1, 0, 7, 2) }, x)
	c.one("Diagonal", func(x tensor) tensor { return x.Diagonal(1, 2, -1) }, x)
	c.one("slices apart, equal and overlapping", func(x tensor) tensor {
		apart := x.Slice(1, 4, 6).Mul(x.Slice(1, 0, 2)).Mul(x.Slice(1, 4, 6).Sin())
		return apart.Mul(x.Slice(1, 1, 3)).Mul(x.Slice(0, 1, 2).Sum(1, tenon.Keep))
	}, x)
	c.two("Concat", func(x, y tensor) tensor { return tenon.Concat(1, x, tenon.Ones(tenon.F64, 2, 1, 3), y, x) }, x, c.any(2, 2, 3))
	c.one("Pad", func(x tensor) tensor { return x.Pad(1, 2, -1, tenon.PadOptions{}) }, x)
	c.two("DynamicSlice", func(x, start tensor) tensor { return x.DynamicSlice(tenon.Axis(1).At(start), 3) }, x, tenon.Scalar(2))
}

func (c *catalogue) indexing() {
	x, repeats := c.any(4, 3), ints(2, 0, 2, -1, 2, 0).Reshape(2, 3)
	c.two("Take", func(x, i tensor) tensor { return x.Take(0, i).Mul(x.Take(0, i.Reverse())).Mul(x.Index(0, 1)) }, x, repeats)
	c.two("TakeAlong", func(x, i tensor) tensor { return x.TakeAlong(1, i) }, x, repeats)
	c.two("GatherSlices", func(x, i tensor) tensor { return x.GatherSlices([]tenon.Axis{0}, i, 2) }, x, ints(1, 0, 1).Reshape(3, 1))
	c.many("DynamicUpdate", func(in tensors) tensor { return in[0].DynamicUpdate(in[1], tenon.Axis(0).At(in[2])) }, x, c.any(2, 3), tenon.Scalar(1))
	names := words("Overwrite Add Mul Maximum Minimum Sub custom")
	custom := func(old, update tensor) tensor { return old.Silu().Add(update.Mul(old)) }
	for i, combine := range []tenon.Combine{tenon.Overwrite, tensor.Add, tensor.Mul, tensor.Maximum, tensor.Minimum, tensor.Sub, custom} {
		c.many("Scatter/"+names[i], func(in tensors) tensor { return in[0].Scatter(1, in[1], in[2], combine) }, x, repeats, c.any(2, 3))
	}
	c.many("ScatterFresh", func(in tensors) tensor { return in[0].ScatterFresh(0, in[1], in[2], tensor.Mul) }, x, ints(1, 3, 1), c.any(3, 3))
	c.many("ScatterSlices", func(in tensors) tensor {
		return in[0].ScatterSlices([]tenon.Axis{0}, in[1], in[2], tenon.Overwrite)
	}, x, ints(1, 0).Reshape(2, 1), c.any(2, 2, 3))
	c.methods(words("Sort"), tensors{x}, tenon.Axis(0), tenon.Descending)
	c.one("TopK", func(x tensor) tensor { values, _ := x.TopK(1, 2, tenon.Ascending); return values }, x)
}

func (c *catalogue) reductions() {
	x := c.any(2, 3, 4)
	c.methods(words("Sum Mean Prod Max Min MaxAbs LogSumExp"), tensors{x}, tenon.Axis(2), tenon.Axis(0))
	c.methods(words("Var Std"), tensors{x}, tenon.VarOptions{Correction: 1}, tenon.Axis(1))
	c.methods(words("CumSum CumProd CumMax CumMin"), tensors{c.any(2, 11, 2)}, tenon.Axis(1))
	zeros := tenon.FromSlice([]float64{3, 0, 5, 2, 3, 0, 5, 0}, 2, 4)
	c.methods(words("Prod CumProd"), tensors{zeros}, tenon.Axis(1))
	c.one("Reduce", func(x tensor) tensor {
		return x.Reduce(func(a, b tensor) tensor { return a.Add(b).Add(a.Mul(b)) }, 1)
	}, x)
}

func (c *catalogue) products() {
	for _, sizes := range [][2][]int{{{3}, {3}}, {{2, 3}, {3}}, {{3}, {3, 4}}, {{2, 3}, {3, 4}}, {{2, 1, 2, 3}, {3, 3, 4}}} {
		c.methods(words("MatMul"), tensors{c.any(sizes[0]...), c.any(sizes[1]...)})
	}
	c.methods(words("Dot"), tensors{named(c.any(2, 3, 2, 4, 2), "m b k l o"), named(c.any(4, 2, 3, 2, 3), "l n b k p")}, tenon.Name("k"), tenon.Name("l"))
	c.one("Einsum", func(x tensor) tensor { return tenon.Einsum("ij,jk,ii->k", x, x, x) }, c.any(3, 3))
}

func (c *catalogue) sliding() {
	for _, o := range []tenon.ConvOptions{
		{}, {Stride: []int{2, 3}, Padding: []int{1, 2}}, {Dilation: []int{2, 1}, Padding: []int{3, -1}},
		{InputDilation: []int{2, 3}, Stride: []int{3, 2}, Padding: []int{-1, 0}, PaddingAfter: []int{2, -2}},
	} {
		c.methods(words("Conv"), tensors{c.any(2, 2, 5, 6), c.any(3, 2, 2, 3)}, o)
	}
	c.methods(words("Conv"), tensors{c.any(2, 4, 6), c.any(6, 2, 3)}, tenon.ConvOptions{Groups: 2, Stride: []int{2}})
	for _, o := range []tenon.PoolOptions{{}, {Stride: []int{1, 2}, Padding: []int{1, 1}}, {Stride: []int{3, 4}, Ceil: true}, {Dilation: []int{2, 2}}} {
		c.methods(words("MaxPool AvgPool"), tensors{c.any(2, 5, 7)}, []int{2, 3}, o)
	}
	c.methods(words("MaxPool"), tensors{c.any(14)}, []int{10}, tenon.PoolOptions{Stride: []int{1}})
}

func (c *catalogue) composites() {
	for axis := range tenon.Axis(2) {
		c.methods(words("Softmax LogSoftmax"), tensors{c.any(3, 5)}, axis)
		c.methods(words("LayerNorm RMSNorm"), tensors{c.any(3, 5)}, axis, 0.01)
	}
	attend := func(name string, options func(extra tensor) tenon.AttentionOptions, queries int, extra ...tensor) {
		c.many("Attention/"+name, func(in tensors) tensor {
			return tenon.Attention(in[0], in[1], in[2], -2, -2, -1, options(in[len(in)-1]))
		}, append(tensors{c.any(2, queries, 3), c.any(1, 4, 3), c.any(2, 4, 2)}, extra...)...)
	}
	attend("plain", func(tensor) tenon.AttentionOptions { return tenon.AttentionOptions{} }, 3)
	attend("causal", func(tensor) tenon.AttentionOptions { return tenon.AttentionOptions{Causal: true, Scale: 0.3} }, 5)
	attend("bias", func(x tensor) tenon.AttentionOptions { return tenon.AttentionOptions{Bias: x} }, 3, c.any(3, 4))
	attend("mask", func(x tensor) tenon.AttentionOptions { return tenon.AttentionOptions{Mask: x} }, 3, c.any(3, 4).LessScalar(0))
	attend("length", func(x tensor) tenon.AttentionOptions { return tenon.AttentionOptions{KeyLength: x} }, 3, ints(0, 3))
	attend("in blocks", func(x tensor) tenon.AttentionOptions { return tenon.AttentionOptions{Causal: true, QueryStart: x} }, 131, ints(-126, -128))
	type options = tenon.AttentionOptions
	attend("window", func(x tensor) options { return options{Window: 2, QueryStart: x} }, 131, ints(-126, 0))
	attend("softcap", func(x tensor) options { return options{Softcap: 0.7, Bias: x, Causal: true} }, 3, c.any(3, 4))
	attend("packed", func(x tensor) options { return options{Lengths: x, Causal: true} }, 5, ints(1, 0, 3))
	c.many("Attention/pages", func(in tensors) tensor {
		return tenon.Attention(in[0], in[1], in[2], -2, -2, -1, options{Pages: in[3], KeyLength: ints(3, 4)})
	}, c.any(2, 3, 3), c.any(3, 2, 3), c.any(3, 2, 2), ints(2, 0, 2, 1).Reshape(2, 2))
	c.one("Rope", func(x tensor) tensor { return x.Rope(-1, ints(0, 3, 7), tenon.RopeOptions{}) }, c.any(3, 4))
}

// edgeSizes has rank 0, sizes 0 and 1, and rank 8 less the axis that Vmap adds.
func (c *catalogue) edgeSizes() {
	c.methods(words("Mul Pow Maximum"), tensors{c.positive(), c.any()})
	for _, sizes := range [][]int{{0, 2}, {2, 0}, {1, 1}, {2, 1, 1, 2, 1, 1, 2}} {
		x := c.any(sizes...)
		c.methods(words("Sum Prod CumProd CumMax Softmax"), tensors{x}, tenon.Axis(0))
		c.methods(words("LayerNorm"), tensors{x}, tenon.Axis(-1), 0.1)
		c.methods(words("Sort"), tensors{x}, tenon.Axis(0), tenon.Ascending)
		c.methods(words("Mul"), tensors{x, c.any(1)})
		c.one(fmt.Sprint("MatMul", sizes), func(x tensor) tensor { return x.MatMul(x.SwapAxes(-1, -2)) }, x)
		c.one(fmt.Sprint("Attention", sizes), func(x tensor) tensor { return tenon.Attention(x, x, x, -2, -2, -1, tenon.AttentionOptions{}) }, x)
		c.two(fmt.Sprint("Concat", sizes), func(x, y tensor) tensor { return tenon.Concat(0, x, y).Reverse() }, x, c.any(slices.Concat([]int{1}, sizes[1:])...))
	}
	c.two("Take of nothing", func(x, i tensor) tensor { return x.Take(0, i) }, c.any(3), ints())
	c.many("Scatter of nothing", func(in tensors) tensor { return in[0].Scatter(0, in[1], in[2], tensor.Mul) }, c.any(3), ints(), c.any(0))
	c.methods(words("Conv"), tensors{c.any(0, 2, 4), c.any(3, 2, 2)}, tenon.ConvOptions{})
	c.methods(words("Conv"), tensors{c.any(1, 0, 4), c.any(3, 0, 2)}, tenon.ConvOptions{})
}
