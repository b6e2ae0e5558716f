// Package fft has the mathematics of Fourier transforms that every back end shares: how a length
// splits into stages, and how any other length becomes one that does.
package fft

import "math"

// radices lists the sizes of butterfly, in the order in which they are tried.
var radices = []int{8, 4, 2, 3, 5, 7, 11, 13}

// Stage is one pass of Stockham's algorithm, from one array to another. For each group p and each
// q below Span, it transforms the Radix elements at q + Span*(p + Groups*j), multiplies output k
// by its twiddle, and writes that at q + Span*(Radix*p + k).
type Stage struct {
	Radix, Groups, Span int
	Inverse             bool
}

// Stages returns the passes that transform a length, and whether it has only small factors.
func Stages(length int, inverse bool) (stages []Stage, ok bool) {
	span := 1
	for _, radix := range radices {
		for ; length%radix == 0; span *= radix {
			length /= radix
			stages = append(stages, Stage{Radix: radix, Groups: length, Span: span, Inverse: inverse})
		}
	}
	return stages, length == 1
}

// Poll is called now and then during long work, which it ends by panicking. It may be nil.
type Poll func()

// At calls p at some of the indices of a loop.
func (p Poll) At(index int) {
	const interval = 1 << 12
	if index%interval == 0 && p != nil {
		p()
	}
}

// Twiddles returns, group by group, the factors for every output but the first.
func (s Stage) Twiddles(poll Poll) []complex128 {
	twiddles := make([]complex128, 0, s.Groups*(s.Radix-1))
	for p := range s.Groups {
		poll.At(p)
		for k := 1; k < s.Radix; k++ {
			twiddles = append(twiddles, Root(p*k, s.Groups*s.Radix, s.Inverse))
		}
	}
	return twiddles
}

// Root returns exp(-2πik/n), or its conjugate for an inverse transform. It is exact on the axes.
func Root(k, n int, inverse bool) complex128 {
	quarters := 4 * int64(k%n)
	sin, cos := math.Sincos(math.Pi / 2 * float64(quarters%int64(n)) / float64(n))
	for range quarters / int64(n) {
		sin, cos = cos, -sin
	}
	if !inverse {
		sin = -sin
	}
	return complex(cos, sin)
}

// Transform is an unscaled transform, in plain Go, of a length that has only small factors.
type Transform struct {
	stages          []Stage
	twiddles, roots [][]complex128
	poll            Poll
}

// NewTransform works out the tables for a length.
func NewTransform(length int, inverse bool, poll Poll) *Transform {
	t := &Transform{poll: poll}
	t.stages, _ = Stages(length, inverse)
	for _, s := range t.stages {
		var roots []complex128
		for i := range s.Radix * s.Radix {
			roots = append(roots, Root(i/s.Radix*(i%s.Radix), s.Radix, inverse))
		}
		t.twiddles, t.roots = append(t.twiddles, s.Twiddles(poll)), append(t.roots, roots)
	}
	return t
}

// Apply transforms x, using a spare array as long. It returns the one with the result, and the other.
func (t *Transform) Apply(x, spare []complex128) (result, other []complex128) {
	for i, s := range t.stages {
		s.apply(spare, x, t.twiddles[i], t.roots[i], t.poll)
		x, spare = spare, x
	}
	return x, spare
}

func (s Stage) apply(to, from, twiddles, roots []complex128, poll Poll) {
	inputs := make([]complex128, s.Radix)
	for p := range s.Groups {
		for q := range s.Span {
			poll.At(p*s.Span + q)
			var total complex128
			for j := range inputs {
				inputs[j] = from[q+s.Span*(p+s.Groups*j)]
				total += inputs[j]
			}
			to[q+s.Span*s.Radix*p] = total
			for k := 1; k < s.Radix; k++ {
				var sum complex128
				for j, root := range roots[k*s.Radix:][:s.Radix] {
					sum += inputs[j] * root
				}
				to[q+s.Span*(s.Radix*p+k)] = sum * twiddles[p*(s.Radix-1)+k-1]
			}
		}
	}
}
