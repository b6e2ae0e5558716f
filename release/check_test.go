package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func writeFiles(root string, files map[string]string) {
	for name, contents := range files {
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
		must(0, os.WriteFile(filepath.Join(root, name), []byte(contents), 0o666))
	}
}

var smallModule = map[string]string{
	"go.mod": "module example.org/small\ngo 1.26\n",
	"small.go": `package small
		type Tensor struct{ Rank int; hidden *int }
		func (Tensor) Sum(axes ...int) Tensor { return Tensor{} }
		type Func[T any] struct{}
		func (*Func[T]) Call(T) {}
		const MaxRank = 8
		func helper() {}`,
	"nn/nn.go": `package nn
		import "example.org/small"
		func Apply(x small.Tensor) {}`,
	"internal/ir/ir.go": "package ir\nfunc Lower() {}",
	"cmd/tenon/main.go": `package main
		import "os"
		func main() {
			if os.Args[1] == "--help" {
				os.Stdout.WriteString("Available Commands:\n  embed  Embed\n\n")
			}
			os.Stdout.WriteString("Flags:\n  -h, --help       help\n      --out FILE   write to FILE\n")
		}`,
}

// changed writes the small module with new in place of old.
func changed(t *testing.T, old, new string) string {
	root := t.TempDir()
	for name, contents := range smallModule {
		writeFiles(root, map[string]string{name: strings.ReplaceAll(contents, old, new)})
	}
	return root
}

func TestOnlyIncompatibleChangesFail(t *testing.T) {
	folder := t.TempDir()
	must(0, record(changed(t, "", ""), folder))
	for _, test := range []struct {
		old, new, want string
		breaks         bool
	}{
		{"Lower", "Raise", "", false},
		{"hidden *int", "other string", "", false},
		{"helper", "Helper", "Helper: added", false},
		{"Sum(", "Total(", "Tensor.Sum: removed", true},
		{"Rank int", "Rank int64", "Tensor.Rank: changed from int to int64", true},
		{"hidden *int", "hidden []int", "old is comparable, new is not", true},
		{"Call(T)", "Call(*T)", "Call: changed", true},
		{"= 8", "= 9", "MaxRank: value changed", true},
		{"x small.Tensor", "x *small.Tensor", "Apply: changed", true},
		{"package nn", "package main", "small/nn: removed", true},
		{"--out FILE", "--out     ", "tenon embed --out VALUE: removed", true},
		{"-h, ", "    ", "tenon -h: removed", true},
		{"  embed ", "  encode ", "tenon embed: removed", true},
	} {
		var report strings.Builder
		err := check(changed(t, test.old, test.new), folder, &report)
		if (err != nil) != test.breaks || !strings.Contains(report.String(), test.want) || test.want == "" && report.Len() > 0 {
			t.Errorf("%q to %q: %v, after\n%s", test.old, test.new, err, &report)
		}
	}
}

func TestAnAPIThatMentionsAnInternalTypeIsNotRecorded(t *testing.T) {
	root := changed(t, "func Lower() {}", "type Node struct{}")
	writeFiles(root, map[string]string{"leak.go": "package small\nimport \"example.org/small/internal/ir\"\nvar Root ir.Node"})
	if err := record(root, t.TempDir()); err == nil || !strings.Contains(err.Error(), "internal/ir") {
		t.Errorf("got %v", err)
	}
}
