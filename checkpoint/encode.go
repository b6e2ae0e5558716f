package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
)

// maxDepth stops a walk round a cycle.
const maxDepth = 2000

// encoder turns a tree into values for package json, and collects its tensors.
type encoder struct {
	tensors map[string]tenon.Tensor
	depth   int
}

func (e *encoder) describe(ctx context.Context, tree any) (string, error) {
	root := reflect.ValueOf(tree)
	for depth := 0; root.Kind() == reflect.Pointer && depth < maxDepth; depth++ {
		root = root.Elem()
	}
	if !root.IsValid() {
		return "", treeError("", "it is nil")
	}
	encoded, err := e.encode(root, "")
	if err != nil {
		return "", err
	}
	if err := tenon.Eval(ctx, e.tensors); err != nil { // together, so that they share work
		return "", err
	}
	for name, t := range e.tensors {
		if isStoredAsBytes(t.DType()) {
			data, err := tenon.Bytes(t)
			if err != nil {
				return "", err
			}
			e.tensors[name] = tenon.Wrap(data)
		}
	}
	text, err := json.Marshal(encoded)
	return string(text), err
}

func (e *encoder) encode(v reflect.Value, path string) (any, error) {
	e.depth++
	if e.depth > maxDepth {
		return nil, treeError(path, "a %v contains itself, or is nested more than %d deep", v.Type(), maxDepth)
	}
	defer func() { e.depth-- }()
	switch t := v.Type(); {
	case isTensor(t):
		return e.tensor(tensorIn(v), path)
	case t == shapeType || t == dimType:
		return encodeShape(v)
	case t == axisType && tenon.Axis(v.Int()) > tenon.Keep:
		return escaped(tenon.Axis(v.Int()).String()), nil
	case isText(t) && v.CanInterface():
		text, err := copyOf(v).Addr().Interface().(textual).MarshalText()
		return escaped(string(text)), err
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		return e.fields(v, path)
	case kind == reflect.Array || kind == reflect.Slice && !v.IsNil():
		return e.elements(v, path)
	case kind == reflect.Map && !v.IsNil():
		return e.entries(v, path)
	case kind == reflect.Pointer && !v.IsNil():
		target, err := e.encode(v.Elem(), path)
		return []any{target}, err
	case kind == reflect.Interface && !v.IsNil():
		held, err := e.encode(v.Elem(), path)
		return []any{v.Elem().Type().String(), held}, err
	}
	return encodeScalar(v, path)
}

func (e *encoder) tensor(t tenon.Tensor, path string) (any, error) {
	if t == (tenon.Tensor{}) {
		return nil, nil
	}
	stored := describeShape(t.Shape())
	usual := strings.ToValidUTF8(cmp.Or(path, "tensor"), "?")
	stored.Tensor = usual
	// Keys with dots in them can give two tensors one path.
	for n := 2; e.tensors[stored.Tensor] != (tenon.Tensor{}) || stored.Tensor == "__metadata__"; n++ {
		stored.Tensor = fmt.Sprint(usual, "#", n)
	}
	e.tensors[stored.Tensor] = t
	return stored, t.Err()
}

func encodeShape(v reflect.Value) (any, error) {
	if v.IsZero() {
		return nil, nil
	}
	s, ok := v.Interface().(tenon.Shape)
	if !ok {
		s = tenon.NewShape(tenon.Bool).Insert(0, v.Interface().(tenon.Dim))
	}
	return describeShape(s), s.Err()
}

func (e *encoder) fields(v reflect.Value, path string) (_ any, err error) {
	fields := map[string]any{}
	for field, value := range v.Fields() {
		switch {
		case isLeftOut(field) || omitsZero(field) && value.IsZero():
		case isReachable(field):
			fields[field.Name], err = e.encode(value, child(path, field.Name))
			if err != nil {
				return nil, err
			}
		case !value.IsZero():
			const problem = `the field is unexported; export it or tag it checkpoint:"-"`
			return nil, treeError(child(path, field.Name), problem)
		}
	}
	return fields, nil
}

func (e *encoder) elements(v reflect.Value, path string) (_ any, err error) {
	elements := make([]any, v.Len())
	for i := range elements {
		elements[i], err = e.encode(v.Index(i), child(path, i))
		if err != nil {
			return nil, err
		}
	}
	return elements, nil
}

// entries are sorted, so that equal trees give equal files.
func (e *encoder) entries(v reflect.Value, path string) (any, error) {
	type entry struct {
		key   reflect.Value
		value reflect.Value
		text  json.RawMessage
	}
	var entries []entry
	for key, value := range v.Seq2() {
		encoded, err := e.encode(key, path)
		if err != nil {
			return nil, err
		}
		text, err := json.Marshal(encoded)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{key, value, text})
	}
	slices.SortFunc(entries, func(a, b entry) int { return slices.Compare(a.text, b.text) })
	pairs := make([]any, len(entries))
	for i, entry := range entries {
		value, err := e.encode(entry.value, child(path, entry.key))
		if err != nil {
			return nil, err
		}
		pairs[i] = []any{entry.text, value}
	}
	return pairs, nil
}

func encodeScalar(v reflect.Value, path string) (any, error) {
	switch {
	case v.Kind() == reflect.Bool:
		return v.Bool(), nil
	case v.Kind() == reflect.String:
		return escaped(v.String()), nil
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint():
		return v.Uint(), nil
	case v.CanFloat():
		text := strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return text, nil
		}
		return json.Number(text), nil
	case v.CanComplex():
		return strconv.FormatComplex(v.Complex(), 'g', -1, v.Type().Bits()), nil
	case v.IsZero():
		return nil, nil
	}
	return nil, treeError(path, `a %v cannot be saved; tag its field checkpoint:"-"`, v.Type())
}

// copyOf returns a shallow copy that can be set.
func copyOf(v reflect.Value) reflect.Value {
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	return clone
}
