package layer

import (
	"cmp"
	"reflect"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
)

// Find returns each T in the network that tree points to, by its name in a checkpoint. A name joins the fields' tags
// and the indices with dots. A field has the given tag, or else its safetensors tag, or else adds nothing to the name.
// Zero values, nil pointers and unexported fields are left out.
func Find[T any](tree any, tag string) map[string]*T {
	found := map[string]*T{}
	var walk func(v reflect.Value, name string)
	walk = func(v reflect.Value, name string) {
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			walk(v.Elem(), name)
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i), joined(name, strconv.Itoa(i)))
			}
		case reflect.Struct:
			if v.Type() == reflect.TypeFor[T]() {
				if !v.IsZero() {
					found[name] = v.Addr().Interface().(*T)
				}
				return
			}
			for field, value := range v.Fields() {
				part, _, _ := strings.Cut(cmp.Or(field.Tag.Get(tag), field.Tag.Get("safetensors")), ",")
				if part != "-" && (field.IsExported() || field.Anonymous) {
					walk(value, joined(name, part))
				}
			}
		}
	}
	walk(reflect.ValueOf(tree), "")
	return found
}

func joined(name, part string) string { return strings.Trim(name+"."+part, ".") }

// Clone returns a network with the same tensors, in which whatever [Find] finds can be changed apart.
func Clone[T any](network T) T {
	detach(reflect.ValueOf(&network).Elem())
	return network
}

// detach replaces all that v refers to by copies.
func detach(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[tenon.Tensor]():
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				detach(value)
			}
		}
	case !v.CanSet() || v.IsZero():
	case kind == reflect.Pointer || kind == reflect.Interface:
		own := reflect.New(v.Elem().Type())
		own.Elem().Set(v.Elem())
		detach(own.Elem())
		if kind == reflect.Interface {
			own = own.Elem()
		}
		v.Set(own)
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			detach(v.Index(i))
		}
	}
}
