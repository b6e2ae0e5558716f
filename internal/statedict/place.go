package statedict

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
)

var tensorType = reflect.TypeFor[tenon.Tensor]()

// place is where a value stands in a tree, with what the tags on the way there say.
type place struct {
	name     string
	optional bool
	axes     [][]string          // for each axis in the file, its factors; nil without a tag
	aliases  map[string][]string // the factors that a name in a tag stands for
}

// child returns the place of an element or a map's entry.
func (p place) child(key string) place {
	p.name = p.prefix() + key
	return p
}

// prefix is how the names of the tensors inside p start.
func (p place) prefix() string {
	if p.name == "" {
		return ""
	}
	return p.name + "."
}

// eachField visits the fields of a struct that may hold tensors.
func (p place) eachField(v reflect.Value, visit func(reflect.Value, place) error) error {
	for field, value := range v.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("safetensors"), ",")
		switch {
		case name == "-" || !holdsTensors(field.Type, nil):
			continue
		case !field.IsExported() && field.Type.Kind() == reflect.Interface:
			continue
		case !field.IsExported():
			return fmt.Errorf("field %s of %v holds tensors but is unexported: %w", field.Name, v.Type(), tenon.ErrTree)
		case option != "" && option != "optional":
			return fmt.Errorf("field %s of %v has the unknown option %q: %w",
				field.Name, v.Type(), option, tenon.ErrTree)
		case name == "":
			name = field.Name
		}
		inner := p.child(name).withAxes(field.Tag.Get("axes"))
		inner.optional = option != ""
		if err := visit(value, inner); err != nil {
			return err
		}
	}
	return nil
}

func (p place) withAxes(tag string) place {
	outer := p.aliases
	p.axes, p.aliases = nil, map[string][]string{}
	maps.Copy(p.aliases, outer)
	for _, item := range strings.FieldsFunc(strings.ReplaceAll(tag, " ", ""), func(r rune) bool { return r == ',' }) {
		alias, product, isAlias := strings.Cut(item, "=")
		if !isAlias {
			product = item
		}
		var factors []string
		for name := range strings.SplitSeq(product, "*") {
			if meaning, ok := outer[name]; ok {
				factors = append(factors, meaning...)
			} else {
				factors = append(factors, name)
			}
		}
		if isAlias {
			p.aliases[alias] = factors
		} else {
			p.axes = append(p.axes, factors)
		}
	}
	return p
}

func holdsTensors(t reflect.Type, within []reflect.Type) bool {
	if slices.Contains(within, t) {
		return false
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsTensors(t.Elem(), within)
	case reflect.Struct:
		for field := range t.Fields() {
			opaque := !field.IsExported() && field.Type.Kind() == reflect.Interface
			if t == tensorType || !opaque && holdsTensors(field.Type, within) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}

// loadedShape gives a stored shape the tag's axes, and reports whether it has the given sizes.
func (p place) loadedShape(s tenon.Shape, sizes map[tenon.Axis]int) (tenon.Shape, bool) {
	if s.Rank() != len(p.axes) {
		return s, false
	}
	for i, factors := range slices.Backward(p.axes) {
		dims := make([]tenon.Dim, len(factors))
		for j, name := range factors {
			size, known := sizes[tenon.Name(name)]
			if !known {
				size = tenon.Auto
			}
			dims[j] = tenon.Name(name).Of(size)
		}
		s = s.SplitAxis(tenon.Axis(i), dims...)
	}
	return s, s.Err() == nil
}

// describeAxes gives "[head=12*chan=32 d=384]".
func (p place) describeAxes(sizes map[tenon.Axis]int) string {
	axes := make([]string, len(p.axes))
	for i, factors := range p.axes {
		factors = slices.Clone(factors)
		for j, name := range factors {
			if size, known := sizes[tenon.Name(name)]; known {
				factors[j] = fmt.Sprintf("%s=%d", name, size)
			}
		}
		axes[i] = strings.Join(factors, "*")
	}
	return fmt.Sprint(axes)
}

// storedForm undoes loadedShape: it puts t's axes in the tag's order and merges the products.
func (p place) storedForm(t tenon.Tensor) tenon.Tensor {
	if p.axes == nil || t.Err() != nil {
		return t
	}
	var order []tenon.Axis
	for _, name := range slices.Concat(p.axes...) {
		order = append(order, tenon.Name(name))
	}
	if !t.Shape().FullyNamed() {
		t = t.Named(order...)
	}
	t = t.Permute(order...)
	for _, factors := range p.axes {
		t, order = t.Merge(tenon.Unnamed, order[:len(factors)]...), order[len(factors):]
	}
	return t
}
