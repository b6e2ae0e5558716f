package gguf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/tokenizer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTensorsMatchPython(t *testing.T) { checkTensors(t, "testdata") }

// checkTensors reads what tools/reference/gguf_cases.py wrote.
func checkTensors(t *testing.T, folder string) {
	var want []struct {
		Entry
		Values []float64
	}
	must(0, textfile.ReadJSON(filepath.Join(folder, "tensors.json"), &want))
	f := must(Open(filepath.Join(folder, "tensors.gguf")))
	defer f.Close()
	entries := f.Entries()
	if len(entries) != len(want) {
		t.Fatalf("%d tensors, want %d", len(entries), len(want))
	}
	for i, w := range want {
		if !reflect.DeepEqual(entries[i], w.Entry) {
			t.Errorf("got %v, want %v", entries[i], w.Entry)
		}
		tensor, err := f.Tensor(w.Name)
		if w.DType == "TQ2_0" {
			if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "type "+w.DType) {
				t.Errorf("%s: got %v", w.Name, err)
			}
			continue
		}
		got := must(valuesOf(must(tensor, err)))
		if !reflect.DeepEqual(got, w.Values) || !reflect.DeepEqual(tensor.Shape().Sizes(), w.Sizes) {
			t.Errorf("%s: got %v %v, want %v %v", w.Name, tensor.Shape(), got, w.Sizes, w.Values)
		}
	}
}

func valuesOf(t tenon.Tensor) ([]float64, error) { return tenon.Data[float64](t.Cast(tenon.F64)) }

func TestMetadata(t *testing.T) {
	f := must(Open("testdata/tensors.gguf"))
	f.Close()
	want := map[string]any{
		"general.architecture": "test", "general.alignment": uint32(64),
		"u8": uint8(math.MaxUint8), "u16": uint16(math.MaxUint16), "u32": uint32(math.MaxUint32), "u64": uint64(math.MaxUint64),
		"i8": int8(math.MinInt8), "i16": int16(math.MinInt16), "i32": int32(math.MinInt32), "i64": int64(math.MinInt64),
		"f32": float32(0.5), "f64": 0.1, "bool": true,
		"strings": []string{"", "é\n"}, "ints": []int32{1, -2}, "floats": []float32{1.5},
	}
	if got := f.Metadata(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTensorOutlivesClose(t *testing.T) {
	f := must(Open("testdata/tensors.gguf"))
	want := must(valuesOf(must(f.Tensor("float32"))))
	tensor := must(f.Tensor("float32"))
	if _, err := f.Tensor("absent"); err == nil {
		t.Error("an absent tensor loaded")
	}
	f.Close()
	f.Close()
	if got := must(valuesOf(tensor)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := f.Tensor("float32"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

// header writes ints as 64 bits, strings after their lengths, and other values as they are.
func header(tensors, keys int, fields ...any) []byte {
	file := []byte(magic)
	for _, field := range append([]any{uint32(3), tensors, keys}, fields...) {
		switch v := field.(type) {
		case int:
			file = binary.LittleEndian.AppendUint64(file, uint64(v))
		case string:
			file = append(binary.LittleEndian.AppendUint64(file, uint64(len(v))), v...)
		default:
			file = must(binary.Append(file, binary.LittleEndian, v))
		}
	}
	return file
}

func TestRefusedFiles(t *testing.T) {
	type u = uint32
	data := make([]byte, 256)
	for want, file := range map[string][]byte{
		"empty":                 nil,
		"Git LFS pointer":       []byte("version https://git-lfs.github.com/spec/v1\n"),
		`starts with "<html>"`:  []byte("<html>"),
		"version 1":             []byte("GGUF\x01\x00\x00\x00"),
		"big-endian":            []byte("GGUF\x00\x00\x00\x03"),
		"limits are 65536":      header(1<<20, 0),
		"cut off or damaged":    header(0, 1, -1),
		`key "a" is listed`:     header(0, 2, "a", u(7), true, "a", u(7), true),
		"type of value 13":      header(0, 1, "a", u(13)),
		"array of arrays":       header(0, 1, "a", u(9), u(9), 1),
		"limit of 16777216":     header(0, 1, "a", u(9), u(8), -1),
		`"a": cut off`:          header(0, 1, "a", u(9), u(12), 1<<24),
		"power of two":          header(0, 1, "general.alignment", u(4), u(0)),
		"5 axes":                header(1, 0, "w", u(5)),
		"too many values":       header(1, 0, "w", u(3), 0, 1<<30, -1),
		`tensor "x" needs`:      header(1, 0, "x", u(1), 1, u(99), 512, data),
		"not whole Q8_0 blocks": header(1, 0, "w", u(2), 16, 2, u(8), 0),
		"not a multiple of 32":  header(1, 0, "w", u(1), 1, u(0), 4, data),
		`cut off: tensor "w"`:   header(1, 0, "w", u(1), 16, u(0), -32, data),
		"overlaps":              header(2, 0, "v", u(1), 9, u(0), 0, "w", u(1), 1, u(0), 32, data),
		`tensor "w" is listed`:  header(2, 0, "w", u(1), 1, u(0), 0, "w", u(1), 1, u(0), 32, data),
	} {
		path := filepath.Join(t.TempDir(), "model.gguf")
		must(0, os.WriteFile(path, file, 0o600))
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnUnknownTypeIsListed(t *testing.T) {
	type u = uint32
	file := header(2, 0, "v", u(1), 7, u(99), 0, "w", u(1), 1, u(0), 64)
	file = append(file, make([]byte, -len(file)&(defaultAlignment-1)+64)...)
	path := filepath.Join(t.TempDir(), "model.gguf")
	must(0, os.WriteFile(path, must(binary.Append(file, binary.LittleEndian, float32(1.5))), 0o600))
	f := must(Open(path))
	defer f.Close()
	if got, want := f.Entries()[0], (Entry{"v", "TYPE_99", []int{7}, 64}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := f.Tensor("v"); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "TYPE_99") {
		t.Errorf("got %v", err)
	}
	if got := must(valuesOf(must(f.Tensor("w")))); got[0] != 1.5 {
		t.Errorf("the tensor after it is %v", got)
	}
}

func TestEveryCutIsReported(t *testing.T) {
	file := bytes.TrimRight(must(os.ReadFile("testdata/tensors.gguf")), "\x00")
	for n := len(magic); n < len(file); n++ {
		if _, err := parse(bytes.NewReader(file), int64(n)); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Fatalf("the first %d bytes: got %v", n, err)
		}
	}
}

// Whatever parses must have tensors that load, and a tokenizer that works or is refused.
func FuzzParse(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.gguf")) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		c, err := parse(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		for name, s := range c.tensors {
			if s.start+int64(s.Bytes) > int64(len(file)) {
				t.Fatalf("%q has %d bytes at %d, in a file of %d", name, s.Bytes, s.start, len(file))
			}
			if s.load != nil && s.Bytes > 0 {
				must(0, s.load(bytes.NewReader(file[s.start:][:s.Bytes]), s.Sizes, nil).Err())
			}
		}
		if tok, err := tokenizer.FromGGUF(c.metadata); err == nil {
			must(tok.Decode(must(tok.Encode("It's  12 é\n<s>中", tokenizer.EncodeOptions{})).IDs, tokenizer.DecodeOptions{}))
		}
	})
}
