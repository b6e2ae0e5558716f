package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/npy"
	"github.com/tenon-ml/tenon/tenontest"
)

const classicalModel = "testdata/classical.onnx"

func TestModelsOfStringsMapsAndSequences(t *testing.T) {
	var words bytes.Buffer
	must(0, npy.WriteStrings(&words, []string{"yes", "é", "no", "é"}, []int{2, 2}))
	out, items := t.TempDir(), filepath.Join(t.TempDir(), "items.npz")
	first := tenon.FromSlice([]float32{7})
	must(0, npy.SaveArchive(t.Context(), items, map[string]tenon.Tensor{"arr_0": first}, npy.ArchiveOptions{}))
	args := []string{
		classicalModel, "--input=words=" + copyOf(t, "words.npy", words.Bytes()), "--input=items=" + items,
		"--input=counts=" + copyOf(t, "counts.json", []byte("\uFEFF{\"b\": 3, \"c\": 4}\r\n")),
	}
	listed := succeed(t, "", append([]string{"run", "--out", out}, args...)...)
	if !strings.Contains(listed, `[2 2], for ["left" "right"]`) {
		t.Errorf("the classes are not listed:\n%s", listed)
	}
	if got := fmt.Sprint(npy.LoadStrings(filepath.Join(out, "0.npy"))); got != "[left right] [2] <nil>" {
		t.Errorf("the labels are %s", got)
	}
	tenontest.Equal(t, must(npy.Load(filepath.Join(out, "1.npy"))), tenon.FromSlice([]float32{2, 1.5, 0, 1.5}, 2, 2))
	longer := must(npy.LoadArchive(filepath.Join(out, "3.npz")))
	tenontest.Equal(t, longer["arr_0"], first)
	tenontest.Equal(t, longer["arr_1"], tenon.FromSlice([]float32{0, 3}, 1, 2))

	if got := succeed(t, "", append([]string{"bench"}, args...)...); !strings.Contains(got, "median run") {
		t.Errorf("bench gives %s", got)
	}
	inspected := succeed(t, "", "inspect", classicalModel)
	for _, want := range []string{`"words" tensor(string) {rows,2}`, `"counts" map(string,float)`, "seq(map(string,float))"} {
		if !strings.Contains(inspected, want) {
			t.Errorf("inspect does not say %s:\n%s", want, inspected)
		}
	}
}
