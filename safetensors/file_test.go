package safetensors_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

const pythonFile = "testdata/python.safetensors"

type tensors = map[string]tenon.Tensor

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, path, contents string) string {
	if err := os.WriteFile(path, []byte(contents), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func framed(header, data string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
}

func openBytes(t *testing.T, contents string) (*safetensors.File, error) {
	return safetensors.Open(write(t, filepath.Join(t.TempDir(), "f.safetensors"), contents))
}

func save(t *testing.T, path string, tree any, metadata map[string]string) *safetensors.File {
	t.Helper()
	if err := safetensors.Save(t.Context(), path, tree, safetensors.SaveOptions{Metadata: metadata}); err != nil {
		t.Fatal(err)
	}
	return must(safetensors.Open(path))
}

func load[T any](t *testing.T, f *safetensors.File, tree T, opts safetensors.LoadOptions) T {
	t.Helper()
	if err := f.Load(&tree, opts); err != nil {
		t.Fatal(err)
	}
	return tree
}

func checkTensor(t *testing.T, got tenon.Tensor, shape string, want ...float64) {
	t.Helper()
	values, err := tenon.Data[float64](got.Cast(tenon.F64))
	if err != nil || got.Shape().String() != shape || !slices.Equal(values, want) {
		t.Errorf("got %v %v (%v), want %s %v", got.Shape(), values, err, shape, want)
	}
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %s", err, want)
	}
}

// checkPythonFile knows what tools/reference/safetensors_cases.py writes.
func checkPythonFile(t *testing.T, f *safetensors.File) {
	all := load(t, f, struct {
		Types  tensors      `safetensors:"types"`
		Scalar tenon.Tensor `safetensors:"scalar"`
		Empty  tenon.Tensor `safetensors:"empty"`
	}{}, safetensors.LoadOptions{})
	for name, tensor := range all.Types {
		if name == "bool" {
			checkTensor(t, tensor, "{2,3,bool}", 0, 1, 1, 1, 1, 1)
		} else {
			checkTensor(t, tensor, "{2,3,"+name+"}", 0, 1, 2, 3, 4, 5)
		}
	}
	checkTensor(t, all.Scalar, "{f32}", -2.5)
	checkTensor(t, all.Empty, "{2,0,3,f32}")
	if want := map[string]string{"format": "pt", "note": "é \"quoted\"\n"}; len(all.Types) != 18 || !maps.Equal(f.Metadata(), want) {
		t.Errorf("got %d types and the metadata %q", len(all.Types), f.Metadata())
	}
}

func copyOfPythonFile(t *testing.T) (path string) {
	f, path := must(safetensors.Open(pythonFile)), filepath.Join(t.TempDir(), "copy.safetensors")
	save(t, path, load(t, f, tensors{}, safetensors.LoadOptions{}), f.Metadata())
	return path
}

func TestEveryTypeFromPythonAndBack(t *testing.T) {
	checkPythonFile(t, must(safetensors.Open(pythonFile)))
	checkPythonFile(t, must(safetensors.Open(copyOfPythonFile(t))))
}

func TestUnalignedData(t *testing.T) {
	header := `{"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"b":{"dtype":"F32","shape":[2],"data_offsets":[1,9]}}`
	for padding := range 4 {
		f := must(openBytes(t, framed(header+strings.Repeat(" ", padding), "\x07\x00\x00\xc0\x3f\x00\x00\x00\xc0")))
		checkTensor(t, must(f.Tensor("a")), "{1,u8}", 7)
		checkTensor(t, must(f.Tensor("b")), "{2,f32}", 1.5, -2)
	}
}

func TestTensorsOutliveTheirFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w.safetensors")
	f := save(t, path, tensors{"w": tenon.FromSlice([]float32{1, 2})}, nil)
	w, released := must(f.Tensor("w")), must(f.Tensor("w"))
	f.Close()
	f.Close()
	tenon.Release(released)
	runtime.GC()
	if _, err := f.Tensor("w"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a closed file gave %v", err)
	}
	if runtime.GOOS != "windows" { // which does not let an open file be replaced
		f = save(t, path, tensors{"w": w}, map[string]string{"longer": strings.Repeat("x", 5000)})
		checkTensor(t, must(f.Tensor("w")), "{2,f32}", 1, 2)
	}
	checkTensor(t, w, "{2,f32}", 1, 2)
}

func TestBadFiles(t *testing.T) {
	entry := func(dtype, shape, offsets string) string {
		return `{"dtype":"` + dtype + `","shape":` + shape + `,"data_offsets":` + offsets + `}`
	}
	one := func(dtype, shape, offsets string) string { return `{"a":` + entry(dtype, shape, offsets) + `}` }
	first := entry("U8", "[2]", "[0,2]")
	for _, test := range [][2]string{
		{"", "cut off: the file has only 0 bytes"},
		{"<!DOCTYPE html>", "not a safetensors file"},
		{"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
		{framed("{}", "")[:9], "cut off: the header takes 2 bytes"},
		{framed("[]", ""), "not a JSON object"},
		{framed("{}{}", ""), "not a JSON object"},
		{framed("{\"\xff\":"+first+"}", "ab"), "UTF-8"},
		{framed(`{"a\n":null}`, ""), `tensor "a\n": needs a dtype`},
		{framed(`{"__metadata__":{"a":1}}`, ""), "not a map of strings"},
		{framed(`{"a":`+first+`,"\u0061":`+first+`}`, "ab"), `"a" appears twice`},
		{framed(`{"a":`+first+`,"b":`+entry("U8", "[2]", "[1,3]")+`}`, "abc"), `"a" and "b" overlap`},
		{framed(one("U8", "[2]", "[1,3]"), "abc"), `1 bytes before tensor "a"`},
		{framed(one("U8", "[2]", "[0,2]"), "abc"), "1 bytes at the end"},
		{framed(one("U8", "[2]", "[0,2]"), "a"), "cut off: the tensors take 2 bytes, and only 1"},
		{framed(one("U8", "[2]", "[2,0]"), "ab"), "data_offsets span -2"},
		{framed(one("F32", "[2]", "[0,2]"), "ab"), "takes 8 bytes"},
		{framed(one("U8", "[2]", "[0,2,4]"), "ab"), "two data_offsets"},
		{framed(one("U8", "[-2,-1]", "[0,2]"), "ab"), `"-2" is not a size`},
		{framed(one("U8", "[null]", "[0,0]"), ""), `"null" is not a size`},
		{framed(one("U8", "[1.5]", "[0,1]"), "a"), `"1.5" is not a size`},
		{framed(one("U8", "[1073741824,1073741824,16]", "[0,0]"), ""), "overflows"},
		{framed(one("F4", "[3]", "[0,1]"), "a"), "whole bytes"},
		{framed(one("F128", "[0]", "[0,0]"), ""), `unknown dtype "F128"`},
	} {
		_, err := openBytes(t, test[0])
		checkError(t, err, test[1])
	}
	_, err := safetensors.Open(t.TempDir())
	checkError(t, err, "not a regular file")
}

func TestTensorsThatCannotBeLoadedAreListed(t *testing.T) {
	f := must(openBytes(t, framed(`{"b":{"dtype":"F4","shape":[2],"data_offsets":[0,1]},
		"a":{"dtype":"U8","shape":[1,1,1,1,1,1,1,1,1],"data_offsets":[1,2]}}`, "ab")))
	if got := f.Entries(); len(got) != 2 || len(got[0].Sizes) != 9 || got[1].DType != "F4" || got[1].Bytes != 1 {
		t.Errorf("got %v", got)
	}
	for name, want := range map[string]string{"a": "has 9 axes", "b": "has type F4", "c": `no tensor "c"`} {
		_, err := f.Tensor(name)
		checkError(t, err, want)
	}
}

func TestDamagedHeadersNeverPanic(t *testing.T) {
	rng, original, path := rand.New(rand.NewPCG(1, 1)), must(os.ReadFile(pythonFile)), filepath.Join(t.TempDir(), "f")
	refused := 0
	for range 500 {
		damaged := slices.Clone(original)
		damaged[rng.Uint64N(8+binary.LittleEndian.Uint64(original))] = "0189-,[]{}\" "[rng.IntN(12)]
		f, err := safetensors.Open(write(t, path, string(damaged)))
		if err != nil {
			refused++
			continue
		}
		tenon.Release(load(t, f, tensors{}, safetensors.LoadOptions{}))
		f.Close()
	}
	if refused < 250 {
		t.Errorf("only %d of 500 were refused", refused)
	}
}

func TestShards(t *testing.T) {
	folder := t.TempDir()
	save(t, filepath.Join(folder, "1"), tensors{"a": tenon.Scalar(1)}, nil)
	save(t, filepath.Join(folder, "2"), tensors{"b": tenon.Scalar(2)}, nil)
	save(t, filepath.Join(folder, "3"), tensors{"a": tenon.Scalar(3), "b": tenon.Scalar(3)}, nil)
	locate := func(_ context.Context, file string) (string, error) {
		_, err := os.Stat(filepath.Join(folder, file))
		return filepath.Join(folder, file), err
	}
	_, err := safetensors.OpenModel(t.Context(), locate)
	checkError(t, err, "nor model.safetensors.index.json")

	index := func(weights string) string {
		return write(t, filepath.Join(folder, "model.safetensors.index.json"), `{"weight_map":{`+weights+`}}`)
	}
	for _, f := range []*safetensors.File{must(safetensors.Open(index(`"a":"1","b":"2"`))), must(safetensors.OpenModel(t.Context(), locate))} {
		checkTensor(t, must(f.Tensor("a")), "{i64}", 1)
		checkTensor(t, must(f.Tensor("b")), "{i64}", 2)
	}
	for weights, want := range map[string]string{
		``:                "no weight_map",
		`"a":"../1"`:      "not a file in the index's folder",
		`"a":"/1"`:        "not a file in the index's folder",
		`"a":"..\\1"`:     "not a file in the index's folder",
		`"a":"absent"`:    "absent",
		`"a":"2"`:         `"a" is not in its shard "2"`,
		`"a":"1","b":"3"`: `"a" is in another shard too`,
	} {
		_, err := safetensors.Open(index(weights))
		checkError(t, err, want)
	}
}
