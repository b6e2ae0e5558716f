package onnx_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, want one with %q", err, part)
		}
	}
}

func parseError(data []byte) error {
	_, err := onnx.Parse(data, onnx.Options{})
	return err
}

func parse(graph ...[]byte) *onnx.Model { return must(onnx.Parse(modelOf(graph...), onnx.Options{})) }

func vector(values ...float32) tenon.Tensor { return tenon.FromSlice(values) }

func write(t *testing.T, path string, data []byte) string {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryUnsupportedOperatorIsListed(t *testing.T) {
	branch := func(name, op string) []byte { return graphAttribute(name, node(op+" x > z"), output("z")) }
	err := parseError(modelOf(input("x"), node("Warp x > a"), node("Relu a > b", intAttribute("odd", 1)), node("Warp b > c"),
		node("If c > y", branch("then_branch", "Bend"), branch("else_branch", "Twist")), node("Fold y > w", text(7, "my.own")), output("w")))
	if expectError(t, err, "operators Bend, Twist, Warp, my.own.Fold"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("%v is not ErrUnsupported", err)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	x, y := input("x", 2), output("y")
	for want, data := range map[string][]byte{
		"empty":                               nil,
		"Git LFS pointer":                     []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
		`not an ONNX file: it starts with "<`: []byte("<!DOCTYPE html><html>"),
		`starts with "PK`:                     []byte("PK\x03\x04 a PyTorch checkpoint"),
		`Relu node "first": the attributes ["odd"] are not supported`: modelOf(x, node("Relu x > y", text(3, "first"), intAttribute("odd", 1)), y),
		"alpha is an integer, not a float":                            modelOf(x, node("Elu x > y", intAttribute("alpha", 1)), y),
		"the attribute to is missing":                                 modelOf(x, node("Cast x > y"), y),
		"float4e2m1 is not supported":                                 modelOf(x, node("BitCast x > y", intAttribute("to", 23)), y),
		"it has 1 inputs, but takes from 2":                           modelOf(x, node("Add x > y"), y),
		"opset 30 is not supported":                                   modelAt(30, x, node("Relu x > y"), y),
		"opset 6 is not supported":                                    modelAt(6, x, node("PRelu x x > y"), y),
		"axes is an attribute":                                        modelAt(11, x, node("Squeeze x x > y"), y),
		`"ghost" is used before`:                                      modelOf(node("Relu ghost > y"), y),
		`"y" is used before`:                                          modelOf(node("Relu z > y"), node("Relu y > z"), y),
		`"y" is given twice`:                                          modelOf(x, node("Relu x > y"), node("Neg x > y"), y),
		`nothing gives the output "y"`:                                modelOf(x, y),
		`tensor "y": {3,f32} takes 12 bytes, but it has 4`:            modelOf(message(5, integer(1, 3), integer(2, f32), text(8, "y"), text(9, "four")), y),
		"an axis of size -1":                                          modelOf(message(5, integer(1, -1), integer(2, f32), text(8, "y")), y),
		"9 axes, and the limit is 8":                                  modelOf(input("y", 1, 1, 1, 1, 1, 1, 1, 1, 1), y),
		`input "y": a sparse tensor`:                                  modelOf(message(11, text(1, "y"), message(2, message(8))), y),
		"use Load":                                                    modelOf(externalWeight("y", 1, "location", "w"), y),
	} {
		expectError(t, parseError(data), want)
	}
}

func TestEveryPrefixIsCutOff(t *testing.T) {
	whole := modelOf(input("x", 2), weight("w", 3, 4), node("Add x w > y"), output("y"))
	for n := 1; n < len(whole); n++ {
		expectError(t, parseError(whole[:n]), "cut off")
	}
}

// function defines one whose nodes are lines.
func function(name string, lines ...string) []byte {
	fields := slices.Concat(text(1, name), text(4, "x"), text(5, "y"), opsetImport(9, "", 18))
	for _, line := range lines {
		fields = append(fields, message(7, nodeFields(line))...)
	}
	return message(25, fields)
}

func TestLimits(t *testing.T) {
	nested := output("x")
	for range 40 {
		nested = node("If x > y", graphAttribute("then_branch", nested))
	}
	expectError(t, parseError(modelOf(nested)), "limit of 32")

	caller := modelOf(input("x"), node("F0 x > y"), output("y"))
	expectError(t, parseError(slices.Concat(caller, function("F0", "F0 x > z", "F0 z > y"))), "limit of 64")
	for i := range 40 {
		caller = append(caller, function(fmt.Sprint("F", i), fmt.Sprintf("F%d x > z", i+1), fmt.Sprintf("F%d z > y", i+1))...)
	}
	expectError(t, parseError(append(caller, function("F40", "Neg x > y")...)), "limit of 524288 nodes")

	expectError(t, parseError(modelOf(bytes.Repeat(text(10, ""), 1<<22+1))), "limit of 4194304")
	expectError(t, parseError(modelOf(node("Relu x > y", message(5, message(7, make([]byte, 4<<22+4)))))), "limit of 4194304 numbers")
}

func TestNodesMayComeInAnyOrder(t *testing.T) {
	branch := func(name string) []byte { return graphAttribute(name, node("Neg late > z"), output("z")) }
	model := parse(input("x", 1), node("If c > y", branch("then_branch"), branch("else_branch")),
		node("Less x x > c"), node("Add x x > late"), output("y"))
	tenontest.Equal(t, must(model.Run(t.Context(), tensors{"x": vector(3)}))["y"], vector(-6))
}

func TestDataInTypedFields(t *testing.T) {
	typed := func(name string, dtype int, fields ...[]byte) []byte {
		return slices.Concat(message(5, integer(1, 2), integer(2, dtype), text(8, name), slices.Concat(fields...)), output(name))
	}
	got := must(parse(
		typed("floats", f32, message(4, floatBytes(1.5)), message(4, floatBytes(-2))),
		typed("longs", i64, integer(7, -1), integer(7, 7)),
		typed("bytes", 3, integer(5, -128), integer(5, 5)),
		typed("halves", 10, integer(5, 0x3c00), integer(5, 0xc000)),
		typed("nibbles", 22, integer(5, 0xf3)),
	).Run(t.Context(), nil))
	for name, want := range (tensors{
		"floats": vector(1.5, -2), "longs": tenon.FromSlice([]int{-1, 7}), "bytes": tenon.FromSlice([]int8{-128, 5}),
		"halves": vector(1, -2).Cast(tenon.F16), "nibbles": vector(3, -1).Cast(tenon.I4),
	}) {
		tenontest.Equal(t, got[name], want)
	}
}

func TestExternalData(t *testing.T) {
	root := t.TempDir()
	data := floatBytes(0, 0, 0, 3, 4)
	outside := write(t, filepath.Join(root, "outside"), data)
	write(t, filepath.Join(root, "model", "weights", "w"), data)
	write(t, filepath.Join(root, "model", "short"), data[:18])
	write(t, filepath.Join(root, "model", "pointer"), []byte("version https://git-lfs.github.com/spec/v1\n"))
	load := func(location, offset string) (*onnx.Model, error) {
		w := externalWeight("w", 2, "location", location, "offset", offset, "length", "8")
		return onnx.Load(write(t, filepath.Join(root, "model", "m.onnx"), modelOf(input("x", 2), w, node("Add x w > y"), output("y"))), onnx.Options{})
	}
	tenontest.Equal(t, must(must(load("weights/w", "12")).Run(t.Context(), tensors{"x": vector(1, 1)}))["y"], vector(4, 5))

	refusals := map[string]string{
		"short": "cut off", "gone": "missing", "pointer": "Git LFS pointer", "weights": "not a regular file",
		"../outside": "outside the model's folder", outside: "outside the model's folder",
	}
	if os.Symlink(outside, filepath.Join(root, "model", "link")) == nil {
		refusals["link"] = "outside the model's folder"
	}
	for location, want := range refusals {
		_, err := load(location, "12")
		if expectError(t, err, `tensor "w": external data`, want); errors.Is(err, fs.ErrNotExist) != (location == "gone") {
			t.Errorf("%s: whether %v is ErrNotExist is wrong", location, err)
		}
	}
	_, err := load("weights/w", "-4")
	expectError(t, err, `the offset is "-4"`)
}

func TestExternalDataInTheHubsCache(t *testing.T) {
	root := t.TempDir()
	files := map[string][]byte{"m.onnx": modelOf(externalWeight("w", 1, "location", "m.data"), output("w")), "m.data": floatBytes(7)}
	write(t, filepath.Join(root, "snapshot", "config.json"), nil)
	for name, data := range files {
		if err := os.Symlink(write(t, filepath.Join(root, "blobs", name+".hash"), data), filepath.Join(root, "snapshot", name)); err != nil {
			t.Skip(err)
		}
	}
	tenontest.Equal(t, must(onnx.Load(filepath.Join(root, "snapshot", "m.onnx"), onnx.Options{})).Weights()["w"], vector(7))
}

func TestBlocksOfChannelsWhoseSizeNothingShowsAreRefused(t *testing.T) {
	const domain, channels = "com.microsoft.nchwc", 32
	ones := floatBytes(slices.Repeat([]float32{1}, channels*channels)...)
	kernel := message(5, integer(1, channels), integer(1, channels), integer(1, 1), integer(1, 1),
		integer(2, f32), text(8, "w"), message(9, ones))
	model := modelOf(input("x", 1, channels, 2, 2), kernel, output("y"),
		node("ReorderInput x > blocked", text(7, domain)), node("Conv blocked w > y", text(7, domain)))
	err := parseError(append(model, opsetImport(8, domain, 1)...))
	expectError(t, err, "NCHWc", "ORT_ENABLE_EXTENDED")
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("%v is not ErrUnsupported", err)
	}
}
