package checkpoint

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

// decoder fills a tree from parsed JSON and a file's tensors.
type decoder struct{ file *safetensors.File }

func (d decoder) decoded(stored any, old reflect.Value, path string) (reflect.Value, error) {
	v := copyOf(old)
	return v, d.fill(stored, v, path)
}

// fill sets v, and writes to nothing that v refers to.
func (d decoder) fill(stored any, v reflect.Value, path string) error {
	switch t := v.Type(); {
	case stored == nil:
		return fillNothing(v, path)
	case isTensor(t):
		return d.fillTensor(stored, v, path)
	case t == shapeType || t == dimType || isText(t):
		return fillScalar(stored, v, path)
	}
	fields, isObject := stored.(map[string]any)
	list, isList := stored.([]any)
	switch kind := v.Kind(); {
	case isObject && kind == reflect.Struct:
		return d.fillFields(fields, v, path)
	case isList && (kind == reflect.Slice || kind == reflect.Array):
		return d.fillElements(list, v, path)
	case isList && kind == reflect.Map:
		return d.fillEntries(list, v, path)
	case len(list) == 1 && kind == reflect.Pointer:
		target, err := d.decoded(list[0], orZero(v.Elem(), v.Type().Elem()), path)
		v.Set(target.Addr().Convert(v.Type()))
		return err
	case len(list) == 2 && kind == reflect.Interface:
		return d.fillInterface(fmt.Sprint(list[0]), list[1], v, path)
	}
	return fillScalar(stored, v, path)
}

func orZero(v reflect.Value, t reflect.Type) reflect.Value {
	if v.IsValid() {
		return v
	}
	return reflect.Zero(t)
}

func holdsTensors(v reflect.Value) bool {
	leaves, _ := tenon.Leaves(v.Interface())
	return len(leaves) > 0
}

func mismatch(stored any, v reflect.Value, path string) error {
	text, _ := json.Marshal(stored) // it was parsed from JSON
	return treeError(path, "the tree has a %v, but the file has %.80s", v.Type(), text)
}

func fillNothing(v reflect.Value, path string) error {
	t := v.Type()
	nilable := []reflect.Kind{
		reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface,
		reflect.Func, reflect.Chan, reflect.UnsafePointer,
	}
	if !isTensor(t) && t != shapeType && t != dimType && !slices.Contains(nilable, t.Kind()) || holdsTensors(v) {
		return treeError(path, "the tree has a %v, but the file has none", t)
	}
	v.SetZero()
	return nil
}

func (d decoder) fillTensor(stored any, v reflect.Value, path string) error {
	shape, name, ok := parseShape(stored)
	if !ok || name == "" {
		return mismatch(stored, v, path)
	}
	if old := tensorIn(v); old.Err() == nil && old.Shape().Sharded() != shape {
		return treeError(path, "the tree has %v, but the file has %v", old.Shape(), shape)
	}
	inFile, err := d.file.Tensor(name)
	if err != nil {
		return err
	}
	defer tenon.Release(inFile)
	expected := tenon.NewShape(shape.DType(), shape.Sizes()...)
	if isStoredAsBytes(shape.DType()) {
		expected = tenon.NewShape(tenon.U8, shape.Bytes())
	}
	if inFile.Shape() != expected {
		return fmt.Errorf("tensor %.200q is %v, but the metadata says %v", name, inFile.Shape(), shape)
	}
	// A copy lets go of the file, so that nothing done to it later matters.
	data, err := tenon.Bytes(inFile)
	v.Set(reflect.ValueOf(tenon.FromBytes(data, shape, nil)).Convert(v.Type()))
	return err
}

func (d decoder) fillFields(fields map[string]any, v reflect.Value, path string) error {
	for field, value := range v.Fields() {
		if isLeftOut(field) || !isReachable(field) {
			continue
		}
		stored, ok := fields[field.Name]
		if !ok && (omitsZero(field) || gainsFields(v.Type())) && value.CanSet() && !holdsTensors(value) {
			value.SetZero()
			continue
		}
		if !ok {
			return treeError(child(path, field.Name), "the file has no such field")
		}
		if err := d.fill(stored, value, child(path, field.Name)); err != nil {
			return err
		}
		delete(fields, field.Name)
	}
	if len(fields) > 0 {
		extra := slices.Sorted(maps.Keys(fields))
		return treeError(path, "the file has the fields %.80q, which %v lacks", extra, v.Type())
	}
	return nil
}

func (d decoder) fillElements(list []any, v reflect.Value, path string) error {
	if v.Len() != len(list) && (v.Kind() == reflect.Array || holdsTensors(v)) {
		return treeError(path, "the tree has %d elements, but the file has %d", v.Len(), len(list))
	}
	if v.Kind() == reflect.Slice {
		elements := reflect.MakeSlice(v.Type(), len(list), len(list))
		reflect.Copy(elements, v)
		v.Set(elements)
	}
	for i, stored := range list {
		if err := d.fill(stored, v.Index(i), child(path, i)); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) fillEntries(list []any, v reflect.Value, path string) error {
	entries, fixed := reflect.MakeMap(v.Type()), holdsTensors(v)
	if fixed && v.Len() != len(list) {
		return treeError(path, "the tree has %d entries, but the file has %d", v.Len(), len(list))
	}
	for _, stored := range list {
		pair, _ := stored.([]any)
		if len(pair) != 2 {
			return mismatch(list, v, path)
		}
		key, err := d.decoded(pair[0], reflect.Zero(v.Type().Key()), path)
		if err != nil {
			return err
		}
		old := v.MapIndex(key)
		if fixed && !old.IsValid() {
			return treeError(child(path, key), "the tree has no such entry")
		}
		value, err := d.decoded(pair[1], orZero(old, v.Type().Elem()), child(path, key))
		if err != nil {
			return err
		}
		entries.SetMapIndex(key, value)
	}
	v.Set(entries)
	return nil
}

// knownByName are what an empty interface can be given.
var knownByName = []any{
	tenon.Tensor{}, false, "",
	0, int8(0), int16(0), int32(0), int64(0),
	uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
	float32(0), 0.0, complex64(0), 0i,
}

func (d decoder) fillInterface(typeName string, stored any, v reflect.Value, path string) error {
	old := v.Elem()
	for _, known := range knownByName {
		if t := reflect.TypeOf(known); v.IsNil() && t.String() == typeName && t.AssignableTo(v.Type()) {
			old = reflect.ValueOf(known)
		}
	}
	if !old.IsValid() || old.Type().String() != typeName {
		return treeError(path, "the file has a %.80s, so the interface must hold one already", typeName)
	}
	held, err := d.decoded(stored, old, path)
	v.Set(held)
	return err
}
