package native_test

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// varyingOperation makes one float tensor of rank 3 from another, with any sizes from 1 on.
type varyingOperation struct {
	name  string
	apply func(x tensor) tensor
	traits
}

type traits int

const (
	rough      traits = 1 << iota // it jumps where values tie, so rounding before it would show
	fixes                         // it needs the number of axis 1
	noGradient                    // it is tested without
)

// waves returns the same values each time.
func waves(dt tenon.DType, sizes ...int) tensor {
	values := make([]float64, tenon.NewShape(dt, sizes...).Count())
	for i := range values {
		values[i] = math.Sin(float64(i*i%1009) + 0.5)
	}
	return tenon.FromSlice(values, sizes...).Cast(dt)
}

func along(x tensor) tensor { return tenon.Iota(x.SymbolicShape().WithDType(tenon.I32), 1) }

func positions(x tensor) tensor { return along(x).Index(2, 0).Index(0, 0) }

func lengthOf(x tensor) tensor { return x.SymbolicSize(1).Tensor().Cast(x.DType()) }

// features gives x so many along its last axis, whatever it had.
func features(x tensor, n int) tensor {
	return x.Mean(2, tenon.Keep).Add(x.Slice(2, 0, 1).Mul(waves(x.DType(), 1, 1, n))).Sin()
}

func convolve(o tenon.ConvOptions, kernel ...int) func(tensor) tensor {
	return func(x tensor) tensor {
		return features(x, kernel[1]*max(o.Groups, 1)).SwapAxes(1, 2).Conv(waves(x.DType(), kernel...), o).SwapAxes(1, 2)
	}
}

// convolveImage takes the first two axes for the height and the width.
func convolveImage(o tenon.ConvOptions, kernel ...int) func(tensor) tensor {
	return func(x tensor) tensor {
		image := features(x, kernel[1]*max(o.Groups, 1)).Permute(2, 0, 1).Unsqueeze(0)
		return image.Conv(waves(x.DType(), kernel...), o).Squeeze(0).Permute(1, 2, 0).MulScalar(0.2)
	}
}

func attend(o tenon.AttentionOptions) func(tensor) tensor {
	return func(x tensor) tensor {
		q := features(x, 8)
		return tenon.Attention(q, q.Cos(), q.Neg(), 1, 1, 2, o)
	}
}

func pad(mode tenon.PadMode) func(tensor) tensor {
	return func(x tensor) tensor {
		return tenon.Concat(1, x, x, x).Pad(1, 2, 1, tenon.PadOptions{Mode: mode})
	}
}

var (
	one       = tenon.FixedSize(1)
	overAxis1 = tenon.PoolOptions{Axes: []tenon.Axis{1}, Stride: []int{2}, Padding: []int{1}}
)

var varyingOperations = []varyingOperation{
	{"elementwise", func(x tensor) tensor { return x.Gelu().Add(x.Tanh()) }, 0},
	{"integer division", func(x tensor) tensor {
		return along(x).FloorDiv(x.Abs().AddScalar(1).Cast(tenon.I32)).Cast(x.DType())
	}, rough | noGradient},
	{"sum", func(x tensor) tensor { return x.Sum(1, tenon.Keep).MulScalar(0.1).Add(x) }, 0},
	{"sum of all", func(x tensor) tensor { return x.Add(x.Sum().MulScalar(0.01)) }, 0},
	{"mean", func(x tensor) tensor { return x.Mean(0, 1, tenon.Keep) }, 0},
	{"variance", func(x tensor) tensor { return x.Var(tenon.VarOptions{}, 1, tenon.Keep).Add(x) }, 0},
	{"product", func(x tensor) tensor { return x.MulScalar(0.01).Exp().Prod(1, tenon.Keep) }, 0},
	{"maximum", func(x tensor) tensor { return x.SubScalar(5).Max(1, tenon.Keep) }, rough},
	{"minimum", func(x tensor) tensor { return x.AddScalar(5).Min(0, 1, tenon.Keep) }, rough},
	{"all", func(x tensor) tensor { return x.LessScalar(0.99).All(1, tenon.Keep).Cast(x.DType()) }, rough | noGradient},
	{"argmax", func(x tensor) tensor { return x.ArgMax(1).Unsqueeze(1).Cast(x.DType()) }, rough | noGradient},
	{"softmax", func(x tensor) tensor { return x.Softmax(1) }, 0},
	{"log softmax", func(x tensor) tensor { return x.LogSoftmax(1).Add(x.LogSumExp(0, tenon.Keep)) }, 0},
	{"layer norm", func(x tensor) tensor { return x.LayerNorm(1, 0.1).Add(x.RMSNorm(2, 0.1)) }, 0},
	{"running sum", func(x tensor) tensor { return x.CumSum(1).MulScalar(0.1) }, 0},
	{"running maximum", func(x tensor) tensor { return x.CumMax(1) }, rough | noGradient},
	{"running minimum", func(x tensor) tensor { return x.CumMin(1) }, rough | fixes},
	{"sort", func(x tensor) tensor { return x.Sort(1, tenon.Ascending) }, rough},
	{"sort down", func(x tensor) tensor { return x.Sort(1, tenon.Descending) }, rough},
	{"top", func(x tensor) tensor {
		values, _ := x.TopK(1, 1, tenon.Ascending)
		return values
	}, rough},

	{"size", func(x tensor) tensor { return x.Div(lengthOf(x).Sqrt()) }, 0},
	{"iota", func(x tensor) tensor { return x.Add(along(x).Cast(x.DType()).Div(lengthOf(x))) }, 0},
	{"swap", func(x tensor) tensor { return x.SwapAxes(0, 1) }, 0},
	{"transpose", func(x tensor) tensor { return x.SwapAxes(1, 2) }, 0},
	{"reverse", func(x tensor) tensor { return x.Reverse(1).Sub(x.Reverse(0, 2).MulScalar(0.5)) }, 0},
	{"roll", func(x tensor) tensor { return x.Roll(1, 1).Sub(x.Roll(1, -2).Cos()) }, 0},
	{"last", func(x tensor) tensor { return x.Index(1, -1).Unsqueeze(1).Add(x) }, 0},
	{"difference", func(x tensor) tensor {
		y, n := x.Pad(1, 1, 0, tenon.PadOptions{}), x.SymbolicSize(1)
		return y.SliceSized(1, one, n.Add(one), 1).Sub(y.SliceSized(1, tenon.Size{}, n, 1))
	}, 0},
	{"every other", func(x tensor) tensor { return x.SliceSized(1, tenon.Size{}, x.SymbolicSize(1), 2) }, 0},
	{"second half", func(x tensor) tensor {
		n := x.SymbolicSize(1)
		return x.SliceSized(1, n.Div(tenon.FixedSize(2)), n, 1)
	}, 0},
	{"table of positions", func(x tensor) tensor {
		return x.Add(waves(x.DType(), 1, 9000, 1).SliceSized(1, tenon.Size{}, x.SymbolicSize(1), 1))
	}, 0},
	{"concat", func(x tensor) tensor { return tenon.Concat(1, x.Slice(1, 0, 1), x.Neg(), x) }, 0},
	{"stack", func(x tensor) tensor { return tenon.Stack(1, x, x.Cos()).Sum(1) }, 0},
	{"pad", pad(tenon.PadConstant), 0},
	{"pad with edges", pad(tenon.PadEdge), 0},
	{"pad by reflection", pad(tenon.PadReflect), 0},
	{"tile", func(x tensor) tensor { return x.Tile(1, 2) }, 0},
	{"repeat", func(x tensor) tensor { return x.RepeatEach(1, 2) }, 0},
	{"merge and split", func(x tensor) tensor {
		return x.Merge(tenon.Unnamed, 0, 1).Sin().Softmax(1).ReshapeTo(x.SymbolicShape())
	}, 0},
	{"flatten", func(x tensor) tensor { return x.Flatten().CumSum(0).MulScalar(0.02).ReshapeTo(x.SymbolicShape()) }, 0},
	{"triangle", func(x tensor) tensor { return x.Tril(1) }, 0},

	{"take", func(x tensor) tensor { return x.Take(1, positions(x).FloorDivScalar(2)) }, 0},
	{"take along", func(x tensor) tensor { return x.TakeAlong(1, along(x).Reverse(1)) }, 0},
	{"embed", func(x tensor) tensor {
		return waves(x.DType(), 7, 5).Take(0, along(x).Index(2, 0).ModScalar(7)).Mul(x.Mean(2, tenon.Keep))
	}, 0},
	{"scatter", func(x tensor) tensor { return x.Scatter(1, along(x).FloorDivScalar(3), x.Cos(), tensor.Add) }, 0},
	{"dynamic slice", func(x tensor) tensor {
		return x.DynamicSlice(tenon.Axis(1).At(x.SymbolicSize(1).Sub(one).Tensor()), 1)
	}, 0},
	{"dynamic update", func(x tensor) tensor {
		return x.DynamicUpdate(x.Slice(1, 0, 1).Cos(), tenon.Axis(1).At(x.SymbolicSize(1).Sub(one).Tensor()))
	}, 0},

	{"linear", func(x tensor) tensor { return features(x, 24).MatMul(waves(x.DType(), 24, 37)).Tanh() }, 0},
	{"narrow weights", func(x tensor) tensor {
		return features(x, 8).MatMul(waves(tenon.F16, 8, 19).Cast(x.DType())).Add(x.Slice(2, 0, 1))
	}, 0},
	{"bytes", func(x tensor) tensor {
		bytes := along(features(x, 64)).ModScalar(200).Cast(tenon.U8).Cast(tenon.I32)
		weights := waves(tenon.F32, 64, 21).MulScalar(20).Cast(tenon.I8).Cast(tenon.I32)
		return bytes.MatMul(weights).Cast(x.DType()).MulScalar(1e-4)
	}, noGradient},
	{"over the length", func(x tensor) tensor {
		return features(x, 40).SwapAxes(1, 2).MatMul(features(x, 19)).Div(lengthOf(x))
	}, 0},
	{"all pairs", func(x tensor) tensor { return features(x, 7).MatMul(features(x, 7).Cos().SwapAxes(1, 2)).Tanh() }, 0},
	{"weights first", func(x tensor) tensor {
		return waves(x.DType(), 13, 9).MatMul(features(x, 9).SwapAxes(1, 2)).Relu().AddScalar(1).Log().SwapAxes(1, 2)
	}, rough},
	{"experts", func(x tensor) tensor {
		return features(x, 8).GroupedMatMul(waves(x.DType(), 3, 8, 20), along(x).Index(2, 0).ModScalar(3))
	}, 0},
	{"rope", func(x tensor) tensor {
		return features(x, 4).Rope(2, along(x).Index(2, 0), tenon.RopeOptions{})
	}, 0},
	{"attention", attend(tenon.AttentionOptions{}), 0},
	{"causal attention", attend(tenon.AttentionOptions{Causal: true}), 0},
	{"windowed attention", attend(tenon.AttentionOptions{Causal: true, Window: 5}), 0},
	{"attention written out", func(x tensor) tensor {
		q := features(x, 16)
		return q.MatMul(q.Cos().SwapAxes(1, 2)).MulScalar(0.25).Add(x.Mean(2).Unsqueeze(1)).Softmax(2).MatMul(q)
	}, 0},

	{"convolution", convolve(tenon.ConvOptions{Padding: []int{1}}, 20, 16, 3), 0},
	{"strided convolution", convolve(tenon.ConvOptions{Padding: []int{2}, Stride: []int{2}}, 5, 3, 5), 0},
	{"depthwise convolution", convolve(tenon.ConvOptions{Padding: []int{1}, Groups: 8}, 8, 1, 3), 0},
	{"transposed convolution", convolve(tenon.ConvOptions{Padding: []int{2}, InputDilation: []int{2}}, 4, 4, 3), 0},
	{"image convolution", convolveImage(tenon.ConvOptions{Padding: []int{1}}, 32, 32, 3, 3), 0},
	{"strided image convolution", convolveImage(tenon.ConvOptions{Padding: []int{1}, Stride: []int{2}}, 8, 3, 3, 3), 0},
	{"average pool", func(x tensor) tensor { return x.AvgPool([]int{3}, overAxis1) }, 0},
	{"average pool without padding", func(x tensor) tensor {
		o := overAxis1
		o.ExcludePadding = true
		return x.AvgPool([]int{3}, o)
	}, 0},
	{"max pool", func(x tensor) tensor { return x.SubScalar(5).MaxPool([]int{3}, overAxis1) }, rough},

	{"branch", func(x tensor) tensor {
		isOdd := x.SymbolicSize(1).Tensor().ModScalar(2).EqualScalar(1)
		return tenon.Cond(isOdd, func() tensor { return x.Softmax(1) }, x.Cos)
	}, 0},
	{"loop along", func(x tensor) tensor {
		_, ys := tenon.Scan(func(h, x tensor) (tensor, tensor) {
			h = h.MulScalar(0.5).Add(x).Tanh()
			return h, h
		}, x.Index(1, 0), x, 1)
		return ys
	}, 0},
	{"loop across", func(x tensor) tensor {
		last, _ := tenon.Scan(func(h, w tensor) (tensor, tensor) { return h.Mul(w).Softmax(1), w }, x, waves(x.DType(), 3), 0)
		return last
	}, 0},
	{"vmap", func(x tensor) tensor { return tenon.Vmap(func(x tensor) tensor { return x.Softmax(0) }, 0)(x) }, fixes},
	{"checkpoint", tenon.Checkpoint(func(x tensor) tensor { return x.Sub(x.Mean(1, tenon.Keep)).Sin() }), 0},
	{"random", func(x tensor) tensor {
		noise, _ := tenon.NewRNG(1).Uniform(x.SymbolicShape(), 0, 1)
		return x.Mul(noise)
	}, 0},
	{"fft", func(x tensor) tensor { return x.RFFT(1).Real().MulScalar(0.1) }, fixes},
	{"reading the size", func(x tensor) tensor { return x.DivScalar(float64(x.Size(1))) }, fixes},
}
