package tenon_test

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

type unary = func(tenon.Tensor) tenon.Tensor

// printed returns a check of what has been printed since the last one, without the source lines.
func printed(t *testing.T) (expect func(want ...string)) {
	var text strings.Builder
	tenon.SetDebugOutput(&text)
	t.Cleanup(func() { tenon.SetDebugOutput(nil) })
	return func(want ...string) {
		t.Helper()
		got := regexp.MustCompile(`(?m)^\w+_test.go:\d+: `).Split(text.String(), -1)[1:]
		for i := range got {
			got[i] = strings.TrimSuffix(got[i], "\n")
		}
		if !slices.Equal(got, want) {
			t.Errorf("printed\n%s\nwant\n%s", text.String(), strings.Join(want, "\n"))
		}
		text.Reset()
	}
}

func callOnce(t *testing.T, f unary, x tenon.Tensor) (tenon.Tensor, error) {
	return tenon.Compile(f).Call(t.Context(), x)
}

// lazilyAndCompiled runs f on x once lazily and twice compiled, and gives each outcome to check.
func lazilyAndCompiled(t *testing.T, f unary, x tenon.Tensor, check func(y tenon.Tensor, err error)) {
	t.Helper()
	y := f(x)
	check(y, tenon.Eval(t.Context(), y))
	compiled := tenon.Compile(f)
	for range 2 {
		check(compiled.Call(t.Context(), x))
	}
}

func foldOver(xs, initial tenon.Tensor, step func(carry, x tenon.Tensor) tenon.Tensor) tenon.Tensor {
	last, _ := tenon.Scan(func(carry, x tenon.Tensor) (tenon.Tensor, struct{}) {
		return step(carry, x), struct{}{}
	}, initial, xs, 0)
	return last
}

func slopeOf(f unary) unary {
	return func(x tenon.Tensor) tenon.Tensor {
		_, grad := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return f(x).Sum() }, x)
		return grad
	}
}

func whole(x tenon.Tensor) tenon.Tensor { return x.Cast(tenon.I32) }

func TestPrintRunsWhereAndAsOftenAsItIsWritten(t *testing.T) {
	expect := printed(t)
	seven := vector(7)
	product := func(x tenon.Tensor) tenon.Tensor {
		return foldOver(x, x.Sum(), func(carry, x tenon.Tensor) tenon.Tensor {
			whole(carry).Print("carry")
			return carry.Mul(x)
		})
	}
	carries := []string{"carry: {i32} 5", "carry: {i32} 10"}
	square := func(x tenon.Tensor) tenon.Tensor { whole(x).Print("x"); return x.Mul(x) }
	countUp := func(x tenon.Tensor) tenon.Tensor {
		return tenon.While(
			func(n tenon.Tensor) tenon.Tensor { return n.LessScalar(7).Print("test") },
			func(n tenon.Tensor) tenon.Tensor { whole(n).Print("step"); return n.AddScalar(1) }, x.Sum())
	}
	counted := []string{"test: {bool} True", "step: {i32} 5", "test: {bool} True", "step: {i32} 6", "test: {bool} False"}
	inner, precise := tenon.Compile(square), tenon.Compile(product, tenon.Precision(tenon.F32))
	for name, c := range map[string]struct {
		f      unary
		values []float32
		want   []string
	}{
		"order": {func(x tenon.Tensor) tenon.Tensor {
			late := x.AddScalar(1)
			for range 2 {
				whole(seven).Print("constant")
			}
			whole(late).Print("late")
			whole(x).Print("early")
			return late
		}, []float32{3, 4}, []string{
			"constant: {1,i32} [7]", "constant: {1,i32} [7]", "late: {2,i32} [3 4]", "early: {2,i32} [2 3]",
		}},
		"scan":  {product, []float32{30}, carries},
		"while": {countUp, []float32{7}, counted},
		"invariant": {func(x tenon.Tensor) tenon.Tensor {
			foldOver(vector(0, 0), seven, func(carry, _ tenon.Tensor) tenon.Tensor { whole(seven).Print("7"); return carry })
			return x
		}, []float32{2, 3}, []string{"7: {1,i32} [7]", "7: {1,i32} [7]"}},
		"twin loops": {func(x tenon.Tensor) tenon.Tensor { return product(x).Add(product(x)) },
			[]float32{60}, slices.Repeat(carries, 2)},
		"branch": {func(x tenon.Tensor) tenon.Tensor {
			tenon.Cond(x.Sum().LessScalar(0),
				func() struct{} { whole(x).Print("below"); return struct{}{} },
				func() struct{} { whole(seven).Print("above"); return struct{}{} })
			return tenon.Cond(x.Sum().LessScalar(0), func() tenon.Tensor { return square(x) }, x.Neg)
		}, []float32{-2, -3}, []string{"above: {1,i32} [7]"}},
		"vmap":             {tenon.Vmap(square, 0), []float32{4, 9}, []string{"x: {i32} 2", "x: {i32} 3"}},
		"gradient":         {slopeOf(square), []float32{4, 6}, []string{"x: {2,i32} [2 3]"}},
		"gradient of scan": {slopeOf(product), []float32{21, 16}, carries},
		"second order":     {slopeOf(slopeOf(product)), []float32{16, 14}, carries},
		"checkpoint":       {slopeOf(tenon.Checkpoint(product)), []float32{21, 16}, carries},
		"gradient of branch": {slopeOf(func(x tenon.Tensor) tenon.Tensor {
			return tenon.Cond(x.Sum().LessScalar(0), func() tenon.Tensor { return x.Sum() }, func() tenon.Tensor { return product(x) })
		}), []float32{21, 16}, carries},
		"forward mode": {func(x tenon.Tensor) tenon.Tensor {
			y, slope := tenon.JVP(countUp, x, x)
			return y.Add(slope)
		}, []float32{12}, counted},
		"backward": {slopeOf(tenon.CustomGradient(square, func(x, _, g tenon.Tensor) tenon.Tensor {
			whole(g).Print("g")
			return g.Mul(x)
		})), []float32{2, 3}, []string{"x: {2,i32} [2 3]", "g: {2,i32} [1 1]"}},
		"inner call": {func(x tenon.Tensor) tenon.Tensor {
			y, _ := inner.Call(t.Context(), seven)
			z, _ := precise.Call(t.Context(), x)
			return y.Add(z)
		}, []float32{79}, append([]string{"x: {1,i32} [7]"}, carries...)},
	} {
		lazilyAndCompiled(t, c.f, vector(2, 3), func(y tenon.Tensor, err error) {
			t.Log(name)
			mustSucceed(t, err)
			expectValues(t, y, c.values...)
			expect(c.want...)
		})
	}
}

func TestPrintHasItsLineAndTheLayoutOfString(t *testing.T) {
	var text strings.Builder
	tenon.SetDebugOutput(&text)
	defer tenon.SetDebugOutput(nil)
	line := ""
	show := func(x tenon.Tensor) tenon.Tensor { line = thisLine(); return x.Print("100%d") }
	large := tenon.Arange(tenon.F32, 0, 3000, 1).Reshape(3, 100, 10)
	for _, x := range []tenon.Tensor{large, large.Cast(tenon.BF16), large.Cast(tenon.C64), tenon.Zeros(tenon.U8, 0, 2)} {
		lazilyAndCompiled(t, show, x, func(_ tenon.Tensor, err error) {
			mustSucceed(t, err)
			if want := fmt.Sprintf("%s100%%d: %v\n%v\n", line, x.Shape(), x); text.String() != want {
				t.Errorf("got %s, want %s", text.String(), want)
			}
			text.Reset()
		})
	}
}

func TestPrintsKeepTheirOrderWhenStepsMove(t *testing.T) {
	expect := printed(t)
	var want []string
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		var layers []tenon.Tensor
		for i := range 8 {
			layers = append(layers, x.AddScalar(float64(i)).CumSum(0))
		}
		for i, layer := range slices.Backward(layers) {
			whole(layer.Min()).Print("least")
			want = append(want, fmt.Sprint("least: {i32} ", i))
		}
		return x.AddScalar(1)
	})
	_, err := f.Call(t.Context(), tenon.Donate(tenon.FromSlice(make([]float32, 1<<16), 1<<16)))
	mustSucceed(t, err)
	expect(want...)
}

func TestPrintSeesRealSizesAndAFailedCallPrintsOnce(t *testing.T) {
	expect := printed(t)
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		whole(x).AddScalar(1).Print("x")
		x.Assert(x.GreaterScalar(0), "x must be positive")
		return foldOver(x, x.Sum(), func(carry, x tenon.Tensor) tenon.Tensor { whole(x).Print("each"); return carry })
	})
	for _, size := range []int{2, 3, 5, 6} {
		_, err := f.Call(t.Context(), tenon.Ones(tenon.F32, size))
		mustSucceed(t, err)
		all := fmt.Sprintf("x: {%d,i32} %v", size, slices.Repeat([]int{2}, size))
		expect(append([]string{all}, slices.Repeat([]string{"each: {i32} 1"}, size)...)...)
	}
	_, err := f.Call(t.Context(), vector(1, 1, 1, 1, 1, 1, 0))
	expectError(t, err, tenon.ErrValue, "x must be positive")
	expect("x: {7,i32} [2 2 2 2 2 2 1]")

	pick := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Take(0, whole(x.Sum()).Print("at")) })
	for _, x := range []tenon.Tensor{vector(0, 1), vector(0, 0, 2), vector(0, 0, 0, 0, 5)} {
		_, err = pick.Call(t.Context(), x)
	}
	expectError(t, err, tenon.ErrIndex, "{5,f32}")
	expect("at: {i32} 1", "at: {i32} 2", "at: {i32} 5")
}

func TestAFunctionWithNoResultsPrints(t *testing.T) {
	expect := printed(t)
	f := tenon.Compile(func(x tenon.Tensor) struct{} { whole(x).Print("x"); return struct{}{} })
	_, err := f.Call(t.Context(), vector(1))
	mustSucceed(t, err)
	expect("x: {1,i32} [1]")
}

func TestTracesOnOtherGoroutinesKeepTheirOwnPrints(t *testing.T) {
	expect := printed(t)
	var silent sync.WaitGroup
	opened, logged := make(chan struct{}), make(chan struct{})
	quiet := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { close(opened); <-logged; return x })
	silent.Go(func() { _, _ = quiet.Call(t.Context(), vector(1)) })
	<-opened
	_, err := callOnce(t, func(x tenon.Tensor) tenon.Tensor {
		whole(x).Print("x")
		close(logged)
		silent.Wait()
		return x
	}, vector(2))
	mustSucceed(t, err)
	expect("x: {1,i32} [2]")
}

func TestAssertFailsTheCallWithItsLine(t *testing.T) {
	printed(t)
	line := ""
	positive := func(x tenon.Tensor) tenon.Tensor {
		_, line = x.Assert(x.GreaterScalar(0), "100% positive"), thisLine()
		return x.Neg()
	}
	for _, f := range []unary{
		slopeOf(positive), tenon.Vmap(positive, 0), tenon.Checkpoint(positive),
		func(x tenon.Tensor) tenon.Tensor {
			return foldOver(x, x.Sum(), func(_, x tenon.Tensor) tenon.Tensor { return positive(x) })
		},
		func(x tenon.Tensor) tenon.Tensor {
			untaken := func() tenon.Tensor { return x.Assert(x.LessScalar(-9), "untaken") }
			return tenon.Cond(x.Sum().GreaterScalar(-9), func() tenon.Tensor { return positive(x) }, untaken)
		},
	} {
		lazilyAndCompiled(t, f, vector(1, 2), func(_ tenon.Tensor, err error) { mustSucceed(t, err) })
		lazilyAndCompiled(t, f, vector(1, -2), func(_ tenon.Tensor, err error) {
			expectError(t, err, tenon.ErrValue, line+"Assert: 100% positive")
		})
	}
}

func TestAssertOutsideATraceIsNeverSilent(t *testing.T) {
	expect := printed(t)
	x := vector(1, -2)
	expectValues(t, x.Assert(x.LessScalar(2), "small"), 1, -2)
	expect()
	expectError(t, x.Assert(x.GreaterScalar(0), "positive").Err(), tenon.ErrValue, thisLine(), "positive")
	expect("Assert: positive")
}

func TestAssertGuardsWhatFollowsAndSparesDonations(t *testing.T) {
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		x.Assert(x.NotEqualScalar(0), "no zeros")
		return x.Div(x)
	})
	x := tenon.FromSlice([]int32{1, 0}, 2)
	_, err := f.Call(t.Context(), tenon.Donate(x))
	expectError(t, err, tenon.ErrValue, "no zeros")
	mustSucceed(t, x.Err())
}

func TestAMistakenAssertFailsThoughItsResultIsDropped(t *testing.T) {
	_, err := callOnce(t, func(x tenon.Tensor) tenon.Tensor { x.Assert(x, "not a Bool"); return x }, vector(1))
	expectError(t, err, tenon.ErrDType, "Assert")
	noisy := func(old, update tenon.Tensor) tenon.Tensor { return old.Add(update.Print("update")) }
	expectError(t, vector(1, 2).Reduce(noisy).Err(), tenon.ErrValue, "cannot print")
}

func TestExportsLeaveOutPrintsAndAssertions(t *testing.T) {
	expect := printed(t)
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		return foldOver(x.Print("x"), x.Sum(), func(carry, x tenon.Tensor) tenon.Tensor {
			return carry.Add(x.Print("each").Assert(x.GreaterScalar(0), "positive"))
		})
	})
	mustSucceed(t, f.WriteStableHLO(t.Context(), io.Discard, vector(1, 2)))
	path := filepath.Join(t.TempDir(), "sum.onnx")
	mustSucceed(t, onnx.Export(t.Context(), path, f, vector(1, 2), onnx.ExportOptions{}))
	expect()
}
