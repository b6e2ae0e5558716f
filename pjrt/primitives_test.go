//go:build cuda

package pjrt_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg"
	"github.com/tenon-ml/tenon/pjrt"
)

// describedH100 returns a device that can only be compiled for.
func describedH100(t *testing.T, flags map[string]any) tenon.Device {
	t.Setenv("TENON_PJRT_CACHE", "off")
	return must(pjrt.Load(os.Getenv("TENON_PJRT_PLUGIN"), pjrt.Options{
		Client:      map[string]any{"target_config": string(must(os.ReadFile("testdata/h100.txtpb"))), "topology": "1x1x1"},
		Compiler:    flags,
		CompileOnly: true,
	})).Devices()[0]
}

// operands are the arguments of a compiled function, from which the operations cut what they need.
type operands struct{ X, Y, Indices tenon.Tensor }

const operandLength = 1 << 17

func newOperands(dt tenon.DType) operands {
	return operands{tenon.Zeros(dt, operandLength), tenon.Zeros(dt, operandLength), tenon.Zeros(tenon.I32, operandLength)}
}

func cut(vector tenon.Tensor, sizes []int) tenon.Tensor {
	count := 1
	for _, size := range sizes {
		count *= size
	}
	return vector.Slice(0, 0, count).Reshape(sizes...)
}

func (o operands) x(sizes ...int) tenon.Tensor       { return cut(o.X, sizes) }
func (o operands) y(sizes ...int) tenon.Tensor       { return cut(o.Y, sizes) }
func (o operands) indices(sizes ...int) tenon.Tensor { return cut(o.Indices, sizes) }

type operation func(o operands) tenon.Tensor

func withGradient(f operation) operation {
	return func(o operands) tenon.Tensor {
		if dt := o.X.DType(); !dt.IsFloat() && dt != tenon.C64 && dt != tenon.C128 {
			return f(o)
		}
		_, g := tenon.Grad(func(p [2]tenon.Tensor) tenon.Tensor {
			y := f(operands{p[0], p[1], o.Indices})
			return y.Mul(y).Sum().Cast(tenon.F32)
		}, [2]tenon.Tensor{o.X, o.Y})
		return tenon.Concat(0, g[0], g[1])
	}
}

func elementwiseOperations() map[string]operation {
	type T = tenon.Tensor
	all := map[string]operation{
		"Where":           func(o operands) T { return tenon.Where(o.indices(40).LessScalar(1), o.x(40), o.y(40)) },
		"ReducePrecision": func(o operands) T { return o.x(40).ReducePrecision(4, 2) },
	}
	for name, f := range map[string]func(T) T{
		"Neg": T.Neg, "Abs": T.Abs, "Sign": T.Sign, "Floor": T.Floor, "Ceil": T.Ceil, "Trunc": T.Trunc, "Round": T.Round,
		"Sqrt": T.Sqrt, "Exp": T.Exp, "Expm1": T.Expm1, "Log": T.Log, "Log1p": T.Log1p, "Tanh": T.Tanh,
		"Sigmoid": T.Sigmoid, "Erf": T.Erf, "Sin": T.Sin, "Cos": T.Cos, "Tan": T.Tan, "Imag": T.Imag, "Not": T.Not,
		"LeadingZeros": T.LeadingZeros, "OnesCount": T.OnesCount, "Gelu": T.Gelu, "GeluTanh": T.GeluTanh, "Silu": T.Silu,
	} {
		all[name] = func(o operands) T { return f(o.x(40)) }
	}
	for name, f := range map[string]func(T, T) T{
		"Add": T.Add, "Sub": T.Sub, "Mul": T.Mul, "Div": T.Div, "Rem": T.Rem, "FloorDiv": T.FloorDiv, "Mod": T.Mod,
		"Pow": T.Pow, "Maximum": T.Maximum, "Minimum": T.Minimum, "And": T.And, "Or": T.Or, "Xor": T.Xor,
		"ShiftLeft": T.ShiftLeft, "ShiftRightLogical": T.ShiftRightLogical, "ShiftRightArithmetic": T.ShiftRightArithmetic,
		"Atan2": T.Atan2, "Complex": tenon.Complex,
		"Equal": T.Equal, "NotEqual": T.NotEqual, "Less": T.Less, "LessEqual": T.LessEqual,
	} {
		all[name] = func(o operands) T { return f(o.x(40), o.y(40)) }
	}
	for dt := tenon.Bool; dt <= tenon.C128; dt++ {
		all["Cast to "+dt.String()] = func(o operands) T { return o.x(40).Cast(dt) }
		all["BitCast to "+dt.String()] = func(o operands) T { return o.x(40).BitCast(dt) }
	}
	return all
}

func movingOperations() map[string]operation {
	type T = tenon.Tensor
	at := func(o operands) tenon.Offset { return tenon.Axis(0).At(o.indices()) }
	return map[string]operation{
		"Iota":          func(o operands) T { return tenon.Iota(o.x(6, 7).Shape(), 1).Add(o.x(6, 7)) },
		"random":        func(o operands) T { x, _ := tenon.NewRNG(1).Uniform(o.x(40).Shape(), 0, 5); return x.Add(o.x(40)) },
		"Permute":       func(o operands) T { return o.x(3, 64, 48).Permute(2, 0, 1) },
		"Reverse":       func(o operands) T { return o.x(6, 7).Reverse(1).SliceStep(0, 0, 6, 2) },
		"Concat":        func(o operands) T { return tenon.Concat(1, o.x(6, 7), o.y(6, 3)) },
		"DynamicSlice":  func(o operands) T { return o.x(9, 7).DynamicSlice(at(o), 3) },
		"DynamicUpdate": func(o operands) T { return o.x(9, 7).DynamicUpdate(o.y(3, 7), at(o)) },
		"Take":          func(o operands) T { return o.x(9, 7).Take(0, o.indices(5)) },
		"Put":           func(o operands) T { return o.x(9, 7).Put(0, o.indices(5), o.y(5, 7), tenon.Overwrite) },
		"Put with Add":  func(o operands) T { return o.x(9, 7).Put(0, o.indices(5), o.y(5, 7), T.Add) },
		"Put with Mul":  func(o operands) T { return o.x(9, 7).Put(0, o.indices(5), o.y(5, 7), T.Mul) },
		"Put with Max":  func(o operands) T { return o.x(9, 7).PutAlong(0, o.indices(5, 7), o.y(5, 7), T.Maximum) },
		"Put with Sub":  func(o operands) T { return o.x(9, 7).Put(0, o.indices(5), o.y(5, 7), T.Sub) },
		"Put with Xor":  func(o operands) T { return o.x(9, 7).Put(0, o.indices(5), o.y(5, 7), T.Xor) },
		"Cond": func(o operands) T {
			return tenon.Cond(o.indices().LessScalar(1), func() T { return o.x(8) }, func() T { return o.y(8).Reverse() })
		},
		"While": func(o operands) T {
			test := func(s [2]T) T { return s[0].LessScalar(3) }
			step := func(s [2]T) [2]T { return [2]T{s[0].AddScalar(1), s[1].Reverse()} }
			return tenon.While(test, step, [2]T{o.indices(), o.x(8)})[1]
		},
		"Scan": func(o operands) T {
			_, delayed := tenon.Scan(func(last, x T) (_, _ T) { return x, last }, o.y(8), o.x(5, 8), 0)
			return delayed
		},
	}
}

func reducingOperations() map[string]operation {
	type T = tenon.Tensor
	return map[string]operation{
		"Sum":          func(o operands) T { return o.x(6, 300).Sum(1) },
		"Prod":         func(o operands) T { return o.x(300, 6).Prod(0) },
		"Max":          func(o operands) T { return o.x(6, 300).Max(1) },
		"Min":          func(o operands) T { return o.x(300, 6).Min(0) },
		"ArgMax":       func(o operands) T { return o.x(6, 300).ArgMax(1) },
		"Reduce":       func(o operands) T { return o.x(6, 300).Reduce(T.Xor, 1) },
		"CumSum":       func(o operands) T { return o.x(6, 300).CumSum(1) },
		"long CumSum":  func(o operands) T { return o.X.CumSum(0) },
		"CumProd":      func(o operands) T { return o.x(30, 6).CumProd(0) },
		"CumMax":       func(o operands) T { return o.x(6, 30).CumMax(1) },
		"MaxPool":      func(o operands) T { return o.x(2, 8, 8).MaxPool([]int{2, 2}, tenon.PoolOptions{}) },
		"Softmax":      func(o operands) T { return o.x(6, 300).Softmax(1) },
		"LogSoftmax":   func(o operands) T { return o.x(6, 300).LogSoftmax(1) },
		"LayerNorm":    func(o operands) T { return o.x(6, 300).LayerNorm(1, 1e-5) },
		"RMSNorm":      func(o operands) T { return o.x(6, 300).RMSNorm(1, 1e-5) },
		"Sort":         func(o operands) T { return o.x(6, 30).Sort(1, tenon.Descending) },
		"long ArgSort": func(o operands) T { return o.X.ArgSort(0, tenon.Ascending) },
		"TopK":         func(o operands) T { _, where := o.x(2, 2000).TopK(1, 8, tenon.Descending); return where },
		"FFT":          func(o operands) T { return o.x(6, 30).FFT() },
		"IFFT":         func(o operands) T { return o.x(6, 17).IFFT(0, 1) },
		"RFFT":         func(o operands) T { return o.x(6, 30).RFFT() },
		"IRFFT":        func(o operands) T { return o.x(6, 16).IRFFT(31) },
	}
}

func productOperations() map[string]operation {
	type T = tenon.Tensor
	attend := func(o operands, options tenon.AttentionOptions) T {
		return tenon.Attention(o.x(2, 16, 32), o.y(2, 16, 32), o.y(2, 16, 32).Reverse(), 1, 1, 2, options)
	}
	all := map[string]operation{
		"MatMul":  func(o operands) T { return o.x(64, 128).MatMul(o.y(128, 96)) },
		"batched": func(o operands) T { return o.x(3, 17, 33).MatMul(o.y(3, 33, 9)) },
		"vector":  func(o operands) T { return o.x(1, 128).MatMul(o.y(128, 96)) },
		"grouped": func(o operands) T { return o.x(20, 32).GroupedMatMul(o.y(4, 32, 16), o.indices(20, 2)) },
		"Conv 1D": func(o operands) T { return o.x(2, 4, 20).Conv(o.y(6, 4, 3), tenon.ConvOptions{Dilation: []int{2}}) },
		"Conv 3D": func(o operands) T { return o.x(1, 2, 5, 5, 5).Conv(o.y(3, 2, 2, 2, 2), tenon.ConvOptions{}) },
		"Conv 2D": func(o operands) T {
			options := tenon.ConvOptions{Stride: []int{2}, Padding: []int{1, -1}, Groups: 2}
			return o.x(2, 8, 9, 9).Conv(o.y(6, 4, 3, 3), options)
		},
		"transposed Conv": func(o operands) T {
			return o.x(2, 4, 5, 5).Conv(o.y(6, 4, 3, 3), tenon.ConvOptions{InputDilation: []int{2}, Padding: []int{2}})
		},
		"Attention": func(o operands) T { return attend(o, tenon.AttentionOptions{Causal: true, Softcap: 30}) },
		"Cholesky":  func(o operands) T { return o.x(2, 9, 9).Cholesky(tenon.CholeskyOptions{}) },
		"TriangularSolve": func(o operands) T {
			return o.x(2, 9, 9).TriangularSolve(o.y(2, 9, 4), tenon.TriangularSolveOptions{})
		},
	}
	for name, f := range maps.Clone(all) {
		all["gradient of "+name] = withGradient(f)
	}
	all["plain Attention"] = func(o operands) T { return attend(o, tenon.AttentionOptions{}) }
	all["windowed Attention"] = func(o operands) T { return attend(o, tenon.AttentionOptions{Causal: true, Window: 4}) }
	all["packed Attention"] = func(o operands) T {
		return tenon.Attention(o.x(16, 32), o.y(16, 32), o.y(16, 32), 0, 0, 1, tenon.AttentionOptions{Lengths: o.indices(3)})
	}
	all["paged Attention"] = func(o operands) T {
		batch, page, key := tenon.Name("batch"), tenon.Name("page"), tenon.Name("key")
		query, feature := tenon.Name("query"), tenon.Name("feature")
		pool := o.y(6, 16, 32).Named(page, key, feature)
		return tenon.Attention(o.x(2, 1, 32).Named(batch, query, feature), pool, pool, query, key, feature,
			tenon.AttentionOptions{
				Pages: o.indices(2, 3).Named(batch, page), PageAxis: page, KeyLength: o.indices(2).Named(batch),
			})
	}
	all["Quantize"] = func(o operands) T { return o.x(4, 256).MatMul(o.y(256, 32).Quantize(tenon.Q4_K, 0)) }
	for _, wide := range []tenon.DType{tenon.I32, tenon.F32} {
		all["MatMul in "+wide.String()] = func(o operands) T { return o.x(64, 128).Cast(wide).MatMul(o.y(128, 96).Cast(wide)) }
		all["MatMul by I8 in "+wide.String()] = func(o operands) T {
			return o.x(64, 128).Cast(wide).MatMul(o.indices(128, 96).Cast(tenon.I8).Cast(wide))
		}
		all["Conv in "+wide.String()] = func(o operands) T {
			return o.x(2, 8, 9, 9).Cast(wide).Conv(o.y(8, 8, 3, 3).Cast(wide), tenon.ConvOptions{Same: true})
		}
	}
	return all
}

func linalgOperations() map[string]operation {
	type T = tenon.Tensor
	return map[string]operation{
		"Solve":        func(o operands) T { return linalg.Solve(o.x(2, 6, 6), o.y(2, 6, 3)) },
		"Det":          func(o operands) T { return linalg.Det(o.x(2, 6, 6)) },
		"QR":           func(o operands) T { q, r := linalg.QR(o.x(7, 5)); return q.MatMul(r) },
		"Eigh":         func(o operands) T { _, vectors := linalg.Eigh(o.x(6, 6)); return vectors },
		"SVD":          func(o operands) T { u, _, vt := linalg.SVD(o.x(7, 5)); return u.MatMul(vt) },
		"LeastSquares": func(o operands) T { return linalg.LeastSquares(o.x(7, 5), o.y(7, 2)) },
		"Exp":          func(o operands) T { return linalg.Exp(o.x(6, 6)) },
	}
}

// Each type's operations of one family make one program, which is split only to find what fails.
func TestEveryPrimitiveCompilesForH100(t *testing.T) {
	onGPU := tenon.OnDevice(describedH100(t, nil))
	for family, operations := range map[string]map[string]operation{
		"elementwise": elementwiseOperations(), "moving": movingOperations(), "reducing": reducingOperations(),
		"products": productOperations(), "linalg": linalgOperations(),
	} {
		t.Run(family, func(t *testing.T) {
			typesOf := map[string][]tenon.DType{}
			for dt := tenon.Bool; dt <= tenon.C128; dt++ {
				var names []string
				for _, name := range slices.Sorted(maps.Keys(operations)) {
					err := operations[name](newOperands(dt)).Err()
					if err == nil {
						names = append(names, name)
						typesOf[name] = append(typesOf[name], dt)
					} else if !errors.Is(err, tenon.ErrDType) && !strings.Contains(name, "BitCast") {
						t.Errorf("%s of %v: %v", name, dt, err)
					}
				}
				if len(names) > 0 {
					t.Run(dt.String(), func(t *testing.T) { compileAll(t, operations, names, dt, onGPU) })
				}
			}
			for name := range operations {
				if typesOf[name] == nil && name != "BitCast to bool" {
					t.Errorf("%s takes no type", name)
				}
			}
		})
	}
}

func compileAll(t *testing.T, operations map[string]operation, names []string, dt tenon.DType, o tenon.Option) {
	_, err := tenon.Compile(func(in operands) (results []tenon.Tensor) {
		for _, name := range names {
			results = append(results, operations[name](in))
		}
		return results
	}, o).Explain(t.Context(), newOperands(dt))
	if err == nil {
		t.Logf("%d operations", len(names))
		return
	}
	if half := len(names) / 2; half > 0 {
		compileAll(t, operations, names[:half], dt, o)
		compileAll(t, operations, names[half:], dt, o)
	}
	if !t.Failed() || len(names) == 1 {
		t.Errorf("%v: %v", names, err)
	}
}

// optimisedForH100 returns the HLO that XLA ends with, and the assembly of the kernels that it generates.
func optimisedForH100(t *testing.T, f operation, dt tenon.DType, options ...tenon.Option) (hlo, ptx string) {
	dump := t.TempDir()
	options = append(options, tenon.OnDevice(describedH100(t, map[string]any{"xla_dump_to": dump})))
	must(tenon.Compile(f, options...).Explain(t.Context(), newOperands(dt)))
	read := func(pattern string) (text string) {
		for _, path := range must(filepath.Glob(filepath.Join(dump, pattern))) {
			text += string(must(os.ReadFile(path)))
		}
		return text
	}
	return read("*after_optimizations.txt"), read("*.ptx")
}

func TestPrecisionChoosesTheTensorCoresOfAnH100(t *testing.T) {
	// Triton's kernels name their operands' type. cuDNN's are in a library, so only the request can be seen.
	instruction := regexp.MustCompile(`mma(?:_async)?\.sync\S*\.(\w+)\.(?:f32|s32)\b|mma_async\S*\.(\w+)\s`)
	for _, c := range []struct {
		operation       string
		dt              tenon.DType
		options         []tenon.Option
		operands, inHLO string
	}{
		{"gradient of MatMul", tenon.F32, nil, "", "operand_precision={highest,highest}"},
		{"gradient of MatMul", tenon.F32, []tenon.Option{tenon.Precision(tenon.BF16)}, "bf16", ""},
		{"MatMul", tenon.F32, []tenon.Option{tenon.Precision(tenon.I8)}, "bf16", ""},
		{"MatMul", tenon.F16, nil, "f16", ""},
		{"MatMul", tenon.BF16, nil, "bf16", ""},
		{"MatMul", tenon.F8E4M3FNUZ, nil, "bf16", ""},
		{"MatMul in i32", tenon.I8, nil, "s8", ""},
		{"plain Attention", tenon.F32, nil, "", ""},
		{"plain Attention", tenon.F32, []tenon.Option{tenon.Precision(tenon.BF16)}, "bf16", ""},
		{"Conv 2D", tenon.F32, nil, "", `{highest,highest}, custom_call_target="__cudnn`},
		{"Conv 2D", tenon.F32, []tenon.Option{tenon.Precision(tenon.BF16)}, "", `{high,high}, custom_call_target="__cudnn`},
	} {
		hlo, ptx := optimisedForH100(t, productOperations()[c.operation], c.dt, c.options...)
		operands := ""
		if match := instruction.FindStringSubmatch(ptx); match != nil {
			operands = match[1] + match[2]
		}
		if operands != c.operands || !strings.Contains(hlo, c.inHLO) {
			t.Errorf("%+v: the tensor cores take %q in\n%s", c, operands, hlo)
		}
	}
}

func TestAnH100RoundsQuotientsAndRootsCorrectly(t *testing.T) {
	_, ptx := optimisedForH100(t, func(o operands) tenon.Tensor {
		x, y := o.x(64, 256), o.y(64, 256)
		return tenon.Stack(0, x.Div(y), x.DivScalar(49), x.Const(1).Div(y), x.Sqrt(), x.Div(y.Sqrt()), x.RMSNorm(1, 1e-5))
	}, tenon.F32)
	used := regexp.MustCompile(`\b(?:div|rcp|r?sqrt)\.\S*f(?:32|64)`).FindAllString(ptx, -1)
	slices.Sort(used)
	if used = slices.Compact(used); !slices.Equal(used, []string{"div.rn.f64", "sqrt.rn.f64"}) {
		t.Errorf("the instructions are %v", used)
	}
}
