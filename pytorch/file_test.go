package pytorch

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The files in testdata are from tools/reference/pytorch_cases.py.
func TestTensorsAreThoseThatWereSaved(t *testing.T) {
	expected := must(safetensors.Open("testdata/expected.safetensors"))
	defer expected.Close()
	all := len(expected.Entries())
	counts := map[string]int{
		"zip.bin": all - 2, "legacy.bin": all - 2, "nested.bin": all - 2, "pytorch_model.bin.index.json": all,
	}
	for name, count := range counts {
		file := must(OpenModel(t.Context(), func(_ context.Context, wanted string) (string, error) {
			if wanted != "pytorch_model.bin" {
				return filepath.Join("testdata", wanted), nil
			}
			if filepath.Ext(name) == ".json" {
				return "", fs.ErrNotExist
			}
			return filepath.Join("testdata", name), nil
		}))
		if len(file.Entries()) != count {
			t.Errorf("%s has %d tensors, want %d", name, len(file.Entries()), count)
		}
		for _, entry := range file.Entries() {
			got, want := must(file.Tensor(entry.Name)), must(expected.Tensor(entry.Name))
			if got.Shape().String() != want.Shape().String() || entry.Bytes != want.Shape().Bytes() ||
				!bytes.Equal(must(tenon.Bytes(got)), must(tenon.Bytes(want))) {
				t.Errorf("%s: %s is %v, want %v", name, entry.Name, got, want)
			}
		}
		file.Close()
		if _, err := file.Tensor("base"); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestOpenNamesAllOfACheckpoint(t *testing.T) {
	file := must(Open("testdata/nested.bin"))
	defer file.Close()
	for _, name := range []string{"state_dict.0.weight", "optimizer.0.0"} {
		if _, err := file.Tensor(name); err != nil {
			t.Error(err)
		}
	}
}

func TestAModuleIsRefusedByName(t *testing.T) {
	_, err := Open("testdata/module.bin")
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "torch.nn.modules.linear.Linear") {
		t.Error(err)
	}
}

func viewsOf(file []byte) (map[string]*view, error) {
	root, err := parse(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	return nameTensors(root)
}

func TestCutOffFiles(t *testing.T) {
	for _, name := range []string{"zip.bin", "legacy.bin"} {
		file := must(os.ReadFile("testdata/" + name))
		for size := len(file) - 1; size > 20; size -= 37 {
			if _, err := viewsOf(file[:size]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%d bytes of %s: %v", size, name, err)
			}
		}
	}
}

func TestBadPicklesAreRefused(t *testing.T) {
	tensor := func(sizes, strides string) string {
		return "ctorch._utils\n_rebuild_tensor\n((U\x07storagectorch\nByteStorage\nU\x01kNK\x04tQK\x00(" +
			sizes + "t(" + strides + "ttR"
	}
	for cause, pickle := range map[string]string{
		`"os.getcwd"`:          "cos\ngetcwd\n)R",
		`"builtins.print"`:     "\x8c\x08builtins\x8c\x05print\x93",
		"makes no tensor":      "ctorch\nFloatStorage\n)R",
		"opcode 0x82":          "\x82\x01",
		"has not stored":       "h\x01",
		"stack is empty":       "R",
		"100 MiB":              "X\xff\xff\xff\xff",
		"100 levels":           "]q\x00h\x00a",
		"8388608 values":       "Nq\x00" + strings.Repeat("h\x00\x86q\x00", 60),
		"8388608 operations":   "N" + strings.Repeat("q\x00", mostOperations),
		"outside its storage":  tensor("K\x03", "K\x02"),
		"repeats its storage":  tensor("J\x00\x00\x00\x40", "K\x00"),
		"invalid sizes":        tensor("J\xff\xff\xff\xff", "K\x01"),
		`have the name "a"`:    "}(U\x01a" + tensor("", "") + "U\x01a" + tensor("", "") + "u",
		"no string or integer": "})" + tensor("", "") + "s",
	} {
		root, err := newUnpickler(strings.NewReader(pickle + ".")).load()
		if err == nil {
			_, err = nameTensors(root)
		}
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

// FuzzParse requires that the tensors of whatever parses can be read.
func FuzzParse(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.bin")) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		views, _ := viewsOf(file)
		for name, v := range views {
			if len(v.sizes) > tenon.MaxRank || slices.Contains(v.sizes, 0) {
				continue
			}
			if _, err := v.tensor(bytes.NewReader(file), func() {}); err != nil {
				t.Errorf("%q of sizes %v: %v", name, v.sizes, err)
			}
		}
	})
}
