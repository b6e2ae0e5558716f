// Package tiling divides axes into ranges, for caches and for tasks.
package tiling

import "math"

func CeilDiv(a, b int) int { return (a + b - 1) / b }

func RoundUp(a, multiple int) int { return CeilDiv(a, multiple) * multiple }

// Estimate multiplies factors for a cost model, where the answer need not be exact but must not overflow.
//
//go:noinline
func Estimate(factors ...int) int {
	product := 1.0
	for _, factor := range factors {
		product *= float64(factor)
	}
	return int(min(product, math.MaxInt/4))
}

// Axis is an axis divided into ranges of one size, of which the last may be shorter.
type Axis struct{ Total, Size, Count int }

//go:noinline
func BySize(total, size int) Axis {
	return Axis{total, min(size, total), CeilDiv(total, size)}
}

// Evenly makes the ranges about equal, no longer than about most, and a multiple of unit.
//
//go:noinline
func Evenly(total, most, unit int) Axis {
	return BySize(total, RoundUp(CeilDiv(total, CeilDiv(total, max(most, unit))), unit))
}

func (a Axis) At(i int) (start, length int) { return i * a.Size, min(a.Size, a.Total-i*a.Size) }

// ByLength holds one value for the full ranges of an Axis, and one for the last.
type ByLength[T any] struct {
	Size       int
	Full, Last T
}

//go:noinline
func ForLengths[T any](a Axis, prepare func(length int) T) ByLength[T] {
	v := ByLength[T]{Size: a.Size, Full: prepare(a.Size)}
	if rest := a.Total % a.Size; rest != 0 {
		v.Last = prepare(rest)
	}
	return v
}

func (v *ByLength[T]) Of(length int) T {
	if length == v.Size {
		return v.Full
	}
	return v.Last
}
