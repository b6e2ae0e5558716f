// Package onnxtest runs exported functions, in Tenon's importer or in ONNX Runtime.
package onnxtest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/npy"
	"github.com/tenon-ml/tenon/onnx"
)

// Tensors are a model's inputs or outputs.
type Tensors = map[string]tenon.Tensor

// A Runtime runs the model in a file.
type Runtime func(ctx context.Context, path string, inputs Tensors) (Tensors, error)

// Importer is Tenon's own Runtime.
func Importer(ctx context.Context, path string, inputs Tensors) (Tensors, error) {
	model, err := onnx.Load(path, onnx.Options{})
	if err != nil {
		return nil, err
	}
	return model.Run(ctx, inputs)
}

// ONNXRuntime starts the Python that TENON_PYTHON names, for as long as the test lasts.
// Its Runtime also has onnx.checker check each model in full, and writes beside the model.
func ONNXRuntime(t testing.TB) Runtime {
	root, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil || os.Getenv("TENON_PYTHON") == "" {
		t.Fatalf("this test needs the go command (%v), and TENON_PYTHON to name a Python with onnxruntime", err)
	}
	script := filepath.Join(strings.TrimSpace(string(root)), "tools", "reference", "onnx_runtime.py")
	python := exec.CommandContext(t.Context(), os.Getenv("TENON_PYTHON"), script)
	python.Stderr = os.Stderr
	requests, inErr := python.StdinPipe()
	out, outErr := python.StdoutPipe()
	if err := errors.Join(inErr, outErr, python.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = python.Wait() }) // the context has ended it
	replies := json.NewDecoder(bufio.NewReader(out))
	return func(ctx context.Context, path string, inputs Tensors) (Tensors, error) {
		folder := filepath.Dir(path)
		if err := npy.SaveArchive(ctx, filepath.Join(folder, "inputs.npz"), inputs, npy.ArchiveOptions{}); err != nil {
			return nil, err
		}
		fmt.Fprintln(requests, path)
		var failure string
		if err := replies.Decode(&failure); err != nil {
			t.Fatalf("ONNX Runtime ended on %s: %v", path, err)
		}
		if failure != "" {
			return nil, errors.New(failure)
		}
		outputs, err := npy.LoadArchive(filepath.Join(folder, "outputs.npz"))
		if err != nil {
			return nil, err
		}
		return outputs, tenon.Eval(ctx, outputs)
	}
}

// Call exports f to a folder and runs it. If symbolic is set, the file works its sizes out from those of its inputs.
// Types that NumPy or ONNX Runtime lack go in and come out as others.
func (run Runtime) Call(
	ctx context.Context, folder string, f func([]tenon.Tensor) []tenon.Tensor, args []tenon.Tensor, symbolic bool,
) ([]tenon.Tensor, error) {
	var results []tenon.Shape
	compiled := tenon.Compile(func(inputs Tensors) Tensors {
		outputs := f(unpack("in", inputs, shapesOf(args)))
		results = shapesOf(outputs)
		return pack("out", outputs)
	})
	inputs, path := pack("in", args), filepath.Join(folder, "model.onnx")
	var o onnx.ExportOptions
	for name, input := range inputs {
		for axis, size := range input.Shape().Sizes() {
			if symbolic && size > 1 {
				o.Varying = append(o.Varying, onnx.VaryingAxis{
					Axis: tenon.Axis(axis), Inputs: []string{name}, Name: fmt.Sprint("n", size), Min: size, Max: size,
				})
			}
		}
	}
	if err := onnx.Export(ctx, path, compiled, inputs, o); err != nil {
		return nil, err
	}
	outputs, err := run(ctx, path, inputs)
	if err != nil {
		return nil, err
	}
	return unpack("out", outputs, results), nil
}

// shapesOf returns types and names, with no sizes to fix.
func shapesOf(tensors []tenon.Tensor) (shapes []tenon.Shape) {
	for _, t := range tensors {
		shape := tenon.NewShape(t.DType())
		for axis, name := range t.SymbolicShape().Names() {
			shape = shape.Insert(tenon.Axis(axis), name.Of(1))
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

func pack(prefix string, tensors []tenon.Tensor) Tensors {
	packed := Tensors{}
	for i, t := range tensors {
		name := prefix + strconv.Itoa(i)
		switch t.DType() {
		case tenon.C64, tenon.C128:
			packed[name+"imag"], t = t.Imag(), t.Real()
		case tenon.I4, tenon.U4:
			t = t.Cast(tenon.I8)
		case tenon.BF16, tenon.F8E4M3FN, tenon.F8E4M3FNUZ, tenon.F8E4M3B11FNUZ, tenon.F8E5M2, tenon.F8E5M2FNUZ:
			t = t.Cast(tenon.F32)
		}
		packed[name] = t
	}
	return packed
}

func unpack(prefix string, packed Tensors, shapes []tenon.Shape) (tensors []tenon.Tensor) {
	for i, shape := range shapes {
		name := prefix + strconv.Itoa(i)
		t := packed[name]
		if imag, ok := packed[name+"imag"]; ok {
			t = tenon.Complex(t, imag)
		}
		tensors = append(tensors, t.Cast(shape.DType()).Named(shape.Names()...))
	}
	return tensors
}
