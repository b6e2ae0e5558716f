// Package statedict gives the tensors of a tree their names in a file of weights, and loads a tree by those names.
package statedict

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
)

// File is a file of named tensors, in any format.
type File struct {
	Path  string
	Names []string // sorted

	// Shape's error is what is wrong with the tensor, and follows its name in a sentence.
	Shape func(name string) (tenon.Shape, error)
	// Read returns a tensor in a shape that has its type and its number of elements.
	Read func(name string, s tenon.Shape) (tenon.Tensor, error)
}

// Options are safetensors.LoadOptions.
type Options struct {
	Prefix string
	Sizes  map[tenon.Axis]int
	Rename func(name string) string
}

// Load fills the tree that into points to, as safetensors.File.Load describes.
func Load(into any, f File, opts Options) error {
	pointer := reflect.ValueOf(into)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() || !holdsTensors(pointer.Type(), nil) {
		return fmt.Errorf("Load needs a pointer to a tree of tensors, not %T: %w", into, tenon.ErrTree)
	}
	if _, err := tenon.Leaves(into); err != nil {
		return err
	}
	l := loader{file: f, sizes: opts.Sizes, tensors: map[string]string{}}
	for _, stored := range f.Names {
		name := stored
		if opts.Rename != nil {
			name = opts.Rename(name)
		}
		if other, taken := l.tensors[name]; taken {
			return fmt.Errorf("%s: tensors %q and %q both stand for %q", f.Path, other, stored, name)
		}
		l.tensors[name] = stored
	}
	l.names = slices.Sorted(maps.Keys(l.tensors))
	filled, err := l.filledCopy(pointer.Elem(), place{name: strings.TrimSuffix(opts.Prefix, ".")})
	if err != nil {
		return err
	}
	if len(l.missing) > 0 {
		l.faults = append(l.faults, "missing "+strings.Join(l.missing, ", "))
	}
	if len(l.faults) > 0 {
		return fmt.Errorf("%s: %s", f.Path, strings.Join(l.faults, "; "))
	}
	pointer.Elem().Set(filled)
	return nil
}

// loader walks a tree. Its methods' errors stop the walk; what is wrong with the file is collected.
type loader struct {
	file    File
	sizes   map[tenon.Axis]int
	tensors map[string]string // the file's name for each that the tree knows
	names   []string          // sorted

	missing, faults []string
}

// under returns the names inside a place, without its prefix.
func (l *loader) under(p place) []string {
	prefix := p.prefix()
	start, _ := slices.BinarySearch(l.names, prefix)
	var inside []string
	for _, name := range l.names[start:] {
		rest, ok := strings.CutPrefix(name, prefix)
		if !ok {
			break
		}
		inside = append(inside, rest)
	}
	return inside
}

func (l *loader) has(p place) bool {
	_, ok := l.tensors[p.name]
	return ok || len(l.under(p)) > 0
}

func (l *loader) filledCopy(v reflect.Value, p place) (reflect.Value, error) {
	filled := reflect.New(v.Type()).Elem()
	filled.Set(v)
	return filled, l.fill(filled, p)
}

// fill sets v, and writes to nothing that v refers to.
func (l *loader) fill(v reflect.Value, p place) error {
	if !holdsTensors(v.Type(), nil) || p.optional && !l.has(p) {
		return nil
	}
	switch v.Kind() {
	case reflect.Struct:
		if t, ok := v.Addr().Interface().(*tenon.Tensor); ok {
			return l.fillTensor(t, p)
		}
		if handled, err := l.fillLayer(v.Addr().Interface(), p); handled {
			return err
		}
		return p.eachField(v, l.fill)
	case reflect.Pointer, reflect.Interface:
		return l.fillReference(v, p)
	case reflect.Map:
		return l.fillMap(v, p)
	default:
		return l.fillElements(v, p)
	}
}

func (l *loader) fillReference(v reflect.Value, p place) error {
	target := v.Elem()
	switch {
	case !v.IsNil():
	case v.Kind() == reflect.Interface:
		return nil
	case !l.has(p):
		l.missing = append(l.missing, strconv.Quote(p.name))
		return nil
	default:
		target = reflect.Zero(v.Type().Elem())
	}
	filled, err := l.filledCopy(target, p)
	if v.Kind() == reflect.Pointer {
		filled = filled.Addr()
	}
	v.Set(filled)
	return err
}

func (l *loader) fillElements(v reflect.Value, p place) error {
	if v.Kind() == reflect.Slice {
		length := v.Len()
		if length == 0 {
			length = l.storedLength(p)
		}
		elements := reflect.MakeSlice(v.Type(), length, length)
		reflect.Copy(elements, v)
		v.Set(elements)
	}
	for i := range v.Len() {
		if err := l.fill(v.Index(i), p.child(strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}

// storedLength counts the indices under p. After a gap, one of those counted is then missing.
func (l *loader) storedLength(p place) int {
	indices := map[uint64]bool{}
	for _, name := range l.under(p) {
		first, _, _ := strings.Cut(name, ".")
		if index, err := strconv.ParseUint(first, 10, 64); err == nil {
			indices[index] = true
		}
	}
	if len(indices) == 0 && !p.optional {
		l.missing = append(l.missing, strconv.Quote(p.child("0").name))
	}
	return len(indices)
}

func (l *loader) fillMap(v reflect.Value, p place) error {
	entries, element := reflect.MakeMap(v.Type()), v.Type().Elem()
	keys := v.MapKeys()
	if len(keys) == 0 {
		if v.Type().Key().Kind() != reflect.String {
			return fmt.Errorf("an empty map needs string keys, unlike %v: %w", v.Type(), tenon.ErrTree)
		}
		for _, name := range l.under(p) {
			if element != tensorType {
				name, _, _ = strings.Cut(name, ".")
			}
			keys = append(keys, reflect.ValueOf(name).Convert(v.Type().Key()))
		}
	}
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for _, key := range slices.CompactFunc(keys, reflect.Value.Equal) {
		old := v.MapIndex(key)
		if !old.IsValid() {
			old = reflect.Zero(element)
		}
		filled, err := l.filledCopy(old, p.child(fmt.Sprint(key)))
		if err != nil {
			return err
		}
		entries.SetMapIndex(key, filled)
	}
	v.Set(entries)
	return nil
}

func (l *loader) fillTensor(t *tenon.Tensor, p place) error {
	stored, ok := l.tensors[p.name]
	if !ok {
		l.missing = append(l.missing, strconv.Quote(p.name))
		return nil
	}
	shape, err := l.shapeFor(stored, *t, p)
	if err != nil {
		l.faults = append(l.faults, fmt.Sprintf("%q %v", stored, err))
		return nil
	}
	*t, err = l.file.Read(stored, shape)
	return err
}

func (l *loader) shapeFor(stored string, old tenon.Tensor, p place) (tenon.Shape, error) {
	shape, err := l.file.Shape(stored)
	sizes := shape.Sizes()
	switch {
	case err != nil:
	case p.axes != nil:
		var fits bool
		shape, fits = p.loadedShape(shape, l.sizes)
		if !fits {
			err = fmt.Errorf("has sizes %v, not %s", sizes, p.describeAxes(l.sizes))
		}
	case old.Err() == nil:
		if !shape.SameSizes(old.Shape()) {
			err = fmt.Errorf("has sizes %v, not %v", sizes, old.Shape().Sizes())
		}
		shape = old.Shape().WithDType(shape.DType())
	}
	return shape, err
}
