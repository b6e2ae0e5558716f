package tenon_test

import (
	"go/ast"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

var codeSpan, capitalised = regexp.MustCompile("`[^`]+`"), regexp.MustCompile(`\b[A-Z]\w+`)

// namesOnPage returns the words in a page's code that look like exported names.
func namesOnPage(t *testing.T, page string) (names []string) {
	text, err := os.ReadFile(filepath.Join(root, "docs", page))
	mustSucceed(t, err)
	for _, span := range codeSpan.FindAllString(string(text), -1) {
		names = append(names, capitalised.FindAllString(span, -1)...)
	}
	if len(names) == 0 {
		t.Fatalf("docs/%s names nothing", page)
	}
	return names
}

// declaredNames returns the package's functions, methods, types, fields, constants and variables.
func declaredNames(t *testing.T) map[string]bool {
	declared := map[string]bool{}
	for _, file := range rootSources(t) {
		for node := range ast.Preorder(file) {
			var names []*ast.Ident
			switch node := node.(type) {
			case *ast.FuncDecl:
				names = append(names, node.Name)
			case *ast.TypeSpec:
				names = append(names, node.Name)
			case *ast.ValueSpec:
				names = node.Names
			case *ast.Field:
				names = node.Names
			}
			for _, name := range names {
				declared[name.Name] = true
			}
		}
	}
	return declared
}

func TestDocsNameOnlyWhatExists(t *testing.T) {
	declared := declaredNames(t)
	declared["Is"] = true // of package errors
	for _, page := range []string{"operations.md", "semantics.md"} {
		for _, name := range namesOnPage(t, page) {
			if !declared[name] {
				t.Errorf("docs/%s names %s, which does not exist", page, name)
			}
		}
	}
}

func TestDocsListEveryOperation(t *testing.T) {
	notOperations := []string{"StopGradient", "Device", "To", "Shard", "Sharded"} // these leave the values as they are
	listed := namesOnPage(t, "operations.md")
	for method := range reflect.TypeFor[tenon.Tensor]().Methods() {
		if !slices.Contains(listed, method.Name) && !slices.Contains(notOperations, method.Name) {
			t.Errorf("add Tensor.%s to docs/operations.md", method.Name)
		}
	}
}
