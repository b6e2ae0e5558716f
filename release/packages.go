package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"
)

// loadModule returns the packages that another module can import from the one at root.
func loadModule(root string) (*apidiff.Module, error) {
	config := &packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedModule | packages.NeedFiles}
	listed, err := packages.Load(config, "./...")
	if err != nil {
		return nil, err
	}
	var public []string
	for _, p := range listed {
		onlyTests := len(p.GoFiles) == 0
		if !onlyTests && p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			public = append(public, p.PkgPath)
		}
	}
	if len(public) == 0 {
		return nil, fmt.Errorf("%s has no public packages", root)
	}
	loaded, err := loadTypes(root, public)
	return &apidiff.Module{Path: listed[0].Module.Path, Packages: loaded}, err
}

func loadTypes(root string, paths []string) ([]*types.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	var all []*types.Package
	for _, p := range loaded {
		all = append(all, p.Types)
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
	}
	slices.SortFunc(all, func(a, b *types.Package) int { return strings.Compare(a.Path(), b.Path()) })
	return all, err
}

// comparePackages says how a module differs from declarations that declare wrote.
func comparePackages(declarations []byte, module *apidiff.Module) (apidiff.Report, error) {
	released, err := readDeclarations(declarations, module.Path)
	if err != nil {
		return apidiff.Report{}, fmt.Errorf("%s: %w", packagesFile, err)
	}
	return apidiff.ModuleChanges(released, module), nil
}

// checkFaithful fails if declarations leave out anything that apidiff can tell.
func checkFaithful(declarations []byte, module *apidiff.Module) error {
	changes, err := comparePackages(declarations, module)
	if err != nil {
		return fmt.Errorf("the API may mention only exported types, of public or standard packages: %w", err)
	}
	if len(changes.Changes) > 0 {
		return fmt.Errorf("the record would differ from the API:\n%v", changes)
	}
	return nil
}

// recorded imports packages from their declarations, and the standard library as it is.
type recorded struct {
	positions *token.FileSet
	files     map[string]*ast.File
	checked   map[string]*types.Package
}

func readDeclarations(declarations []byte, modulePath string) (*apidiff.Module, error) {
	r := recorded{token.NewFileSet(), map[string]*ast.File{}, map[string]*types.Package{}}
	sections := txtar.Parse(declarations).Files
	if len(sections) == 0 {
		return nil, errors.New("it declares no package")
	}
	standard := []string{"errors"} // no paths at all would mean this package
	for _, section := range sections {
		file, err := parser.ParseFile(r.positions, section.Name, section.Data, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		r.files[section.Name] = file
		for _, spec := range file.Imports {
			path := strings.Trim(spec.Path.Value, `"`)
			if first, _, _ := strings.Cut(path, "/"); !strings.Contains(first, ".") {
				standard = append(standard, path)
			}
		}
	}
	loaded, err := loadTypes("", standard)
	if err != nil {
		return nil, err
	}
	for _, p := range loaded {
		r.checked[p.Path()] = p
	}
	module := &apidiff.Module{Path: modulePath}
	for _, section := range sections {
		p, err := r.Import(section.Name)
		if err != nil {
			return nil, err
		}
		module.Packages = append(module.Packages, p)
	}
	return module, nil
}

func (r recorded) Import(path string) (p *types.Package, err error) {
	if r.checked[path] != nil {
		return r.checked[path], nil
	}
	if r.files[path] == nil {
		return nil, errors.New("it is not a public package")
	}
	config := types.Config{Importer: r, IgnoreFuncBodies: true}
	r.checked[path], err = config.Check(path, r.positions, []*ast.File{r.files[path]}, nil)
	return r.checked[path], err
}
