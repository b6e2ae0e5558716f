package export_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

var (
	batch, seq, d = tenon.Name("batch"), tenon.Name("seq"), tenon.Name("d")
	key, wide     = tenon.Name("key"), tenon.Name("wide")
	bothVary      = onnx.ExportOptions{Varying: []onnx.VaryingAxis{{Axis: batch}, {Axis: seq}}}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func noise(sizes ...int) tensor {
	x, _ := tenon.NewRNG(uint64(len(sizes))).Normal(tenon.NewShape(tenon.F32, sizes...), 0, 1)
	return x
}

func sample(rows, length int) tensor { return noise(rows, length, 4).Named(batch, seq, d) }

func gradientOf(f func(tensor) tensor) func(tensor) tensor {
	return func(x tensor) tensor {
		_, grad := tenon.Grad(func(x tensor) tensor { return f(x).Sin().Sum() }, x)
		return grad
	}
}

func attend(o tenon.AttentionOptions) func(tensor) tensor {
	return func(x tensor) tensor {
		return tenon.Attention(x, x.Sin().Rename(seq, key), x.Cos().Rename(seq, key), seq, key, d, o)
	}
}

func convolve(dt tenon.DType, o tenon.ConvOptions) func(tensor) tensor {
	o.Input, o.Padding = []tenon.Axis{d, seq}, []int{2}
	return func(x tensor) tensor { return x.Cast(dt).Conv(noise(6, 4/max(o.Groups, 1), 3).Cast(dt), o) }
}

func positions(x tensor) tensor {
	return tenon.Iota(tenon.NewShape(tenon.I64).Insert(0, seq.Sized(x.SymbolicSize(seq))), seq)
}

func takeBackwards(x tensor) tensor { return x.Rename(seq, key).Take(key, positions(x).Neg()) }

// attendToFirst lets some rows see their first key, and the others none.
func attendToFirst(x tensor) tensor {
	return attend(tenon.AttentionOptions{KeyLength: x.Sum(seq, d).LessScalar(0).Cast(tenon.I64)})(x)
}

var overlapping = tenon.PoolOptions{Axes: []tenon.Axis{seq}, Stride: []int{2}, Padding: []int{1}}

// anySize has functions of {batch, seq, d=4} that must export for all sizes.
var anySize = map[string]func(x tensor) tensor{
	"mean":    func(x tensor) tensor { return x.Mean(seq) },
	"total":   func(x tensor) tensor { return x.Mean() },
	"flatten": func(x tensor) tensor { return x.Permute(seq, batch, d).Merge(wide, seq, batch) },
	"last":    func(x tensor) tensor { return x.Index(seq, -1) },
	"reverse": func(x tensor) tensor { return x.Reverse(seq) },
	"pad":     func(x tensor) tensor { return x.Pad(seq, 2, 1, tenon.PadOptions{}) },
	"join":    func(x tensor) tensor { return tenon.Concat(seq, x, x.Exp()) },
	"tile":    func(x tensor) tensor { return x.Tile(seq, 3) },
	"last half": func(x tensor) tensor {
		length := x.SymbolicSize(seq)
		return x.SliceSized(seq, length.Div(tenon.FixedSize(2)), length, 1)
	},
	"product":   func(x tensor) tensor { return x.MatMul(noise(4, 3)).Add(noise(3)).Gelu() },
	"gram":      func(x tensor) tensor { return x.Dot(x.Rename(d, wide), seq) },
	"norms":     func(x tensor) tensor { return x.LayerNorm(d, 1e-5).RMSNorm(d, 1e-5).LayerNorm(seq, 0.1) },
	"softmax":   func(x tensor) tensor { return x.Softmax(seq).Add(x.LogSoftmax(batch)) },
	"running":   func(x tensor) tensor { return x.CumSum(seq).Add(x.CumMax(seq)).Add(x.CumProd(batch)) },
	"count":     func(x tensor) tensor { return x.Cast(tenon.I32).Sum(seq).Add(x.Cast(tenon.I32).Prod(seq)) },
	"sort":      func(x tensor) tensor { return x.Sort(seq, tenon.Descending) },
	"argmax":    func(x tensor) tensor { return x.ArgMax(seq) },
	"take":      takeBackwards,
	"padding":   attendToFirst,
	"rope":      func(x tensor) tensor { return x.Rope(d, positions(x), tenon.RopeOptions{}) },
	"triangle":  func(x tensor) tensor { return x.Tril(0) },
	"fft":       func(x tensor) tensor { return x.RFFT(d).IRFFT(4, d) },
	"causal":    attend(tenon.AttentionOptions{Causal: true}),
	"window":    attend(tenon.AttentionOptions{Causal: true, Window: 3, Softcap: 2}),
	"conv":      convolve(tenon.F32, tenon.ConvOptions{Stride: []int{2}, Groups: 2}),
	"conv f64":  convolve(tenon.F64, tenon.ConvOptions{Stride: []int{2}}),
	"upsample":  convolve(tenon.F32, tenon.ConvOptions{InputDilation: []int{2}}),
	"max pool":  func(x tensor) tensor { return x.MaxPool([]int{3}, overlapping) },
	"mean pool": func(x tensor) tensor { return x.AvgPool([]int{3}, overlapping) },
	"quantised": func(x tensor) tensor { return x.Tile(d, 16).MatMul(noise(64, 3).Quantize(tenon.Q4_0, 0).Neg()) },
	"noise": func(x tensor) tensor {
		uniform, _ := tenon.NewRNG(1).Uniform(x.SymbolicShape(), 0, 1)
		return uniform
	},
	"scan": func(x tensor) tensor {
		step := func(state, row tensor) (tensor, tensor) { return state.Add(row).Tanh(), state }
		_, states := tenon.Scan(step, x.Sum(seq), x, seq)
		return states
	},
	"while": func(x tensor) tensor {
		isLarge := func(x tensor) tensor { return x.Abs().Max().GreaterScalar(0.1) }
		return tenon.While(isLarge, func(y tensor) tensor { return y.MulScalar(0.5) }, x)
	},
	"cond": func(x tensor) tensor { return tenon.Cond(x.Sum().LessScalar(0), x.Sin, x.Cos) },

	"gradient of attention": gradientOf(attend(tenon.AttentionOptions{Causal: true})),
	"gradient of conv":      gradientOf(convolve(tenon.F32, tenon.ConvOptions{})),
	"gradient of take":      gradientOf(takeBackwards),
	"gradient of padding":   gradientOf(attendToFirst),
	"gradient of a kernel": func(x tensor) tensor {
		o := tenon.ConvOptions{Input: []tenon.Axis{d, seq}, Padding: []int{1}}
		return gradientOf(func(w tensor) tensor { return x.Conv(w, o) })(noise(2, 4, 3))
	},
}

func exported(t *testing.T, f func(tensor) tensor, o onnx.ExportOptions) (string, error) {
	path := filepath.Join(t.TempDir(), "model.onnx")
	return path, onnx.Export(t.Context(), path, tenon.Compile(f), sample(1, 6), o)
}

func checkAt(t *testing.T, run onnxtest.Runtime, path string, f func(tensor) tensor, x tensor) {
	t.Helper()
	outputs, err := run(t.Context(), path, onnxtest.Tensors{"input": x})
	if err != nil {
		t.Fatalf("at %v: %v", x.Shape(), err)
	}
	want := f(x)
	got := outputs["output"].Named(want.Shape().Names()...)
	tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 1e-4, Rel: 1e-4})
}

func checkAnySize(t *testing.T, run onnxtest.Runtime, sizes ...[2]int) {
	for name, f := range anySize {
		t.Run(name, func(t *testing.T) {
			path, err := exported(t, f, bothVary)
			if err != nil {
				t.Fatal(err)
			}
			for _, size := range sizes {
				checkAt(t, run, path, f, sample(size[0], size[1]))
			}
			// With an empty axis the file may fail, but not differ.
			for _, x := range []tensor{sample(0, 3), sample(2, 0)} {
				if _, err := run(t.Context(), path, onnxtest.Tensors{"input": x}); err == nil && f(x).Err() == nil {
					checkAt(t, run, path, f, x)
				}
			}
		})
	}
}

func TestOneFileServesManySizes(t *testing.T) {
	checkAnySize(t, onnxtest.Importer, [2]int{1, 1}, [2]int{3, 7})
}

func branchAt(limit int) func(tensor) tensor {
	return func(x tensor) tensor {
		if x.SymbolicSize(seq).Less(tenon.FixedSize(limit)) {
			return x.Sin()
		}
		return x.Cos()
	}
}

func TestWhatDependsOnASizeIsNamed(t *testing.T) {
	fixes := func(x tensor) tensor { return x.DivScalar(float64(x.Size(seq))) }
	pads := func(x tensor) tensor {
		return x.MaxPool([]int{3}, tenon.PoolOptions{Axes: []tenon.Axis{seq}, Stride: []int{2}, Same: true})
	}
	for _, c := range []struct {
		f       func(tensor) tensor
		words   string
		serves  onnx.VaryingAxis
		in, out int // lengths
	}{
		{fixes, "seq == 6; read the size with SymbolicSize", onnx.VaryingAxis{Min: 6, Max: 6}, 6, 0},
		{branchAt(2), "size 1 in the file, because this line needs 2 <= seq", onnx.VaryingAxis{Min: 2}, 2, 1},
		{branchAt(100), "size 100 in the file, because this line needs seq < 100", onnx.VaryingAxis{Max: 99}, 99, 100},
		{branchAt(1 << 20), "needs seq < 1048576", onnx.VaryingAxis{Max: 1000}, 1, 0},
		{pads, "MultipleOf", onnx.VaryingAxis{MultipleOf: 2}, 10, 7},
	} {
		_, err := exported(t, c.f, bothVary)
		for _, words := range []string{"sizes_test.go:", `axis "seq"`, c.words} {
			if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), words) {
				t.Errorf("got the error %v, want one with %q", err, words)
			}
		}
		c.serves.Axis = seq
		path := must(exported(t, c.f, onnx.ExportOptions{Varying: []onnx.VaryingAxis{c.serves}}))
		checkAt(t, onnxtest.Importer, path, c.f, sample(1, c.in))
		_, err = onnxtest.Importer(t.Context(), path, onnxtest.Tensors{"input": sample(1, c.out)})
		if c.out > 0 && err == nil {
			t.Errorf("the file for %+v ran at a length of %d", c.serves, c.out)
		}
	}
}
