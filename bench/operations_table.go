package main

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

type tensor = tenon.Tensor

func dtypes(types ...tenon.DType) []tenon.DType { return types }

// Most operands have about a million elements.
var (
	square   = of(1024, 1024)
	primes   = of(1009, 1031)
	narrow   = of(349525, 3)
	flat     = of(1 << 20)
	images   = of(8, 32, 64, 64)
	positive = square.within(0.1, 4)

	onlyF32    = dtypes(tenon.F32)
	onlyBool   = dtypes(tenon.Bool)
	onlyC64    = dtypes(tenon.C64)
	f32AndF64  = dtypes(tenon.F32, tenon.F64)
	f32AndBF16 = dtypes(tenon.F32, tenon.BF16)
	f32AndI64  = dtypes(tenon.F32, tenon.I64)
	eachWidth  = dtypes(tenon.U8, tenon.F16, tenon.F32, tenon.F64, tenon.C128)
)

func operations() []operation {
	var t operationTable
	t.arithmetic()
	t.functions()
	t.casts()
	t.reductions()
	t.scans()
	t.layouts()
	t.indexing()
	t.products()
	t.windows()
	t.draws()
	t.gradients()
	return t
}

func (t *operationTable) arithmetic() {
	t.add("add", "x + y", tensor.Add,
		dtypes(tenon.F32, tenon.F64, tenon.F16, tenon.BF16, tenon.U8, tenon.I16, tenon.I64, tenon.C64), square, square)
	t.add("add-row", "x + y", tensor.Add, onlyF32, narrow, of(3))
	t.add("add-column", "x + y", tensor.Add, onlyF32, narrow, of(349525, 1))
	t.add("add-column", "x + y", tensor.Add, onlyF32, primes, of(1009, 1))
	t.add("add-transposed", "x + y.T", func(x, y tensor) tensor { return x.Add(y.SwapAxes(0, 1)) },
		onlyF32, square, square)
	t.add("mul", "x * y", tensor.Mul, dtypes(tenon.I8, tenon.I32, tenon.I64, tenon.C64, tenon.C128), primes, primes)
	t.add("div", "x / y", tensor.Div, dtypes(tenon.F32, tenon.F16, tenon.C64), square, positive)
	t.add("floordiv", "x // y", tensor.FloorDiv, dtypes(tenon.I32, tenon.I64), square, square.within(1, 50))
	t.add("mod", "x % y", tensor.Mod, f32AndI64, square, square.within(1, 50))
	t.add("maximum", "torch.maximum(x, y)", tensor.Maximum, dtypes(tenon.F32, tenon.I8, tenon.I64), square, square)
	t.add("clamp", "x.clamp(-1, 1)", func(x tensor) tensor { return x.ClampScalar(-1, 1) }, f32AndBF16, square)
	t.add("pow", "x ** y", tensor.Pow, f32AndF64, positive, square)
	for _, power := range []float64{2, 3, 0.5, 1.7} {
		t.add(fmt.Sprint("pow", power), fmt.Sprint("x ** ", power),
			func(x tensor) tensor { return x.PowScalar(power) }, onlyF32, positive)
	}
	t.add("less", "x < y", tensor.Less, dtypes(tenon.F32, tenon.BF16, tenon.U8, tenon.I64), square, square)
	t.add("isnan", "x.isnan()", tensor.IsNaN, onlyF32, square)
	t.add("where", "torch.where(z, x, y)", func(x, y, z tensor) tensor { return tenon.Where(z, x, y) },
		f32AndI64, square, square, square.typed(tenon.Bool))
	t.add("and", "x & y", tensor.And, dtypes(tenon.Bool, tenon.U8, tenon.I32), square, square)
	t.add("xor", "x ^ y", tensor.Xor, onlyBool, primes, primes)
	t.add("not", "~x", tensor.Not, onlyBool, square)
	t.add("shift", "x << y", tensor.ShiftLeft, dtypes(tenon.I32), square, square.within(0, 20))
	t.add("shift", "x << 2", func(x tensor) tensor { return x.ShiftLeft(x.Const(2)) }, dtypes(tenon.U8), square)
	t.add("conj", "x.conj().resolve_conj()", tensor.Conj, onlyC64, square)
	t.add("real", "x.real.contiguous()", tensor.Real, onlyC64, square)
	t.add("complex", "torch.complex(x, y)", tenon.Complex, onlyF32, square, square)
}

func (t *operationTable) functions() {
	t.add("abs", "x.abs()", tensor.Abs, dtypes(tenon.I8, tenon.C64), square)
	t.add("exp", "x.exp()", tensor.Exp, dtypes(tenon.F32, tenon.F64, tenon.BF16, tenon.C64), square)
	t.add("log", "x.log()", tensor.Log, f32AndF64, positive)
	t.add("sqrt", "x.sqrt()", tensor.Sqrt, f32AndF64, positive)
	t.add("tanh", "x.tanh()", tensor.Tanh, f32AndF64, square)
	t.add("sin", "x.sin()", tensor.Sin, f32AndF64, square)
	t.add("tan", "x.tan()", tensor.Tan, onlyF32, square.within(-1.5, 1.5))
	t.add("asin", "x.asin()", tensor.Asin, onlyF32, square.within(-1, 1))
	t.add("atan2", "torch.atan2(x, y)", tensor.Atan2, onlyF32, square, square)
	t.add("erf", "x.erf()", tensor.Erf, f32AndF64, square)
	t.add("erfinv", "x.erfinv()", tensor.ErfInv, onlyF32, square.within(-0.99, 0.99))
	t.add("lgamma", "x.lgamma()", tensor.Lgamma, onlyF32, positive)
	t.add("round", "x.round()", tensor.Round, onlyF32, square)
	t.add("sigmoid", "x.sigmoid()", tensor.Sigmoid, dtypes(tenon.F32, tenon.F16), square)
	t.add("gelu", "F.gelu(x)", tensor.Gelu, f32AndBF16, square)
	t.add("softplus", "F.softplus(x)", tensor.Softplus, onlyF32, square)
	t.along("softmax", "x.softmax(%d)", tensor.Softmax, onlyF32, square, 0, 1)
	t.along("softmax", "x.softmax(%d)", tensor.Softmax, onlyF32, narrow, 1)
	t.along("logsoftmax", "x.log_softmax(%d)", tensor.LogSoftmax, f32AndBF16, primes, 1)
	t.add("layernorm", "F.layer_norm(x, (16,))", func(x tensor) tensor { return x.LayerNorm(-1, 1e-5) },
		onlyF32, of(65536, 16))
}

func (t *operationTable) casts() {
	cast := func(to tenon.DType, from ...tenon.DType) {
		t.add("cast-"+to.String(), fmt.Sprintf("x.to(%v)", to),
			func(x tensor) tensor { return x.Cast(to) }, from, square)
	}
	cast(tenon.F32, tenon.F8E4M3FN, tenon.F8E5M2, tenon.F16, tenon.F64, tenon.U8, tenon.I64, tenon.Bool)
	cast(tenon.F8E4M3FN, tenon.F32, tenon.BF16)
	cast(tenon.I64, tenon.F32, tenon.I32)
	cast(tenon.F64, tenon.I64)
	for _, to := range dtypes(tenon.F8E5M2, tenon.F16, tenon.BF16, tenon.I8, tenon.Bool, tenon.C64) {
		cast(to, tenon.F32)
	}
}

// along adds a case for each type and axis.
func (t *operationTable) along(name, torch string, f func(tensor, tenon.Axis) tensor, types []tenon.DType,
	x operand, axes ...tenon.Axis,
) {
	for _, a := range axes {
		t.add(fmt.Sprintf("%s-axis%d", name, a), fmt.Sprintf(torch, a),
			func(x tensor) tensor { return f(x, a) }, types, x)
	}
}

func oneAxis(f func(tensor, ...tenon.Axis) tensor) func(tensor, tenon.Axis) tensor {
	return func(x tensor, a tenon.Axis) tensor { return f(x, a) }
}

func (t *operationTable) reductions() {
	sum := oneAxis(tensor.Sum)
	t.add("sum", "x.sum()", func(x tensor) tensor { return x.Sum() },
		dtypes(tenon.F32, tenon.F16, tenon.I32, tenon.Bool, tenon.C64), square)
	t.along("sum", "x.sum(%d)", sum, dtypes(tenon.F32, tenon.BF16, tenon.I64, tenon.C64), primes, 0, 1)
	t.along("sum", "x.sum(%d)", sum, onlyF32, narrow, 0, 1)
	t.along("sum", "x.sum(%d)", sum, onlyF32, images, 1)
	t.along("prod", "x.prod(%d)", oneAxis(tensor.Prod), onlyF32, square.within(0.9, 1.1), 1)
	t.along("prod", "x.prod(%d)", oneAxis(tensor.Prod), onlyC64, of(65536, 16).within(-1, 1), 1)
	t.along("max", "x.amax(%d)", oneAxis(tensor.Max), dtypes(tenon.F32, tenon.U8), square, 0, 1)
	t.along("argmax", "x.argmax(%d)", oneAxis(tensor.ArgMax), onlyF32, square, 0, 1)
	t.along("argmax", "x.argmax(%d)", oneAxis(tensor.ArgMax), onlyF32, of(104857, 10), 1)
	t.add("argmax", "x.argmax()", func(x tensor) tensor { return x.ArgMax() }, f32AndI64, flat)
	t.along("any", "x.any(%d)", oneAxis(tensor.Any), onlyBool, square, 0, 1)
	t.along("logsumexp", "x.logsumexp(%d)", oneAxis(tensor.LogSumExp), onlyF32, square, 1)
	t.along("var", "x.var(%d, correction=0)",
		func(x tensor, a tenon.Axis) tensor { return x.Var(tenon.VarOptions{}, a) }, onlyF32, square, 0, 1)
	t.along("norm", "x.norm(dim=%d)", func(x tensor, a tenon.Axis) tensor { return x.Norm(2, a) }, onlyF32, square, 1)
	t.along("norm", "x.norm(dim=%d)", func(x tensor, a tenon.Axis) tensor { return x.Norm(2, a) }, onlyF32, narrow, 1)
	t.along("median", "x.median(%d).values", oneAxis(tensor.Median), onlyF32, primes, 1)
	t.add("median", "x.median()", func(x tensor) tensor { return x.Median() }, onlyF32, primes)
	t.add("histogram", "x.histogram(torch.linspace(-4, 4, 65)).hist.long()", func(x tensor) tensor {
		return x.Histogram(tenon.Linspace(tenon.F32, -4, 4, 65), tenon.HistogramOptions{})
	}, onlyF32, flat)
}

func (t *operationTable) scans() {
	t.along("cumsum", "x.cumsum(%d)", tensor.CumSum, f32AndI64, square, 0, 1)
	t.along("cumsum", "x.cumsum(%d)", tensor.CumSum, onlyF32, narrow, 0, 1)
	t.along("cumsum", "x.cumsum(%d)", tensor.CumSum, onlyF32, of(65536, 16), 1)
	t.along("cumsum", "x.cumsum(%d)", tensor.CumSum, dtypes(tenon.F32, tenon.C64), flat, 0)
	t.along("cumprod", "x.cumprod(%d)", tensor.CumProd, onlyF32, of(262144, 4), 1)
	t.along("cummax", "x.cummax(%d).values", tensor.CumMax, onlyF32, square, 1)
	sorted := func(x tensor, a tenon.Axis) tensor { return x.Sort(a, tenon.Ascending) }
	t.along("sort", "x.sort(%d).values", sorted, onlyF32, square, 0)
	t.along("sort", "x.sort(%d).values", sorted, onlyF32, narrow, 1)
	t.along("sort", "x.sort(%d).values", sorted, f32AndI64, flat, 0)
	t.along("argsort", "x.argsort(dim=%d, stable=True)",
		func(x tensor, a tenon.Axis) tensor { return x.ArgSort(a, tenon.Ascending) }, onlyF32, primes, 1)
	t.along("argsort", "x.argsort(dim=%d, stable=True)",
		func(x tensor, a tenon.Axis) tensor { return x.ArgSort(a, tenon.Ascending) }, dtypes(tenon.I32), flat, 0)
	t.along("topk", "x.topk(5, %d).values", func(x tensor, a tenon.Axis) tensor {
		values, _ := x.TopK(a, 5, tenon.Descending)
		return values
	}, onlyF32, square, 1)
	t.add("fft", "torch.fft.fft(x)", func(x tensor) tensor { return x.FFT(-1) }, onlyC64, square)
	t.add("fft", "torch.fft.fft(x)", func(x tensor) tensor { return x.FFT(-1) }, onlyC64, primes)
	t.add("fft2", "torch.fft.fft2(x)", func(x tensor) tensor { return x.FFT(-2, -1) }, onlyC64, square)
	t.add("rfft", "torch.fft.rfft(x)", func(x tensor) tensor { return x.RFFT(-1) }, onlyF32, of(2621, 400))
}

func (t *operationTable) layouts() {
	transposed := func(x tensor) tensor { return x.SwapAxes(-2, -1) }
	t.add("transpose", "x.mT.contiguous()", transposed, eachWidth, square)
	for _, x := range []operand{primes, narrow, of(3, 349525), of(256, 4096), of(256, 64, 64)} {
		t.add("transpose", "x.mT.contiguous()", transposed, onlyF32, x)
	}
	t.add("channels-last", "x.permute(0, 2, 3, 1).contiguous()", func(x tensor) tensor { return x.Permute(0, 2, 3, 1) },
		f32AndBF16, images)
	t.add("channels-first", "x.permute(2, 0, 1).contiguous()", func(x tensor) tensor { return x.Permute(2, 0, 1) },
		dtypes(tenon.U8), of(512, 683, 3))
	t.add("swap-heads", "x.transpose(1, 2).contiguous()", func(x tensor) tensor { return x.SwapAxes(1, 2) },
		onlyF32, of(8, 128, 16, 64))
	t.along("reverse", "x.flip(%d)", oneAxis(tensor.Reverse), dtypes(tenon.U8, tenon.F32, tenon.F64), square, 1)
	t.along("reverse", "x.flip(%d)", oneAxis(tensor.Reverse), onlyF32, narrow, 0, 1)
	t.along("reverse", "x.flip(%d)", oneAxis(tensor.Reverse), dtypes(tenon.U8), of(512, 683, 3), 1)
	t.add("bitcast", "x.view(i16).clone()", func(x tensor) tensor { return x.BitCast(tenon.I16) },
		dtypes(tenon.F16), square)
	t.along("roll", "x.roll(5, %d)", func(x tensor, a tenon.Axis) tensor { return x.Roll(a, 5) }, onlyF32, square, 0, 1)
	t.along("tile", "torch.cat([x] * 4, %d)", func(x tensor, a tenon.Axis) tensor { return x.Tile(a, 4) },
		onlyF32, of(512, 512), 1)
	t.along("repeat", "x.repeat_interleave(2, %d)", func(x tensor, a tenon.Axis) tensor { return x.RepeatEach(a, 2) },
		onlyF32, of(1024, 512), 1)
	t.add("every-other", "x[:, ::2].contiguous()", func(x tensor) tensor { return x.SliceStep(1, 0, 2048, 2) },
		dtypes(tenon.U8, tenon.F32), of(1024, 2048))
	t.add("concat", "torch.cat([x, y], 1)", func(x, y tensor) tensor { return tenon.Concat(1, x, y) },
		dtypes(tenon.U8, tenon.F32), of(1009, 515), of(1009, 516))
	t.add("concat", "torch.cat([x, y], 1)", func(x, y tensor) tensor { return tenon.Concat(1, x, y) },
		onlyF32, of(262144, 3), of(262144, 1))
	t.add("stack", "torch.stack([x, y], -1)", func(x, y tensor) tensor { return tenon.Stack(-1, x, y) },
		onlyF32, of(1<<19), of(1<<19))
	pad := func(name string, mode tenon.PadMode) {
		t.add("pad-"+name, fmt.Sprintf("F.pad(x, (2, 2, 2, 2), %q)", name), func(x tensor) tensor {
			return x.Pad(-1, 2, 2, tenon.PadOptions{Mode: mode}).Pad(-2, 2, 2, tenon.PadOptions{Mode: mode})
		}, onlyF32, images)
	}
	pad("constant", tenon.PadConstant)
	pad("reflect", tenon.PadReflect)
	t.add("tril", "x.tril()", func(x tensor) tensor { return x.Tril(0) }, dtypes(tenon.F32, tenon.Bool), square)
}

func (t *operationTable) indexing() {
	for a := range tenon.Axis(2) {
		t.add(fmt.Sprintf("take-axis%d", a), fmt.Sprintf("x.index_select(%d, y)", a),
			func(x, y tensor) tensor { return x.Take(a, y) }, f32AndBF16, square, of(1024).below(1024))
		t.add(fmt.Sprintf("gather-axis%d", a), fmt.Sprintf("x.gather(%d, y)", a),
			func(x, y tensor) tensor { return x.TakeAlong(a, y) }, onlyF32, square, square.below(1024))
		t.add(fmt.Sprintf("scatter-add-axis%d", a), fmt.Sprintf("x.scatter_add(%d, y, z)", a),
			func(x, y, z tensor) tensor { return x.PutAlong(a, y, z, tensor.Add) },
			onlyF32, square, square.below(1024), square)
		t.add(fmt.Sprintf("index-add-axis%d", a), fmt.Sprintf("x.index_add(%d, y, z)", a),
			func(x, y, z tensor) tensor { return x.Put(a, y, z, tensor.Add) },
			onlyF32, square, of(1024).below(1024), square)
	}
	fours := of(262144, 4)
	t.add("scatter-add-axis1", "x.scatter_add(1, y, z)",
		func(x, y, z tensor) tensor { return x.PutAlong(1, y, z, tensor.Add) }, onlyF32, fours, fours.below(4), fours)
	take := func(x, y tensor) tensor { return x.Take(0, y) }
	t.add("take", "x[y]", take, dtypes(tenon.U8, tenon.F32), flat, flat.below(1<<20))
	t.add("take", "x.index_select(0, y)", take, onlyF32, narrow, of(349525).below(349525))
	t.add("segment-sum", "torch.zeros(1000).index_add_(0, y, x)",
		func(x, y tensor) tensor { return x.SegmentSum(0, y, 1000) }, onlyF32, flat, flat.below(1000))
	t.add("one-hot", "F.one_hot(x, 100).float()",
		func(x tensor) tensor { return x.OneHot(-1, tenon.Unnamed.Of(100), tenon.OneHotOptions{}) },
		dtypes(tenon.I64), of(10000).below(100))
	t.add("searchsorted", "torch.searchsorted(y, x)",
		func(x, y tensor) tensor { return y.SearchSorted(0, x, tenon.SearchOptions{}) },
		onlyF32, flat, of(1000).ascending())
	t.addSizedByData("nonzero", "x.nonzero()", tensor.Nonzero, onlyBool, square)
	t.addSizedByData("masked-select", "x.masked_select(y)", tensor.MaskedSelect,
		onlyF32, square, square.typed(tenon.Bool))
	t.addSizedByData("unique", "x.unique(return_inverse=True, return_counts=True)[0]", func(x tensor) tensor {
		values, _, _ := x.Unique()
		return values
	}, dtypes(tenon.I64), flat.below(10000))
}

func (t *operationTable) products() {
	t.add("matmul", "x @ y", tensor.MatMul,
		dtypes(tenon.F64, tenon.I8, tenon.I16, tenon.I32, tenon.I64, tenon.C64, tenon.C128), of(256, 256), of(256, 256))
	for _, n := range []int{2, 3, 4, 8, 16} {
		batch := of(1<<20/(n*n), n, n)
		t.add("matmul", "x @ y", tensor.MatMul, onlyF32, batch, batch)
	}
	t.add("matmul", "x @ y", tensor.MatMul, dtypes(tenon.F64), of(116508, 3, 3), of(116508, 3, 3))
	t.add("matvec", "x @ y", tensor.MatMul, onlyF32, of(116508, 3, 3), of(116508, 3, 1))
	t.add("matmul", "x @ y", tensor.MatMul, onlyF32, narrow, of(3, 3))
	t.add("matvec", "x @ y", tensor.MatMul, dtypes(tenon.F32, tenon.I32, tenon.C64), square, of(1024))
	t.add("dot", "x @ y", tensor.MatMul, f32AndF64, flat.within(0, 1), flat.within(0, 1))
	t.add("outer", "torch.outer(x, y)", tensor.Outer, onlyF32, of(1024), of(1024))
}

func (t *operationTable) windows() {
	t.add("maxpool2", "F.max_pool2d(x, 2)", maxPool, onlyF32, images)
	t.add("maxpool3", "F.max_pool2d(x, 3, 2, 1)", overlappingMaxPool, onlyF32, images)
	t.add("avgpool2", "F.avg_pool2d(x, 2)", avgPool, onlyF32, images)
	resize := func(name string, mode tenon.Interpolation, x operand, size int) {
		t.add(fmt.Sprint(name, size), fmt.Sprintf("F.interpolate(x, %d, mode=%q)", size, name), func(x tensor) tensor {
			return x.Interpolate(tenon.InterpolateOptions{Mode: mode}, tenon.Axis(2).Of(size), tenon.Axis(3).Of(size))
		}, onlyF32, x)
	}
	resize("nearest", tenon.Nearest, of(8, 32, 32, 32), 64)
	resize("bilinear", tenon.Linear, of(8, 32, 32, 32), 64)
	resize("bilinear", tenon.Linear, of(1, 3, 640, 640), 512)
	resize("bicubic", tenon.Cubic, of(1, 3, 256, 256), 512)
	t.add("grid-sample", "F.grid_sample(x, y, align_corners=False)",
		func(x, y tensor) tensor { return x.GridSample(y, tenon.GridSampleOptions{}) },
		onlyF32, images, of(8, 64, 64, 2).within(-1, 1))
	conv := func(x, y tensor) tensor { return x.Conv(y, tenon.ConvOptions{Padding: []int{1}}) }
	t.add("conv3d", "F.conv3d(x, y, padding=1)", conv, onlyF32, of(2, 16, 32, 32, 32), of(16, 16, 3, 3, 3))
	t.add("conv2d", "F.conv2d(x, y, padding=1)", conv, dtypes(tenon.BF16), images, of(32, 32, 3, 3))
}

func maxPool(x tensor) tensor { return x.MaxPool([]int{2, 2}, tenon.PoolOptions{}) }
func avgPool(x tensor) tensor { return x.AvgPool([]int{2, 2}, tenon.PoolOptions{}) }

func overlappingMaxPool(x tensor) tensor {
	return x.MaxPool([]int{3, 3}, tenon.PoolOptions{Stride: []int{2}, Padding: []int{1}})
}

func (t *operationTable) draws() {
	t.add("uniform", "torch.rand_like(x)",
		func(r tenon.RNG, x tensor) (tensor, tenon.RNG) { return r.Uniform(x.Shape(), 0, 1) }, f32AndF64, square)
	t.add("normal", "torch.randn_like(x)",
		func(r tenon.RNG, x tensor) (tensor, tenon.RNG) { return r.Normal(x.Shape(), 0, 1) }, f32AndF64, square)
	t.add("randint", "torch.randint_like(x, 1000)",
		func(r tenon.RNG, x tensor) (tensor, tenon.RNG) { return r.Uniform(x.Shape(), 0, 1000) },
		dtypes(tenon.I32, tenon.I64), square)
	t.add("bernoulli", "torch.empty_like(x).bernoulli_(0.3)",
		func(r tenon.RNG, x tensor) (tensor, tenon.RNG) { return r.Bernoulli(x.Shape(), 0.3) }, onlyBool, square)
	t.add("permutation", "torch.randperm(len(x))",
		func(r tenon.RNG, x tensor) (tensor, tenon.RNG) { return r.Permutation(x.Size(0)) }, dtypes(tenon.I64), flat)
	t.add("categorical", "torch.multinomial(x.softmax(1), 1)[:, 0]",
		func(r tenon.RNG, x tensor) (tensor, tenon.RNG) { return r.Categorical(1, x) }, onlyF32, of(8192, 128))
}

// gradients times a function and its vector-Jacobian product together.
func (t *operationTable) gradients() {
	add := func(name, torch string, f func(tensor) tensor, x, cotangent operand) {
		t.add("grad-"+name, "gradient(lambda x: "+torch+", x, y)", func(x, y tensor) tensor {
			_, pull := tenon.VJP(f, x)
			return pull(y)
		}, onlyF32, x, cotangent)
	}
	pooled := of(8, 32, 32, 32)
	add("gelu", "F.gelu(x)", tensor.Gelu, square, square)
	add("softmax", "x.softmax(1)", func(x tensor) tensor { return x.Softmax(1) }, square, square)
	add("layernorm", "F.layer_norm(x, (1024,))", func(x tensor) tensor { return x.LayerNorm(1, 1e-5) }, square, square)
	add("max", "x.amax(1)", func(x tensor) tensor { return x.Max(1) }, square, of(1024))
	add("cumsum", "x.cumsum(1)", func(x tensor) tensor { return x.CumSum(1) }, square, square)
	add("cummax", "x.cummax(1).values", func(x tensor) tensor { return x.CumMax(1) }, square, square)
	add("sort", "x.sort(dim=1, stable=True).values", func(x tensor) tensor { return x.Sort(1, tenon.Ascending) },
		square, square)
	add("maxpool2", "F.max_pool2d(x, 2)", maxPool, images, pooled)
	add("maxpool3", "F.max_pool2d(x, 3, 2, 1)", overlappingMaxPool, images, pooled)
	add("avgpool2", "F.avg_pool2d(x, 2)", avgPool, images, pooled)
	add("bilinear", "F.interpolate(x, 64, mode='bilinear')", func(x tensor) tensor {
		return x.Interpolate(tenon.InterpolateOptions{}, tenon.Axis(2).Of(64), tenon.Axis(3).Of(64))
	}, pooled, images)
}
