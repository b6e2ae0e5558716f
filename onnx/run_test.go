package onnx_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

var batch, length = tenon.Name("batch"), tenon.Name("length")

func TestBadInputsAreNamed(t *testing.T) {
	model := parse(input("x", "batch", 2), port(11, "ids", i64, ""), node("Gather x ids > y", text(3, "lookup")), output("y"))
	x, ids := tenon.Ones(tenon.F32, 3, 2), tenon.FromSlice([]int{0})
	for _, c := range []struct {
		inputs tensors
		kind   error
		want   string
	}{
		{nil, tenon.ErrValue, `missing inputs ["x" {batch,2,f32} "ids" {?,i64}]`},
		{tensors{"x": x, "ids": {}}, tenon.ErrValue, `missing inputs ["ids" {?,i64}]`},
		{tensors{"x": x, "idz": ids}, tenon.ErrValue, `no input "idz"; it takes ["x" {batch,2,f32} "ids" {?,i64}]`},
		{tensors{"x": x, "ids": ids.Cast(tenon.I32)}, tenon.ErrDType, "got {1,i32}, expected {?,i64}"},
		{tensors{"x": x.Permute(), "ids": ids}, tenon.ErrShape, "got {2,3,f32}, expected {batch,2,f32}"},
		{tensors{"x": x.Flatten(), "ids": ids}, tenon.ErrShape, `input "x"`},
		{tensors{"x": x.Reshape(7), "ids": ids}, tenon.ErrShape, "Reshape"},
		{tensors{"x": x, "ids": ids.AddScalar(3)}, tenon.ErrIndex, "onnx: run_test.go:"},
	} {
		_, err := model.Run(t.Context(), c.inputs)
		if expectError(t, err, c.want); !errors.Is(err, c.kind) {
			t.Errorf("%v is not %v", err, c.kind)
		}
	}
	_, err := new(onnx.Model).Apply(nil)
	expectError(t, err, "not made by Load")
}

func TestAFailingNodeIsNamed(t *testing.T) {
	model := parse(input("a", "n"), input("b", "m"), node("Add a b > y", text(3, "/layer/sum")), output("y"))
	for range 2 {
		_, err := model.Run(t.Context(), tensors{"a": vector(1, 2), "b": vector(1, 2, 3)})
		expectError(t, err, `Add node "/layer/sum"`, "{2,f32}", "{3,f32}")
	}
	tenontest.Equal(t, must(model.Run(t.Context(), tensors{"a": vector(1, 2), "b": vector(1)}))["y"], vector(2, 3))
}

func TestAxisNames(t *testing.T) {
	data := modelOf(input("x", "batch", "length", 1), node("Relu x > y"), port(12, "y", f32, "batch", "length", "length"))
	x := tenon.FromSlice([]float32{1, -2, 3, 4, 5, 6}, 2, 3, 1)
	want := tenon.FromSlice([]float32{1, 0, 3, 4, 5, 6}, 2, 3, 1)
	named, plain := must(onnx.Parse(data, onnx.Options{Named: true})), must(onnx.Parse(data, onnx.Options{}))
	d := tenon.Name("d")
	for _, given := range []tenon.Tensor{x, x.Named(batch, length, d).Permute(), x.Named(d, tenon.Name("other"), tenon.Unnamed)} {
		tenontest.Equal(t, must(named.Run(t.Context(), tensors{"x": given}))["y"], want.Named(batch, length, tenon.Unnamed))
		tenontest.Equal(t, must(plain.Run(t.Context(), tensors{"x": given}))["y"], want)
	}
	if got := fmt.Sprint(plain.Inputs()[0].Sizes, plain.Inputs()[0].Names); got != "[-1 -1 1] [batch length ]" {
		t.Errorf("the input is %s", got)
	}
}

func TestDeclaredOutputShapesAreHints(t *testing.T) {
	model := parse(input("x", "n"), node("Relu x > y"), port(12, "y", f32, 5, "columns"))
	tenontest.Equal(t, must(model.Run(t.Context(), tensors{"x": vector(-1, 2)}))["y"], vector(0, 2))
}

func TestWeightsCanBeReplacedAndReleased(t *testing.T) {
	model := parse(input("x", 2), weight("w", 3, 4), node("Neg w > v"), node("Mul x v > y"), output("y"), output("v"))
	for range 2 {
		got := must(model.Run(t.Context(), tensors{"x": vector(1, 2)}))
		tenontest.Equal(t, tenon.Concat(0, got["y"], got["v"]), vector(-3, -8, -3, -4))
		tenon.Release(got, model.Weights())
		tenontest.Equal(t, must(model.Run(t.Context(), tensors{"x": vector(1, 2), "w": vector(5, 6)}))["y"], vector(-5, -12))
	}
}

func TestMetadata(t *testing.T) {
	data := slices.Concat(modelOf(input("x"), output("x")), message(14, text(1, "names"), text(2, "cat,dog")))
	if got := must(onnx.Parse(data, onnx.Options{})).Metadata()["names"]; got != "cat,dog" {
		t.Errorf("got %q", got)
	}
}

func TestRandomNumbersAreFreshEachRun(t *testing.T) {
	model := parse(input("x", "n"), node("RandomNormalLike x > a"), node("RandomNormalLike x > b"), node("RandomUniformLike x > u"),
		output("a"), output("b"), output("u"))
	in := tensors{"x": tenon.Zeros(tenon.F32, 20000)}
	first, second := must(model.Run(t.Context(), in)), must(model.Run(t.Context(), in))
	a := first["a"]
	moments := tenon.Stack(0, a.Mean(), a.Mul(a).Mean(), a.Mul(first["b"]).Mean(), a.Mul(second["a"]).Mean(), first["u"].Mean())
	tenontest.Within(t, moments, vector(0, 1, 0, 0, 0.5), tenontest.Tolerance{Abs: 0.08}) // eight deviations

	applied := must(model.Apply(in))["a"].Mul(must(model.Apply(in))["a"]).Mean()
	tenontest.Within(t, applied, applied.Const(0), tenontest.Tolerance{Abs: 0.08})
	_, err := tenon.Compile(func(in tensors) tensors { return must(model.Apply(in)) }).Call(t.Context(), in)
	expectError(t, err, "would repeat the same numbers")
}

func TestRunStopsWithItsContext(t *testing.T) {
	body := graphAttribute("body", port(11, "i", i64), port(11, "on", 9), input("old", 1), node("Neg old > new"), output("on"), output("new"))
	endless := parse(input("x", 1), node("Loop - - x > y", body), output("y"))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := endless.Run(ctx, tensors{"x": vector(1)}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	_, err := endless.Apply(tensors{"x": vector(1)})
	expectError(t, err, "limit of 65536")
}

func TestMemoryLimit(t *testing.T) {
	options := onnx.Options{Compile: []tenon.Option{tenon.MemoryLimit(1000)}}
	model := must(onnx.Parse(modelOf(input("x", "n"), node("Exp x > y"), output("y")), options))
	if _, err := model.Run(t.Context(), tensors{"x": tenon.Zeros(tenon.F32, 1<<16)}); !errors.Is(err, tenon.ErrMemory) {
		t.Errorf("got %v", err)
	}
}

func TestManyGoroutines(t *testing.T) {
	var running sync.WaitGroup
	for _, name := range []string{"data_dependent", "loop_growing", "shape_arithmetic", "lstm"} {
		folder := filepath.Join(cases, name)
		model := must(loadFolder(folder))
		for range 8 {
			running.Go(func() {
				got, want, err := replay(folder, model, func(in tensors) (tensors, error) { return model.Run(t.Context(), in) })
				if err != nil {
					t.Error(err)
				}
				agree(t, name, got, want, 1e-4, 2e-5)
			})
		}
	}
	running.Wait()
}

// compiled is Apply inside a function of the caller's.
func compiled(ctx context.Context, model *onnx.Model) func(tensors) (tensors, error) {
	var failure error
	f := tenon.Compile(func(in tensors) (out tensors) {
		out, failure = model.Apply(in)
		return out
	})
	return func(in tensors) (tensors, error) {
		out, err := f.Call(ctx, in)
		return out, errors.Join(failure, err)
	}
}

func TestApplyIsAPlainFunction(t *testing.T) {
	needValues := []string{"data_dependent", "suppression", "branch_on_shape", "varying_with_data"}
	for _, entry := range must(os.ReadDir(cases)) {
		name, folder := entry.Name(), filepath.Join(cases, entry.Name())
		model := must(loadFolder(folder))
		got, want, err := replay(folder, model, compiled(t.Context(), model))
		if slices.Contains(needValues, name) {
			if !errors.Is(err, tenon.ErrTraced) {
				t.Errorf("%s: inside Compile, got %v", name, err)
			}
			got, want, err = replay(folder, model, model.Apply)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else {
			agree(t, name, got, want, 1e-4, 2e-5)
		}
	}
}
