package safetensors_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestStack(t *testing.T) {
	for _, size := range []int{0, 3, 300_001} { // the last is read late, in pieces that cross the tensors
		a, b := make([]int32, size), make([]int32, size)
		for i := range size {
			a[i], b[i] = int32(i), int32(-i-1)
		}
		tensors := map[string]tenon.Tensor{"a": tenon.Wrap(a), "b": tenon.Wrap(b), "odd": tenon.Zeros(tenon.F32, size)}
		f := save(t, filepath.Join(t.TempDir(), "model.safetensors"), tensors, nil)
		table := must(f.Stack("b", "a", "b"))
		_, err := f.Stack("a", "odd")
		checkError(t, err, `unlike "a"`)
		_, err = f.Stack("a", "c")
		checkError(t, err, `no tensor "c"`)
		f.Close()
		if table.Size(0) != 3 || !slices.Equal(must(tenon.Data[int32](table)), slices.Concat(b, a, b)) {
			t.Errorf("%d values: got %v", size, table)
		}
	}
}
