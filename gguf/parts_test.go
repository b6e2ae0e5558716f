package gguf

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func partPath(folder, number string) string {
	return filepath.Join(folder, "model-0000"+number+"-of-00003.gguf")
}

func TestAnyPartOpensTheModel(t *testing.T) { checkParts(t, "testdata/parts") }

// checkParts reads what tools/reference/gguf_cases.py wrote.
func checkParts(t *testing.T, folder string) {
	for _, number := range []string{"1", "2", "3"} {
		f := must(Open(partPath(folder, number)))
		if len(f.Entries()) != 5 || f.Metadata()["general.architecture"] != "test" {
			t.Fatalf("part %s: %v and %v", number, f.Entries(), f.Metadata())
		}
		for i, entry := range f.Entries() {
			got := must(valuesOf(must(f.Tensor(entry.Name))))
			if want := []float64{float64(i), 0.5}; !reflect.DeepEqual(got, want) {
				t.Errorf("part %s: %s is %v, want %v", number, entry.Name, got, want)
			}
		}
		f.Close()
	}
}

func TestFaultyParts(t *testing.T) {
	type u = uint32
	lastPart := func(tensors int, fields ...any) func(string) error {
		split := []any{"split.no", u(2), uint16(2), "split.count", u(2), uint16(3), "split.tensors.count", u(5), int32(5)}
		return func(folder string) error {
			return os.WriteFile(partPath(folder, "3"), header(tensors, 3, append(split, fields...)...), 0o600)
		}
	}
	for want, spoil := range map[string]func(folder string) error{
		"model-00002-of-00003.gguf":          func(folder string) error { return os.Remove(partPath(folder, "2")) },
		"model-00003-of-00003.gguf: cut off": func(folder string) error { return os.Truncate(partPath(folder, "3"), 30) },
		"is not part 2 of the same model": func(folder string) error {
			return os.Rename(partPath(folder, "3"), partPath(folder, "2"))
		},
		"must end in -00003-of-00003.gguf": func(folder string) error {
			return os.Rename(partPath(folder, "3"), partPath(folder, "1"))
		},
		"the parts have 4 tensors": lastPart(0),
		`"w0" is in`:               lastPart(1, "w0", u(1), 1, u(0), 0, make([]byte, 64)),
	} {
		folder := t.TempDir()
		must(0, os.CopyFS(folder, os.DirFS("testdata/parts")))
		must(0, spoil(folder))
		_, err := Open(partPath(folder, "1"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if missing := strings.HasSuffix(want, "2-of-00003.gguf"); errors.Is(err, fs.ErrNotExist) != missing {
			t.Errorf("%v matches fs.ErrNotExist: want %v", err, missing)
		}
	}
}
