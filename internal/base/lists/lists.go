// Package lists has compact forms of some functions of package slices. The compiler calls them in hundreds of
// places and for many types, and the copies that Go makes of the originals would add 180 KB to every program.
package lists

import (
	"slices"
	"sort"
)

// Concat is [slices.Concat].
//
//go:noinline
func Concat[S ~[]E, E any](parts ...S) S { return slices.Concat(parts...) }

// Clone is [slices.Clone].
//
//go:noinline
func Clone[S ~[]E, E any](list S) S { return slices.Clone(list) }

// Insert is [slices.Insert], for values that do not lie in list.
//
//go:noinline
func Insert[S ~[]E, E any](list S, at int, values ...E) S { return Replace(list, at, at, values...) }

// Replace is [slices.Replace], for values that do not lie in list.
//
//go:noinline
func Replace[S ~[]E, E any](list S, from, to int, values ...E) S {
	tail := list[to:]
	length := from + len(values) + len(tail)
	if length > len(list) {
		list = append(list, values[:length-len(list)]...) // only for the room
	}
	copy(list[from+len(values):], tail)
	copy(list[from:], values)
	return list[:length]
}

// SortStableFunc is [slices.SortStableFunc].
//
//go:noinline
func SortStableFunc[S ~[]E, E any](list S, compare func(a, b E) int) {
	sort.SliceStable(list, func(i, j int) bool { return compare(list[i], list[j]) < 0 })
}
