package tenon_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"
)

// root is the folder of package tenon.
const root = ".."

// parseRoot parses either the root's test files or its other sources, and returns them by name.
func parseRoot(t *testing.T, tests bool) map[string]*ast.File {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(root, "*.go"))
	mustSucceed(t, err)
	files := map[string]*ast.File{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") != tests {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		mustSucceed(t, err)
		if strings.TrimSuffix(file.Name.Name, "_test") != "tenon" {
			t.Fatalf("%s is not of package tenon", path)
		}
		files[filepath.Base(path)] = file
	}
	if len(files) == 0 {
		t.Fatalf("found no Go files in %s", root)
	}
	return files
}

func rootSources(t *testing.T) map[string]*ast.File { return parseRoot(t, false) }

func rootTests(t *testing.T) map[string]*ast.File { return parseRoot(t, true) }

func TestTheRootHasNoTestsButExamples(t *testing.T) {
	for name, file := range rootTests(t) {
		if !strings.HasPrefix(name, "example_") {
			t.Errorf("move %s to tests/", name)
		}
		for _, declaration := range file.Decls {
			f, ok := declaration.(*ast.FuncDecl)
			if !ok {
				continue
			}
			for _, kind := range []string{"Test", "Benchmark", "Fuzz"} {
				if strings.HasPrefix(f.Name.Name, kind) {
					t.Errorf("move %s from %s to tests/", f.Name, name)
				}
			}
		}
	}
}
