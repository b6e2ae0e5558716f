package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// testCase is one call and what it must give, as suite/cases.py writes it.
type testCase struct {
	Op     string
	Args   []json.RawMessage
	Inputs []storedTensor
	Want   []storedTensor
	Close  *closeness // nil means exact
	Error  string
}

func (c *testCase) String() string {
	args := make([]string, len(c.Args))
	for i, arg := range c.Args {
		args[i] = string(arg)
	}
	text := strings.Join(args, ", ")
	for i, input := range c.Inputs {
		text = strings.ReplaceAll(text, fmt.Sprintf(`"$%d"`, i), input.shape().String())
	}
	return c.Op + "(" + text + ")"
}

type storedShape struct {
	DType storedDType
	Sizes []int
	Names []string
}

func (s storedShape) shape() tenon.Shape {
	shape := tenon.NewShape(tenon.DType(s.DType.DType), s.Sizes...)
	if len(s.Names) == 0 {
		return shape
	}
	names := make([]tenon.Axis, len(s.Names))
	for i, name := range s.Names {
		names[i] = axisNamed(name)
	}
	return shape.Named(names...)
}

func axisNamed(name string) tenon.Axis {
	switch name {
	case "_":
		return tenon.Unnamed
	case "Keep":
		return tenon.Keep
	}
	return tenon.Name(name)
}

type storedDType struct{ dtype.DType }

func (d *storedDType) UnmarshalText(name []byte) error {
	for d.DType = dtype.Bool; d.Valid(); d.DType++ {
		if d.String() == string(name) {
			return nil
		}
	}
	return fmt.Errorf("no element type is named %q", name)
}

// storedTensor has a recipe, a digest, or else values that start at At in the file's bytes.
type storedTensor struct {
	storedShape
	recipe
	Digest *uint32
	At     int
	data   []byte
}

// readFamily returns the cases in folder/family.gz.
func readFamily(t *testing.T, folder, family string) []testCase {
	t.Helper()
	cases, err := readCases(filepath.Join(folder, family+".gz"))
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases for %s (%v); run tools/reference/generate.py", family, err)
	}
	return cases
}

func readCases(path string) (cases []testCase, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if content, err = io.ReadAll(reader); err != nil {
		return nil, err
	}
	text, blob, _ := bytes.Cut(content, []byte("\n"))
	if err := decodeStrictly(text, &cases); err != nil {
		return nil, err
	}
	for _, c := range cases {
		for _, tensors := range [][]storedTensor{c.Inputs, c.Want} {
			for i := range tensors {
				if s := &tensors[i]; s.Seed == 0 && s.Digest == nil {
					s.data = blob[s.At:][:count(s.Sizes)*s.DType.Size()]
				}
			}
		}
	}
	return cases, nil
}

func decodeStrictly(text []byte, into any) error {
	if !bytes.ContainsRune(text, '{') {
		return json.Unmarshal(text, into) // most arguments are a number, and need no Decoder's buffer
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// families lists the Python files in tools/reference/families.
func families(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("../tools/reference/families/[a-z]*.py")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no families (%v)", err)
	}
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(filepath.Base(path), ".py")
	}
	return paths
}

func TestEveryFamilyIsStoredAndReplayed(t *testing.T) {
	const limit = 5_000_000
	var total int64
	for _, family := range families(t) {
		stored, err := os.Stat(filepath.Join("testdata", family+".gz"))
		if err != nil {
			t.Fatal(err)
		}
		total += stored.Size()
		source, err := os.ReadFile(family + "_test.go")
		if err != nil || !bytes.Contains(source, fmt.Appendf(nil, "(t, %q", family)) {
			t.Errorf("%s_test.go does not replay the family %s", family, family)
		}
	}
	if total > limit {
		t.Errorf("the stored values take %d bytes, and the limit is %d", total, limit)
	}
}
