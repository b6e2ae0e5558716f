package pretrained

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
)

// Slots finds the weights of the network that tree points to, under their names in transformers.
// A name joins the fields' safetensors tags and the indices with dots. A field without a tag adds nothing to it.
// Absent tensors, nil pointers and unexported fields are left out.
func Slots(tree any) map[string]*tenon.Tensor { return slotsBy(tree, "safetensors") }

// slotsBy prefers another tag, where a field has it.
func slotsBy(tree any, tag string) map[string]*tenon.Tensor {
	slots := map[string]*tenon.Tensor{}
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
			if v.Type() == reflect.TypeFor[tenon.Tensor]() {
				if !v.IsZero() {
					slots[name] = v.Addr().Interface().(*tenon.Tensor)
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
	return slots
}

func joined(name, part string) string { return strings.Trim(name+"."+part, ".") }

// Quantize rounds the matrices of a network along their last axes, but for those that are named. A format
// of 0 leaves them as they are.
func Quantize(ctx context.Context, tree any, format tenon.BlockFormat, except ...string) error {
	slots := Slots(tree)
	for _, name := range slices.Sorted(maps.Keys(slots)) {
		if t := slots[name]; format != 0 && t.Rank() == 2 && !slices.Contains(except, name) {
			rounded, err := tenon.QuantizeWeight(ctx, *t, format)
			if err != nil {
				return err
			}
			*t = rounded
		}
	}
	return nil
}
