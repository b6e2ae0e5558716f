package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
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

func TestABreakPassesOnceTheChangelogNamesIt(t *testing.T) {
	folder := t.TempDir()
	must(0, record(changed(t, "", ""), folder))
	for _, test := range []struct{ old, new, name string }{
		{"Sum(", "Total(", "Tensor.Sum"},
		{"Call(T)", "Call(*T)", "Func.Call"},
		{"x small.Tensor", "x *small.Tensor", "nn.Apply"},
		{"package nn", "package main", "example.org/small/nn"},
		{"--out FILE", "--out     ", "tenon --out`, `tenon embed --out"},
		{"  embed ", "  encode ", "tenon embed"},
	} {
		root := changed(t, test.old, test.new)
		writeFiles(root, map[string]string{changelogFile: "## Unreleased\n\n- `MaxRank` is 9.\n"})
		err := check(root, folder, io.Discard)
		if err == nil || !strings.HasSuffix(err.Error(), ": `"+test.name+"`") {
			t.Errorf("%s is not listed: got %v", test.name, err)
		}
		writeFiles(root, map[string]string{changelogFile: "## Unreleased\n\n- `" + test.name + "` is gone.\n"})
		if err := check(root, folder, io.Discard); err != nil {
			t.Errorf("%s is listed: got %v", test.name, err)
		}
	}
}

func TestWhatCountsAsListed(t *testing.T) {
	const sum, closing = "Tensor.Sum: removed", "./models/lm.(*Model).Close: removed"
	for _, test := range []struct {
		message, unreleased string
		listed              bool
	}{
		{sum, "### Tensors\n\n- `Tensor.Sum` is gone.", true},
		{sum, "- `small.Tensor.Sum(axes)` is gone.", true},
		{sum, "- `Tensor`, `Sum`, `Tensor.Summary` and `nn.Tensor.Sum` are gone.", false},
		{sum, "- Nothing yet.\n\n## v0.2.0\n\n- `Tensor.Sum` is gone.", false},
		{"Tensor: old is comparable, new is not", "- `Tensor.Sum` is gone.", false},
		{"(*Pair[A, B]).Swap: removed", "- `Pair.Swap` is gone.", true},
		{"Tensor.Sum, method set of *Wrapped: removed", "- `Tensor.Sum` is gone.", true},
		{closing, "- `lm.Model.Close` is gone.", true},
		{closing, "- `lm.(*Model).Close` is gone.", true},
		{closing, "- `Model.Close` and `bert.Model.Close` are gone.", false},
		{"package example.org/small/nn: removed", "- `nn` is faster.", false},
		{"tenon embed --out VALUE: removed", "- `tenon embed\r\n  --out FILE` is gone.", true},
		{"tenon embed --out VALUE: removed", "- `tenon embed` and `tenon embed --output` are new.", false},
	} {
		root := t.TempDir()
		writeFiles(root, map[string]string{changelogFile: "# Changelog\n\n## Unreleased\n\n" + test.unreleased})
		changes := []apidiff.Change{{Message: test.message}, {Message: "Other: added", Compatible: true}}
		unlisted := must(unlistedBreaks(root, "example.org/small", changes))
		if (len(unlisted) == 0) != test.listed {
			t.Errorf("%q with %q: unlisted are %q", test.message, test.unreleased, unlisted)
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
