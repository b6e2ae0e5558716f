package tree

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lru"
)

// Walker walks trees whose leaves have the struct type L. Its zero value is ready for use.
type Walker[L comparable] struct {
	types lru.Memo[typeInfo]
}

// Opaque, as the first field of a struct, keeps walks out of it. A pointer to such a struct is a static value.
type Opaque struct{}

func isOpaque(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Type == reflect.TypeFor[Opaque]()
}

type typeInfo struct {
	leaf          bool
	opaque        bool // a pointer to an Opaque struct
	mayHoldLeaves bool
	reachable     []bool // for each field of a struct
}

func (w *Walker[L]) info(t reflect.Type) *typeInfo {
	return w.types.Get(reflect.ValueOf(t).Pointer(), func() typeInfo { return describe[L](t) })
}

func describe[L any](t reflect.Type) typeInfo {
	info := typeInfo{leaf: isLeaf[L](t), mayHoldLeaves: mayHold[L](t, map[reflect.Type]bool{})}
	info.opaque = t.Kind() == reflect.Pointer && isOpaque(t.Elem())
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			// An embedded struct's exported fields are promoted even if its type is not exported.
			promotes := field.Anonymous && field.Type.Kind() == reflect.Struct && !isLeaf[L](field.Type)
			info.reachable = append(info.reachable, field.IsExported() || promotes)
		}
	}
	return info
}

// isLeaf includes types defined as L, whose leaves would otherwise pass for static values.
func isLeaf[L any](t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[L]())
}

func leafOf[L any](v reflect.Value) L {
	if v.CanAddr() {
		return *(*L)(v.Addr().UnsafePointer()) // a leaf's type has L's layout
	}
	leaf, ok := reflect.TypeAssert[L](v)
	if !ok {
		leaf, _ = reflect.TypeAssert[L](v.Convert(reflect.TypeFor[L]()))
	}
	return leaf
}

func mayHold[L any](t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || isOpaque(t) {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if mayHold[L](field.Type, seen) {
				return true
			}
		}
		return isLeaf[L](t)
	case reflect.Map:
		return mayHold[L](t.Key(), seen) || mayHold[L](t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return mayHold[L](t.Elem(), seen)
	}
	return t.Kind() == reflect.Interface
}

type mapEntry struct{ key, value reflect.Value }

func (w *Walker[L]) sortedEntries(m reflect.Value) []mapEntry {
	entries := make([]mapEntry, 0, m.Len())
	for entry := m.MapRange(); entry.Next(); { // Seq2 would link all of reflect's function calls
		entries = append(entries, mapEntry{entry.Key(), entry.Value()})
	}
	slices.SortFunc(entries, func(a, b mapEntry) int {
		switch {
		case a.key.Kind() == reflect.String:
			return cmp.Compare(a.key.String(), b.key.String())
		case a.key.CanInt():
			return cmp.Compare(a.key.Int(), b.key.Int())
		case a.key.CanUint():
			return cmp.Compare(a.key.Uint(), b.key.Uint())
		case a.key.CanFloat():
			return cmp.Compare(a.key.Float(), b.key.Float())
		}
		return bytes.Compare(w.encoded(a.key), w.encoded(b.key))
	})
	return entries
}

func (w *Walker[L]) encoded(key reflect.Value) []byte {
	f := flattener[L]{Walker: w, wantKey: true}
	_ = f.walk(key, true) // the walk of the map reports a bad key
	return f.key
}
