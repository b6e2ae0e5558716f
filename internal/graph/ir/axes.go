package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
)

// Span returns start, start+1, ... up to but not including end.
//
//go:noinline
func Span(start, end int) []int {
	span := make([]int, end-start)
	for i := range span {
		span[i] = start + i
	}
	return span
}

// OtherAxes returns, in order, the axes below rank that are not listed.
//
//go:noinline
func OtherAxes(rank int, axes ...int) []int {
	others := make([]int, 0, rank)
	for axis := range rank {
		if !slices.Contains(axes, axis) {
			others = append(others, axis)
		}
	}
	return others
}

// Pick returns the values at the given positions.
//
//go:noinline
func Pick[T any](values []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = values[position]
	}
	return picked
}

// Resized returns a copy of dims with one size changed.
//
//go:noinline
func Resized(dims []int, axis, size int) []int {
	dims = lists.Clone(dims)
	dims[axis] = size
	return dims
}

// EndingWith returns the order of axes in which one has moved to the end.
func EndingWith(rank, axis int) []int { return append(OtherAxes(rank, axis), axis) }

// Swapping returns the order of axes in which two have changed places.
func Swapping(rank, a, b int) []int {
	order := Span(0, rank)
	order[a], order[b] = b, a
	return order
}

// SplitAxis returns a copy of dims with two sizes in place of one.
func SplitAxis(dims []int, axis, outer, inner int) []int {
	return lists.Replace(lists.Clone(dims), axis, axis+1, outer, inner)
}
