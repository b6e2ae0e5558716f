package main

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

// compilersName is what the compiler calls an unnamed result that is returned from a range over a function.
var compilersName = regexp.MustCompile(`#rv\d+ `)

// declare writes a module's exported names as Go with empty bodies, in a section for each package.
func declare(module *apidiff.Module) []byte {
	archive := &txtar.Archive{Comment: []byte("The released API. `go run -C release . -record` writes this file.\n")}
	for _, p := range module.Packages {
		d := declarer{own: p, imports: map[string]bool{}}
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				d.object(object)
			}
		}
		head := "package " + p.Name() + "\n"
		for _, path := range slices.Sorted(maps.Keys(d.imports)) {
			head += fmt.Sprintf("import %q\n", path)
		}
		body := compilersName.ReplaceAllString(d.text.String(), "")
		archive.Files = append(archive.Files, txtar.File{Name: p.Path(), Data: []byte(head + body + "\n")})
	}
	return txtar.Format(archive)
}

type declarer struct {
	own     *types.Package
	imports map[string]bool
	text    strings.Builder
}

func (d *declarer) line(format string, args ...any) { fmt.Fprintf(&d.text, format+"\n", args...) }

func (d *declarer) qualify(p *types.Package) string {
	if p == d.own {
		return ""
	}
	d.imports[p.Path()] = true
	return p.Name()
}

func (d *declarer) spell(t types.Type) string { return types.TypeString(t, d.qualify) }

func (d *declarer) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		kind := " " + d.spell(object.Type())
		if strings.HasPrefix(kind, " untyped ") {
			kind = ""
		}
		d.line("const %s%s = %s", object.Name(), kind, object.Val().ExactString())
	case *types.Func:
		d.line("%s {}", types.ObjectString(object, d.qualify)) // a generic one must have a body
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok {
			d.named(named)
			return
		}
		d.line("%s", types.ObjectString(object, d.qualify))
	default:
		d.line("%s", types.ObjectString(object, d.qualify))
	}
}

func (d *declarer) named(t *types.Named) {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		d.line("type %s struct {", d.spell(t))
		d.fields(fields)
		d.line("}")
	} else {
		d.line("type %s %s", d.spell(t), d.spell(t.Underlying()))
	}
	methods := slices.SortedFunc(t.Methods(), func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) })
	for _, method := range methods {
		if method.Exported() {
			signature := method.Signature()
			receiver := d.spell(signature.Recv().Type())
			d.line("func (%s) %s%s {}", receiver, method.Name(), strings.TrimPrefix(d.spell(signature), "func"))
		}
	}
}

// fields keeps of the unexported ones only what a user can tell: whether the struct can be compared.
func (d *declarer) fields(t *types.Struct) {
	hidden := false
	for field := range t.Fields() {
		switch {
		case !field.Exported():
			hidden = true
		case field.Embedded():
			d.line("\t%s", d.spell(field.Type()))
		default:
			d.line("\t%s %s", field.Name(), d.spell(field.Type()))
		}
	}
	if hidden && types.Comparable(t) {
		d.line("\t_ int")
	} else if hidden {
		d.line("\t_ func()")
	}
}
