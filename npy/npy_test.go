package npy_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/npy"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// checkCounting knows what tools/reference/npy_cases.py writes.
func checkCounting(t *testing.T, path string, count int) {
	arrays, shapes := must(npy.LoadArchive(path)), must(npy.LoadArchiveShapes(path))
	if len(arrays) != count {
		t.Errorf("%s has %d arrays, want %d", path, len(arrays), count)
	}
	for name, array := range arrays {
		dtype, variation, _ := strings.Cut(name, "-")
		sizes, odd := map[string][]int{"scalar": {}, "vector": {5}, "empty": {2, 0}}[variation]
		if !odd {
			sizes = []int{2, 3, 4}
		}
		if array.DType().String() != dtype || !slices.Equal(array.Shape().Sizes(), sizes) || shapes[name] != array.Shape() {
			t.Errorf("%s is %v, and is listed as %v", name, array.Shape(), shapes[name])
		}
		for i, got := range must(tenon.Data[complex128](array.Cast(tenon.C128))) {
			if dtype == "bool" {
				i = min(i, 1)
			}
			if got != complex(float64(i), 0) {
				t.Errorf("%s: got %v, want %d", name, got, i)
			}
		}
	}
}

func TestReadsWhatNumPyWrites(t *testing.T) {
	checkCounting(t, "testdata/plain.npz", 17)
	checkCounting(t, "testdata/varied.npz", 28)
}

func savedCopies(t *testing.T) (folder string) {
	folder, arrays := t.TempDir(), must(npy.LoadArchive("testdata/plain.npz"))
	if err := errors.Join(
		npy.Save(t.Context(), filepath.Join(folder, "f32.npy"), must(npy.LoadArchive("testdata/varied.npz"))["f32-fortran"]),
		npy.SaveArchive(t.Context(), filepath.Join(folder, "stored.npz"), arrays, npy.ArchiveOptions{}),
		npy.SaveArchive(t.Context(), filepath.Join(folder, "deflated.npz"), arrays, npy.ArchiveOptions{Compress: true}),
	); err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestWritesAsNumPyDoes(t *testing.T) {
	folder := savedCopies(t)
	read := func(file string) []byte { return must(os.ReadFile(filepath.Join(folder, file))) }
	if !bytes.Equal(read("f32.npy"), must(os.ReadFile("testdata/f32.npy"))) {
		t.Errorf("wrote %q", read("f32.npy"))
	}
	checkCounting(t, filepath.Join(folder, "stored.npz"), 17)
	checkCounting(t, filepath.Join(folder, "deflated.npz"), 17)
	if len(read("deflated.npz")) >= len(read("stored.npz")) {
		t.Error("Compress saved nothing")
	}
}

func framed(header, data string) string {
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + data
}

func array(descr, shape, data string) string {
	return framed("{'descr': '"+descr+"', 'fortran_order': False, 'shape': "+shape+"}", data)
}

func TestOtherWritersHeadersInOneStream(t *testing.T) {
	stream := strings.NewReader(array(">f4", "(2,)", "\x3f\x80\x00\x00\xc0\x00\x00\x00") +
		framed(`{"shape":(2L,3L),"fortran_order":True,"descr":"u1"}`, "\x01\x04\x02\x05\x03\x06"))
	for _, want := range [][]float32{{1, -2}, {1, 2, 3, 4, 5, 6}} {
		if got := must(tenon.Data[float32](must(npy.Read(stream)).Cast(tenon.F32))); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestUnsupportedArrays(t *testing.T) {
	for _, name := range []string{"objects", "strings", "dates", "records", "axes"} {
		if _, err := npy.Load("testdata/refused-" + name + ".npy"); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	folder := t.TempDir()
	err := npy.Save(t.Context(), filepath.Join(folder, "f.npy"), tenon.Zeros(tenon.BF16))
	if !errors.Is(err, errors.ErrUnsupported) || len(must(os.ReadDir(folder))) != 0 {
		t.Errorf("saving bf16 gave %v", err)
	}
}

func zipped(namesAndContents ...string) string {
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for member := range slices.Chunk(namesAndContents, 2) {
		must(io.WriteString(must(archive.CreateHeader(&zip.FileHeader{Name: member[0]})), member[1]))
	}
	must(0, archive.Close())
	return out.String()
}

func TestBadFiles(t *testing.T) {
	good, path := array("|u1", "(4,)", "good"), filepath.Join(t.TempDir(), "f")
	for _, test := range [][2]string{
		{"1,2,3\n", "not an npy file"},
		{"\x93NUMPY\x04\x00", "version 4.0"},
		{"\x93NUMPY\x02\x00\xff\xff\xff\xff", "the limit is 65536"},
		{array("<f4", "(-1,)", ""), "bad header"},
		{array("<f4", "(1,,)", "data"), "bad header"},
		{array("<f4", "(1,), 'shape': (1,)", "data"), "bad header"},
		{framed("{'descr': '<f4', 'descr': '<f4', 'shape': ()}", "data"), "bad header"},
		{array("<f4", "(1073741824, 1073741824, 16)", ""), "overflows"},
		{array("<f4", "(1000, 1000)", "data"), "takes 4000000 bytes, and only 4 are there"},
		{zipped("a.npy", good)[:60], "cut off, or not an npz file"},
		{zipped("a.npy", good, "a.npy", good), `"a" appears twice`},
		{zipped("a.npy", good[:len(good)-1]), `array "a": cut off`},
		{zipped("a.npy", good+"x"), "more bytes follow"},
		{zipped("data.pkl", "x"), "none of its members"},
		{strings.Replace(zipped("a.npy", good), "good", "evil", 1), "checksum"},
	} {
		must(0, os.WriteFile(path, []byte(test[0]), 0o666))
		_, err := npy.Load(path)
		if strings.HasPrefix(test[0], "PK") {
			_, err = npy.LoadArchive(path)
		}
		if err == nil || !strings.Contains(err.Error(), test[1]) {
			t.Errorf("got %v, want %s", err, test[1])
		}
	}
	for length := range len(good) {
		if _, err := npy.Read(strings.NewReader(good[:length])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes gave %v", length, err)
		}
	}
	if _, err := npy.Read(strings.NewReader(array("<f4", "(1048576, 1048576, 1024)", ""))); !errors.Is(err, tenon.ErrMemory) {
		t.Errorf("4 PiB gave %v", err)
	}
}
