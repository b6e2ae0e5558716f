package tenon_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// pulledBack returns f with its gradients, for a cotangent that comes first among the inputs.
func pulledBack(f func([]tenon.Tensor) tenon.Tensor) *tenon.Func[[]tenon.Tensor, []tenon.Tensor] {
	return tenon.Compile(func(in []tenon.Tensor) []tenon.Tensor {
		out, pull := tenon.VJP(f, in[1:])
		return append([]tenon.Tensor{out}, pull(in[0])...)
	})
}

func normals(t testing.TB, count int, sizes ...int) (drawn []tenon.Tensor) {
	for _, rng := range tenon.NewRNG(7).Split(count) {
		x, _ := rng.Normal(tenon.NewShape(tenon.F32, sizes...), 0, 0.2)
		drawn = append(drawn, x)
	}
	mustSucceed(t, tenon.Eval(t.Context(), drawn))
	return drawn
}

func TestACompositeIsOneKernelEachWay(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for name, f := range map[string]func(tenon.Tensor) tenon.Tensor{
			"Gelu": tenon.Tensor.Gelu, "GeluTanh": tenon.Tensor.GeluTanh, "Silu": tenon.Tensor.Silu,
			"Softmax":    func(x tenon.Tensor) tenon.Tensor { return x.Softmax(-1) },
			"LogSoftmax": func(x tenon.Tensor) tenon.Tensor { return x.LogSoftmax(-1) },
			"LayerNorm":  func(x tenon.Tensor) tenon.Tensor { return x.LayerNorm(-1, 1e-5) },
			"RMSNorm":    func(x tenon.Tensor) tenon.Tensor { return x.RMSNorm(-1, 1e-5) },
		} {
			e, err := pulledBack(func(in []tenon.Tensor) tenon.Tensor { return f(in[0]) }).Explain(t.Context(), normals(t, 2, 8, 96))
			if mustSucceed(t, err); e.Backend != "portable" && (len(e.Kernels) != 2 || e.ArenaBytes != 0) {
				t.Errorf("%s has %v", name, e)
			}
		}
	})
}

func TestAttentionGradientTakesLinearMemory(t *testing.T) {
	f := pulledBack(func(in []tenon.Tensor) tenon.Tensor {
		return tenon.Attention(in[0], in[1], in[2], 0, 0, 1, tenon.AttentionOptions{Causal: true})
	})
	enginetest.EachBackend(t, func(t *testing.T) {
		arena := func(length int) int {
			e, err := f.Explain(t.Context(), slices.Repeat([]tenon.Tensor{tenon.Zeros(tenon.F32, length, 32)}, 4))
			mustSucceed(t, err)
			return e.ArenaBytes
		}
		short, long := arena(1024), arena(8192)
		if t.Logf("8 times the length takes %d bytes, against %d", long, short); long > 10*short {
			t.Error("that is more than linear")
		}
	})
}

func TestCheckpointRecomputesAndSavesMemory(t *testing.T) {
	const blocks, layers, rows, width = 6, 6, 512, 32
	network := func(wrap func(func(tenon.Tensor) tenon.Tensor) func(tenon.Tensor) tenon.Tensor) func([]tenon.Tensor) tenon.Tensor {
		return func(in []tenon.Tensor) tenon.Tensor {
			x := in[0]
			for weights := range slices.Chunk(in[1:], layers) {
				x = wrap(func(x tenon.Tensor) tenon.Tensor {
					for _, w := range weights {
						x = x.MatMul(w).Tanh()
					}
					return x
				})(x)
			}
			return x
		}
	}
	plain := pulledBack(network(func(f func(tenon.Tensor) tenon.Tensor) func(tenon.Tensor) tenon.Tensor { return f }))
	saving := pulledBack(network(tenon.Checkpoint))
	in := slices.Concat(normals(t, 2, rows, width), normals(t, blocks*layers, width, width))
	enginetest.EachBackend(t, func(t *testing.T) {
		for f, most := range map[*tenon.Func[[]tenon.Tensor, []tenon.Tensor]]int{plain: blocks*layers + 4, saving: blocks + layers + 4} {
			e, err := f.Explain(t.Context(), in)
			mustSucceed(t, err)
			held := e.ArenaBytes / (rows * width * 4)
			if t.Logf("%d kernels hold %d activations", len(e.Kernels), held); held > most {
				t.Errorf("want at most %d", most)
			}
		}
	})
	want, err := plain.Call(t.Context(), in)
	mustSucceed(t, err)
	got, err := saving.Call(t.Context(), in)
	mustSucceed(t, err)
	for i := range want {
		tenontest.Close(t, got[i], want[i])
	}
}

func BenchmarkGradient(b *testing.B) {
	type function = func([]tenon.Tensor) tenon.Tensor
	for name, f := range map[string]function{
		"LayerNorm": func(in []tenon.Tensor) tenon.Tensor { return in[0].LayerNorm(-1, 1e-5) },
		"CumProd":   func(in []tenon.Tensor) tenon.Tensor { return in[0].Cos().CumProd(0) },
		"Attention": func(in []tenon.Tensor) tenon.Tensor {
			return tenon.Attention(in[0], in[0], in[0], 0, 0, 1, tenon.AttentionOptions{Causal: true})
		},
	} {
		for _, rows := range []int{400, 4000} {
			b.Run(fmt.Sprint(name, "/", rows), func(b *testing.B) {
				step, in := pulledBack(f), normals(b, 2, rows, 64)
				for b.Loop() {
					out, err := step.Call(b.Context(), in)
					mustSucceed(b, err)
					tenon.Release(out)
				}
			})
		}
	}
}
