package main

import (
	"context"
	"os"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// A loader makes a task ready to run on Tenon.
type loader func(task wire.Task, inputs, constants []tenon.Tensor) (wire.Variant, error)

// compiled is the loader of a function that returns a tree of tensors.
func compiled[Out any](f func(x, c []tenon.Tensor) Out) loader {
	return func(_ wire.Task, inputs, constants []tenon.Tensor) (wire.Variant, error) {
		compiled := tenon.Compile(func(x []tenon.Tensor) Out { return f(x, constants) })
		return variantOf(func() (Out, error) { return compiled.Call(context.Background(), inputs) }), nil
	}
}

func variantOf[Out any](call func() (Out, error)) wire.Variant {
	return wire.Variant{
		Call: func() error {
			out, err := call()
			tenon.Release(out)
			return err
		},
		Results: func() ([]wire.Array, error) {
			out, err := call()
			if err != nil {
				return nil, err
			}
			return arraysOf(out)
		},
	}
}

// atSize returns a Variant's AtSize for a function of the inputs.
func atSize[Out any](inputs []tenon.Tensor, f func([]tenon.Tensor) (Out, error)) func(int) (func() error, error) {
	return func(size int) (func() error, error) {
		var cut []tenon.Tensor
		for _, x := range inputs {
			cut = append(cut, x.Slice(-1, 0, size))
		}
		return variantOf(func() (Out, error) { return f(cut) }).Call, tenon.Eval(context.Background(), cut)
	}
}

func arraysOf(tree any) ([]wire.Array, error) {
	leaves, err := tenon.Leaves(tree)
	arrays := make([]wire.Array, len(leaves))
	for i := 0; i < len(leaves) && err == nil; i++ {
		t := leaves[i].Tensor
		arrays[i].Sizes = t.Shape().Sizes()
		switch t.DType() {
		case tenon.F32:
			arrays[i].Floats, err = tenon.Data[float32](t)
		case tenon.F64:
			arrays[i].Doubles, err = tenon.Data[float64](t)
		default:
			arrays[i].Ints, err = tenon.Data[int64](t)
		}
	}
	return arrays, err
}

func tensorsOf(arrays []wire.Array) (tensors []tenon.Tensor) {
	for _, a := range arrays {
		switch {
		case a.Ints != nil:
			tensors = append(tensors, tenon.FromSlice(a.Ints, a.Sizes...))
		case a.Doubles != nil:
			tensors = append(tensors, tenon.FromSlice(a.Doubles, a.Sizes...))
		default:
			tensors = append(tensors, tenon.FromSlice(a.Floats, a.Sizes...))
		}
	}
	return tensors
}

const tenonVariant = "compiled"

func loadTenon(task wire.Task, inputs, constants []wire.Array) (map[string]wire.Variant, error) {
	load, ok := programs[task.Program]
	if !ok {
		load, ok = linalgPrograms[task.Program]
	}
	if task.ONNX != "" {
		load, ok = sweepProgram(task.Program)
	}
	if !ok {
		return nil, nil
	}
	variant, err := load(task, tensorsOf(inputs), tensorsOf(constants))
	return map[string]wire.Variant{tenonVariant: variant}, err
}

// serveTenon is Tenon's process. It gives its back end as its version.
func serveTenon() error {
	explanation, err := tenon.Explain(tenon.Ones(tenon.F32, 1))
	if err != nil {
		return err
	}
	return wire.Serve(os.Stdin, os.Stdout, explanation.Backend, loadTenon)
}
