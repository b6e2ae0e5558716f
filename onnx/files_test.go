package onnx_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

// manyTwos is too large to be read when its model is loaded.
var manyTwos = slices.Repeat([]float32{2}, 50_000)

func TestLargeWeightsAreFoundAnywhereInAFile(t *testing.T) {
	data, half := floatBytes(manyTwos...), floatBytes(manyTwos[:len(manyTwos)/2]...)
	described := slices.Concat(integer(1, len(manyTwos)), integer(2, f32), text(8, "y"))
	constant := message(5, text(1, "value"), integer(20, 4), message(5, described, message(9, data)))
	branch := func(name string) []byte { return graphAttribute(name, weight("w", manyTwos...), output("w")) }
	yes := message(5, integer(2, 9), text(8, "yes"), text(9, "\x01"))
	for name, graph := range map[string][]byte{
		"raw":         message(5, described, message(9, data)),
		"floats":      message(5, message(4, data), described),
		"in pieces":   message(5, message(4, half), described, message(4, half)),
		"attribute":   node("Constant > y", constant),
		"in a branch": slices.Concat(yes, node("If yes > y", branch("then_branch"), branch("else_branch"))),
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, filepath.Join(t.TempDir(), "m.onnx"), modelOf(graph, output("y")))
			y := must(must(onnx.Load(path, onnx.Options{})).Run(t.Context(), nil))["y"]
			runtime.GC()
			tenontest.Equal(t, y, tenon.FromSlice(manyTwos))
			tenon.Release(y)
		})
	}
}

func TestALargeFileThatIsCutOffIsRefused(t *testing.T) {
	whole := modelOf(weight("y", manyTwos...), output("y"))
	for _, length := range []int{20, len(whole) / 2, len(whole) - 1} {
		path := write(t, filepath.Join(t.TempDir(), "m.onnx"), whole[:length])
		_, err := onnx.Load(path, onnx.Options{})
		expectError(t, err, path, "cut off")
	}
}

func TestChangingAFileInUseChangesNoAnswer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	zeroed := func(path string) error {
		before := must(os.Stat(path))
		err := os.WriteFile(path, make([]byte, before.Size()), 0o644)
		return errors.Join(err, os.Chtimes(path, before.ModTime(), before.ModTime()))
	}
	cut := func(path string) error { return os.Truncate(path, 0) }
	for file, w := range map[string][]byte{
		"m.onnx": weight("w", manyTwos...),
		"w.bin":  externalWeight("w", len(manyTwos), "location", "w.bin"),
	} {
		load := func() (run func(rows int) error, path string) {
			folder := t.TempDir()
			write(t, filepath.Join(folder, "w.bin"), floatBytes(manyTwos...))
			graph := modelOf(w, input("x", "rows", 1), node("Mul x w > y"), output("y"))
			model := must(onnx.Load(write(t, filepath.Join(folder, "m.onnx"), graph), onnx.Options{}))
			return func(rows int) error {
				outputs, err := model.Run(t.Context(), tensors{"x": tenon.Ones(tenon.F32, rows, 1)})
				if err == nil {
					tenontest.Equal(t, outputs["y"], tenon.Ones(tenon.F32, rows, len(manyTwos)).MulScalar(2))
				}
				return err
			}, filepath.Join(folder, file)
		}
		for _, change := range []func(string) error{zeroed, cut} {
			run, path := load()
			must(0, change(path))
			expectError(t, run(1), file, "overwritten or cut")

			run, path = load()
			must(0, errors.Join(run(1), change(path), run(1), run(2)))
		}
		run, path := load()
		must(0, errors.Join(os.Remove(path), run(1)))
	}
}
