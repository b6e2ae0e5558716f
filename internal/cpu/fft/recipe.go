package fft

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Recipe reduces any transform to unscaled complex ones of a length with small factors:
//
//  1. Take the input's terms as complex numbers, multiply by Before, and pad with zeros to Padded.
//  2. Transform. If there is a Filter, multiply by it and transform in the other direction.
//  3. Take as many terms as the output has, multiply by After, and for a real signal take the real part.
//
// A table that is nil stands for ones. A Filter makes it Bluestein's algorithm: a convolution with a chirp.
type Recipe struct {
	Before, Filter, After []complex128
}

// Padded returns the length at which a transform is carried out.
func Padded(length int) int {
	if _, ok := Stages(length, false); ok {
		return length
	}
	least, best := 2*length-1, math.MaxInt
	for _, odd := range []int{1, 3, 5, 9, 15, 25, 45} {
		best = min(best, odd<<bits.Len(uint((least-1)/odd)))
	}
	return best
}

// CheckMemory refuses a length whose tables and working arrays cannot fit.
func CheckMemory(length int) error {
	const bytesPerTerm = 8 * 16
	return memory.Check(min(Padded(length), math.MaxInt/bytesPerTerm)*bytesPerTerm, 0)
}

// RealTerms returns the input terms whose imaginary part is to count as 0.
func RealTerms(t ir.Fourier) []int {
	switch {
	case !t.Real || !t.Inverse:
		return nil
	case t.Length%2 == 0:
		return []int{0, t.Length / 2}
	}
	return []int{0}
}

// NewRecipe works out the tables for a transform.
func NewRecipe(t ir.Fourier, poll Poll) Recipe {
	n, padded := t.Length, Padded(t.Length)
	r := Recipe{Before: weights(t)}
	if padded == n {
		return r
	}
	chirp, filter := make([]complex128, n), make([]complex128, padded)
	for k, square := 0, 0; k < n; k, square = k+1, (square+2*k+1)%(2*n) {
		poll.At(k)
		chirp[k] = Root(square, 2*n, t.Inverse)
		filter[k] = cmplx.Conj(chirp[k]) * complex(1/float64(padded), 0)
		filter[(padded-k)%padded] = filter[k]
	}
	r.Filter, _ = NewTransform(padded, t.Inverse, poll).Apply(filter, make([]complex128, padded))
	in, out := t.Terms()
	r.After = chirp[:out]
	if r.Before == nil {
		r.Before = chirp[:in]
	} else {
		Multiply(r.Before, chirp[:in])
	}
	return r
}

// weights divides an inverse by its length. A term of half a spectrum also counts for its mirror image.
func weights(t ir.Fourier) []complex128 {
	if !t.Inverse {
		return nil
	}
	in, _ := t.Terms()
	once := complex(1/float64(t.Length), 0)
	if !t.Real {
		return slices.Repeat([]complex128{once}, in)
	}
	all := slices.Repeat([]complex128{2 * once}, in)
	for _, k := range RealTerms(t) {
		all[k] = once
	}
	return all
}

// Multiply multiplies the start of x by a table.
func Multiply(x, table []complex128) {
	for i, factor := range table {
		x[i] *= factor
	}
}
