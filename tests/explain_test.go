package tenon_test

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func measured[In, Out any](t *testing.T, f func(In) Out, in In, options ...tenon.Option) tenon.Explanation {
	t.Helper()
	e, err := tenon.Compile(f, options...).Explain(t.Context(), in)
	mustSucceed(t, err)
	e, err = e.Measure(t.Context())
	mustSucceed(t, err)
	return e
}

func TestMeasureCountsWorkByItsDefinition(t *testing.T) {
	ones := func(sizes ...int) tenon.Tensor { return tenon.Ones(tenon.F32, sizes...) }
	attend := func(o tenon.AttentionOptions) func([]tenon.Tensor) tenon.Tensor {
		return func(in []tenon.Tensor) tenon.Tensor { return tenon.Attention(in[0], in[1], in[1], 1, 1, 2, o) }
	}
	product := func(in []tenon.Tensor) tenon.Tensor { return in[0].MatMul(in[1]) }
	enginetest.EachBackend(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			f            func([]tenon.Tensor) tenon.Tensor
			in           []tenon.Tensor
			flops, bytes float64 // 0 bytes are not checked
		}{
			"product":   {product, []tenon.Tensor{ones(5, 7), ones(7, 3)}, 2 * 5 * 7 * 3, 4 * (35 + 21 + 15)},
			"sum":       {func(in []tenon.Tensor) tenon.Tensor { return in[0].Add(in[1]) }, []tenon.Tensor{ones(5, 7), ones(7)}, 0, 4 * (35 + 7 + 35)},
			"attention": {attend(tenon.AttentionOptions{}), []tenon.Tensor{ones(2, 4, 16), ones(2, 6, 16)}, 2 * 2 * 24 * 32, 0},
			"causal":    {attend(tenon.AttentionOptions{Causal: true}), []tenon.Tensor{ones(2, 4, 16), ones(2, 4, 16)}, 2 * 2 * 10 * 32, 0},
		} {
			e, flops, bytes := measured(t, c.f, c.in), 0.0, 0.0
			for _, k := range e.Kernels {
				flops, bytes = flops+k.FLOPs, bytes+k.Bytes
			}
			if flops != c.flops || c.bytes != 0 && bytes != c.bytes {
				t.Errorf("%s: %v operations and %v bytes, want %v and %v", name, flops, bytes, c.flops, c.bytes)
			}
		}
	})
}

func TestEveryKindOfProductHasALimit(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, c := range []struct{ operands, precision tenon.DType }{
			{tenon.F32, tenon.F32}, {tenon.F32, tenon.BF16}, {tenon.F32, tenon.I8}, {tenon.F64, tenon.F32}, {tenon.I32, tenon.F32}, {tenon.I8, tenon.F32},
		} {
			x := tenon.Ones(c.operands, 96, 96)
			e := measured(t, func(y tenon.Tensor) tenon.Tensor { return y.MatMul(x) }, x, tenon.Precision(c.precision))
			k := e.Kernels[slices.IndexFunc(e.Kernels, func(k tenon.Kernel) bool { return k.FLOPs > 0 })]
			if k.Time <= 0 || (k.Share > 0) != (e.Backend != "portable") || !strings.Contains(e.String(), "GFLOP/s") {
				t.Errorf("%v: %v", c, e)
			}
		}
	})
}

func TestMeasureChangesNoTensor(t *testing.T) {
	x := vector(1, 2)
	measured(t, func(x tenon.Tensor) tenon.Tensor { return x.AddScalar(1) }, tenon.Donate(x))
	expectValues(t, x, 1, 2)

	y := x.Exp()
	e, err := tenon.Explain(y)
	mustSucceed(t, err)
	e, err = e.Measure(t.Context())
	if mustSucceed(t, err); len(e.Kernels) != 1 || e.Kernels[0].Bytes != 16 || timesRun(t, "Exp", y) != 1 {
		t.Errorf("got %v", e)
	}
}

func TestMeasureFails(t *testing.T) {
	x := vector(1, 2)
	e, err := tenon.Explain(x.Take(0, tenon.FromSlice([]int{5})))
	mustSucceed(t, err)
	_, err = e.Measure(t.Context())
	expectError(t, err, tenon.ErrIndex, "Take")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Measure(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	tenon.Release(x)
	_, err = e.Measure(t.Context())
	expectError(t, err, tenon.ErrDonated)
	_, err = tenon.Explanation{}.Measure(t.Context())
	expectError(t, err, tenon.ErrValue)
}

func TestExplainFollowsLabelsAndResults(t *testing.T) {
	e, err := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		a := x.MatMul(x).Label("first")
		b := a.MatMul(x).Label("second\x1b").Label("too late")
		return a.MatMul(b)
	}).Explain(t.Context(), tenon.Ones(tenon.F32, 8, 8))
	mustSucceed(t, err)
	want := []tenon.Kernel{{Labels: []string{"first"}}, {Labels: []string{"second\x1b"}, Reads: []int{0}}, {Reads: []int{0, 1}}}
	same := func(a, b tenon.Kernel) bool {
		return slices.Equal(a.Labels, b.Labels) && slices.Equal(a.Reads, b.Reads)
	}
	if e.Backend != "portable" && !slices.EqualFunc(e.Kernels, want, same) || !strings.Contains(e.String(), `"second\x1b"`) {
		t.Errorf("got %+v", e.Kernels)
	}
}

func TestExplainListsAllOfAWrittenOutComposite(t *testing.T) {
	x := tenon.FromSlice(make([]float32, 64*32), 64, 32)
	e, err := tenon.Explain(x.Exp().MatMul(x.Permute()).MulScalar(0.125).Softmax(1).MatMul(x))
	mustSucceed(t, err)
	if last := e.Kernels[len(e.Kernels)-1]; last.Kind != "attention" || !slices.Equal(last.Ops, []string{"MatMul", "MulScalar", "Softmax", "MatMul"}) {
		t.Errorf("got %v", e)
	}
}

func TestExplainMarksPortableKernels(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		// No code is generated for the tangent of a complex number.
		e, err := tenon.Explain(vector(1, 2).Exp(), tenon.FromSlice([]complex64{1, 2}).Tan())
		mustSucceed(t, err)
		if len(e.Kernels) != 2 || e.Kernels[0].Portable != (e.Backend == "portable") || !e.Kernels[1].Portable {
			t.Errorf("got %+v", e.Kernels)
		}
		if !strings.HasSuffix(e.String(), "portable") {
			t.Errorf("the table is\n%v", e)
		}
	})
}

func TestExplainShowsTheKernelsInsideLoopsAndBranches(t *testing.T) {
	f := func(x tenon.Tensor) tenon.Tensor {
		return tenon.While(func(x tenon.Tensor) tenon.Tensor { return x.LessScalar(9) }, func(x tenon.Tensor) tenon.Tensor {
			return tenon.Cond(x.LessScalar(0), x.Cos, x.Exp)
		}, x)
	}
	var listed func(kernels []tenon.Kernel) []string
	listed = func(kernels []tenon.Kernel) (rows []string) {
		for _, k := range kernels {
			rows = append(rows, k.Body+" "+strings.Join(k.Ops, " "))
			rows = append(rows, listed(k.Inner)...)
		}
		return rows
	}
	want := []string{" While", "test LessScalar", "step LessScalar", "step Cond", "true Cos", "false Exp"}
	enginetest.EachBackend(t, func(t *testing.T) {
		x := tenon.FromSlice([]float32{1}).Reshape()
		mustSucceed(t, tenon.Eval(t.Context(), x))
		lazy, err := tenon.Explain(f(x))
		mustSucceed(t, err)
		for _, e := range []tenon.Explanation{lazy, measured(t, f, x)} {
			if got := listed(e.Kernels); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			if !regexp.MustCompile(`\n1\.3\.2 +false: `).MatchString(e.String()) {
				t.Errorf("the table is\n%v", e)
			}
		}
	})
}

func TestExplainSaysWhichKernelAProductGot(t *testing.T) {
	w := tenon.Ones(tenon.F32, 64, 64)
	mustSucceed(t, tenon.Eval(t.Context(), w))
	blocks := w.Quantize(tenon.Q8_0, 0)
	enginetest.EachBackend(t, func(t *testing.T) {
		for want, f := range map[string]func(tenon.Tensor) tenon.Tensor{
			`^gemm \d+x\d+ f32, B packed once`:     func(x tenon.Tensor) tenon.Tensor { return x.MatMul(w) },
			`^gemm \d+x\d+ f32, B packed per task`: func(x tenon.Tensor) tenon.Tensor { return x.MatMul(x.Neg()) },
			`^quantised gemm`:                      func(x tenon.Tensor) tenon.Tensor { return x.MatMul(blocks) },
		} {
			e, err := tenon.Compile(f).Explain(t.Context(), w)
			mustSucceed(t, err)
			k := e.Kernels[len(e.Kernels)-1]
			if e.Backend == "portable" {
				want = "^$"
			}
			if !regexp.MustCompile(want).MatchString(k.Method) || !strings.Contains(e.String(), k.Method) {
				t.Errorf("want %s in\n%v", want, e)
			}
		}
	})
}
