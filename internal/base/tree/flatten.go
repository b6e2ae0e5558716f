// Package tree finds and replaces the leaves of Go values built from structs,
// pointers, interfaces, slices, arrays and maps.
package tree

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

// maxDepth stops a walk round a cycle.
const maxDepth = 2000

// Flatten returns the leaves of root that are not zero, in a fixed order. With the
// error for a leaf that it cannot reach, it still returns the others.
func (w *Walker[L]) Flatten(root any) ([]L, error) {
	if leaf, ok := root.(L); ok && leaf != *new(L) {
		return []L{leaf}, nil
	}
	f := flattener[L]{Walker: w}
	err := f.run(root)
	return f.leaves, err
}

// FlattenPaths also returns the way to each leaf.
func (w *Walker[L]) FlattenPaths(root any) ([]L, []string, error) {
	f := flattener[L]{Walker: w, wantPaths: true}
	err := f.run(root)
	return f.leaves, f.paths, err
}

// FlattenKey appends the leaves of root to leaves, and to key bytes that are equal
// for two trees of one type exactly when all but their leaves is.
func (w *Walker[L]) FlattenKey(root any, leaves []L, key []byte) ([]L, []byte, error) {
	// These two spare a small function the reflection, and give the walk's own key.
	if leaf, ok := root.(*L); ok && leaf != nil && *leaf != *new(L) {
		return append(leaves, *leaf), append(key, 0, 0), nil
	}
	if list, ok := root.(*[]L); ok && list != nil && *list != nil && !slices.Contains(*list, *new(L)) {
		key = binary.AppendUvarint(append(key, 0), uint64(len(*list)))
		return append(leaves, *list...), append(key, make([]byte, 1+len(*list))...), nil
	}
	f := flattener[L]{Walker: w, wantKey: true, leaves: leaves, key: key}
	err := f.run(root)
	return f.leaves, f.key, err
}

type flattener[L comparable] struct {
	*Walker[L]
	wantPaths, wantKey bool

	leaves      []L
	paths       []string
	key         []byte
	depth       int
	trail       []step // kept only with wantPaths
	searched    map[reference]bool
	unreachable error
}

// run walks root. Paths cost allocations, so it goes back for them only if an error needs one.
func (f *flattener[L]) run(root any) error {
	err := cmp.Or(f.walk(reflect.ValueOf(root), false), f.unreachable)
	if err == nil || f.wantPaths {
		return err
	}
	again := flattener[L]{Walker: f.Walker, wantPaths: true, wantKey: f.wantKey}
	return again.run(root)
}

// step is one move down a tree: to a field or an element by index, or to a map's entry.
type step struct {
	from  reflect.Value // the struct, or the entry's key
	index int
}

type reference struct {
	address uintptr
	to      reflect.Type
}

func (f *flattener[L]) path() string {
	parts := make([]string, len(f.trail))
	for i, s := range f.trail {
		switch {
		case s.index < 0:
			parts[i] = fmt.Sprint(s.from)
		case s.from.IsValid():
			parts[i] = s.from.Type().Field(s.index).Name
		default:
			parts[i] = fmt.Sprint(s.index)
		}
	}
	return strings.Join(parts, ".")
}

func (f *flattener[L]) note(numbers ...uint64) {
	if f.wantKey {
		for _, n := range numbers {
			f.key = binary.AppendUvarint(f.key, n)
		}
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// walk visits v. Under an unexported field it is hidden, and a leaf there is an error.
func (f *flattener[L]) walk(v reflect.Value, hidden bool) error {
	if !v.IsValid() {
		return nil
	}
	info := f.info(v.Type())
	switch {
	case info.leaf:
		return f.leaf(v, hidden)
	case !info.mayHoldLeaves && !f.wantKey:
		return nil
	case f.depth == maxDepth:
		return fault.New(fault.ErrTree, "a %v contains itself, or is nested more than %d deep", v.Type(), maxDepth)
	}
	f.depth++
	err := f.contents(v, info, hidden)
	f.depth--
	return err
}

func (f *flattener[L]) leaf(v reflect.Value, hidden bool) error {
	absent := v.IsZero()
	f.note(bit(absent))
	if absent {
		return nil
	}
	if hidden {
		if f.unreachable == nil {
			f.unreachable = fault.New(fault.ErrTree,
				"the tensor at %s is behind an unexported field or is a map's key", f.path())
		}
		return nil
	}
	f.leaves = append(f.leaves, leafOf[L](v))
	if f.wantPaths {
		f.paths = append(f.paths, f.path())
	}
	return nil
}

func (f *flattener[L]) descend(s step, v reflect.Value, hidden bool) error {
	if !f.wantPaths {
		return f.walk(v, hidden)
	}
	f.trail = append(f.trail, s)
	err := f.walk(v, hidden)
	f.trail = f.trail[:len(f.trail)-1]
	return err
}

func (f *flattener[L]) contents(v reflect.Value, info *typeInfo, hidden bool) (err error) {
	switch v.Kind() {
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			err = f.descend(step{v, i}, v.Field(i), hidden || !info.reachable[i])
		}
	case reflect.Slice, reflect.Array:
		f.note(uint64(v.Len()), bit(v.Kind() == reflect.Slice && v.IsNil()))
		for i := 0; i < v.Len() && err == nil; i++ {
			err = f.descend(step{index: i}, v.Index(i), hidden)
		}
	case reflect.Map:
		f.note(uint64(v.Len()), bit(v.IsNil()))
		for _, entry := range f.sortedEntries(v) {
			if err := f.descend(step{entry.key, -1}, entry.key, true); err != nil {
				return err
			}
			if err := f.descend(step{entry.key, -1}, entry.value, hidden); err != nil {
				return err
			}
		}
	case reflect.Interface:
		f.note(bit(v.IsNil()))
		if !v.IsNil() {
			f.note(uint64(reflect.ValueOf(v.Elem().Type()).Pointer()))
			err = f.walk(v.Elem(), hidden)
		}
	case reflect.Pointer:
		f.note(bit(v.IsNil()))
		if hidden || info.opaque {
			return f.search(v)
		}
		err = f.walk(v.Elem(), false)
	default:
		err = f.static(v)
	}
	return err
}

// search keys a hidden or opaque pointer by its address, as == does, and only looks behind it for leaves.
func (f *flattener[L]) search(pointer reflect.Value) error {
	f.note(uint64(pointer.Pointer()))
	target := reference{pointer.Pointer(), pointer.Type()}
	if f.searched[target] {
		return nil
	}
	if f.searched == nil {
		f.searched = map[reference]bool{}
	}
	f.searched[target] = true
	defer func(wantKey bool) { f.wantKey = wantKey }(f.wantKey)
	f.wantKey = false
	return f.walk(pointer.Elem(), true)
}

// static keys floats by their bits, since == merges the zeros and loses NaN.
func (f *flattener[L]) static(v reflect.Value) error {
	switch kind := v.Kind(); {
	case v.CanInt():
		f.note(uint64(v.Int()))
	case v.CanUint():
		f.note(v.Uint())
	case v.CanFloat():
		f.note(math.Float64bits(v.Float()))
	case v.CanComplex():
		f.note(math.Float64bits(real(v.Complex())), math.Float64bits(imag(v.Complex())))
	case kind == reflect.Bool:
		f.note(bit(v.Bool()))
	case kind == reflect.String:
		f.note(uint64(v.Len()))
		f.key = append(f.key, v.String()...)
	case kind == reflect.Func && !v.IsNil():
		return fault.New(fault.ErrTree,
			"the function at %s cannot be compared; capture it instead of passing it", f.path())
	default:
		f.note(uint64(v.Pointer()))
	}
	return nil
}
