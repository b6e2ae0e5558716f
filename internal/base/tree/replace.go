package tree

import (
	"reflect"
	"slices"
)

// Replace puts leaves, in order, in place of those that Flatten finds in *root. It
// copies whatever leads to them, so trees that shared parts with *root do not change.
func (w *Walker[L]) Replace(root any, leaves []L) {
	if leaf, ok := root.(*L); ok && len(leaves) == 1 {
		*leaf = leaves[0]
		return
	}
	if list, ok := root.(*[]L); ok && len(leaves) > 0 && len(*list) == len(leaves) {
		*list = slices.Clone(leaves)
		return
	}
	w.replace(reflect.ValueOf(root).Elem(), &leaves)
}

func (w *Walker[L]) replace(v reflect.Value, leaves *[]L) {
	info := w.info(v.Type())
	switch kind := v.Kind(); {
	case info.leaf:
		if !v.IsZero() {
			*(*L)(v.Addr().UnsafePointer()) = (*leaves)[0] // a leaf's type has L's layout
			*leaves = (*leaves)[1:]
		}
	case kind == reflect.Struct:
		for i, reachable := range info.reachable {
			if reachable {
				w.replace(v.Field(i), leaves)
			}
		}
	case kind == reflect.Slice && !v.IsNil():
		clone := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(clone, v)
		v.Set(clone)
		fallthrough
	case kind == reflect.Array:
		for i := 0; info.mayHoldLeaves && i < v.Len(); i++ {
			w.replace(v.Index(i), leaves)
		}
	case kind == reflect.Map && !v.IsNil():
		clone := reflect.MakeMapWithSize(v.Type(), v.Len())
		for _, entry := range w.sortedEntries(v) {
			if info.mayHoldLeaves { // Flatten has not checked the others for cycles
				entry.value = w.replaced(entry.value, leaves)
			}
			clone.SetMapIndex(entry.key, entry.value)
		}
		v.Set(clone)
	case kind == reflect.Interface && !v.IsNil():
		v.Set(w.replaced(v.Elem(), leaves))
	case kind == reflect.Pointer && !v.IsNil() && info.mayHoldLeaves:
		// A pointer that leads to no leaf keeps its identity: it may be a sentinel error.
		before := len(*leaves)
		if clone := w.replaced(v.Elem(), leaves); len(*leaves) < before {
			v.Set(clone.Addr().Convert(v.Type()))
		}
	}
}

func (w *Walker[L]) replaced(v reflect.Value, leaves *[]L) reflect.Value {
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	w.replace(clone, leaves)
	return clone
}
