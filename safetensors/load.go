package safetensors

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
)

// LoadOptions adjust [File.Load]. The zero value is ready to use.
type LoadOptions struct {
	// Prefix is the name of the tree in the file, such as "model.encoder".
	Prefix string

	// Sizes gives the size that each axis named in a tag must have. Other axes may have
	// any size; of the factors of a product, at most one may be left out.
	Sizes map[tenon.Axis]int

	// Rename, if not nil, turns a name in the file into the name that the tree knows.
	Rename func(name string) string
}

// Load replaces the tree that into points to by a copy filled with the file's tensors, which
// keep their element types. Tensors that the tree has no place for are ignored.
//
// An empty slice grows to as many elements as the file has, and an empty map of tensors gets
// all those under its name. A tensor that is there already, and has no axes tag, gives the
// sizes to expect and the names of the axes.
//
// The error lists every tensor that is missing or misshapen. The tree is then unchanged.
func (f *File) Load(into any, opts LoadOptions) error {
	pointer := reflect.ValueOf(into)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() || !holdsTensors(pointer.Type(), nil) {
		return fmt.Errorf("safetensors: Load needs a pointer to a tree of tensors, not %T: %w", into, tenon.ErrTree)
	}
	if _, err := tenon.Leaves(into); err != nil {
		return err
	}
	l := loader{file: f, sizes: opts.Sizes, tensors: map[string]stored{}}
	for _, name := range slices.Sorted(maps.Keys(f.tensors)) {
		s := f.tensors[name]
		if opts.Rename != nil {
			name = opts.Rename(name)
		}
		if other, taken := l.tensors[name]; taken {
			return fmt.Errorf("%s: tensors %q and %q both stand for %q", f.path, other.Name, s.Name, name)
		}
		l.tensors[name] = s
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
		return fmt.Errorf("%s: %s", f.path, strings.Join(l.faults, "; "))
	}
	pointer.Elem().Set(filled)
	return nil
}

// loader walks a tree. Its methods' errors stop the walk; what is wrong with the file is collected.
type loader struct {
	file    *File
	sizes   map[tenon.Axis]int
	tensors map[string]stored
	names   []string // sorted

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
			return fmt.Errorf("safetensors: an empty map needs string keys, unlike %v: %w", v.Type(), tenon.ErrTree)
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
	s, ok := l.tensors[p.name]
	if !ok {
		l.missing = append(l.missing, strconv.Quote(p.name))
		return nil
	}
	shape, err := l.shapeFor(s, *t, p)
	if err != nil {
		l.faults = append(l.faults, fmt.Sprintf("%q %v", s.Name, err))
		return nil
	}
	*t, err = l.file.tensor(s, shape)
	return err
}

func (l *loader) shapeFor(s stored, old tenon.Tensor, p place) (tenon.Shape, error) {
	shape, err := s.shape()
	switch {
	case err != nil:
	case p.axes != nil:
		var fits bool
		shape, fits = p.loadedShape(shape, l.sizes)
		if !fits {
			err = fmt.Errorf("has sizes %v, not %s", s.Sizes, p.describeAxes(l.sizes))
		}
	case old.Err() == nil:
		if !shape.SameSizes(old.Shape()) {
			err = fmt.Errorf("has sizes %v, not %v", s.Sizes, old.Shape().Sizes())
		}
		shape = old.Shape().WithDType(shape.DType())
	}
	return shape, err
}
