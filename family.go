package tenon

import (
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

const (
	mostFamilies = 256
	// mostVariants bounds the guards that a call tries. Strides of 2 at five layers can make 32.
	mostVariants = 64
	// repeatsToFix is how many calls in a row make a size worth a plan of its own, which needs no padding.
	repeatsToFix = 16
	// A trace with variables takes a third longer, which is wasted on a function that fixes them all. After
	// fruitlessTraces such traces in a row, only one new size in retryEvery gets another.
	fruitlessTraces, retryEvery = 2, 8
)

// family is what a function knows of its calls that differ only in their arguments' sizes.
// It lists the axes of all the arguments end to end.
type family struct {
	pinned any // keeps alive the pointers whose addresses are in the key

	mu       sync.Mutex
	first    []int
	varies   []bool // by axis: some call's size has differed from the first's
	last     []int
	repeats  int // of the last sizes
	variants []*variant
	tracing  *variant
	unshared int // new sizes since a trace last served others
}

// variant is a trace that serves many sizes.
type variant struct {
	key      []byte // of the trace in its function's cache
	sizes    []int  // that it was traced with
	variable []int  // by axis, or -1 for one that must have the traced size
	guards   []symbolic.Guard
	traced   chan struct{}
}

// note records a call. It returns the variant that serves it with the values of its variables, or else a new variant
// that the caller must trace and then pass to finish. It returns nil if the call should have an exact trace,
// and no values if another call is tracing the same sizes.
func (f *family) note(sizes []int) (v *variant, values []int, isNew bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.first == nil {
		f.first, f.varies = sizes, make([]bool, len(sizes))
	}
	f.repeats++
	if !slices.Equal(sizes, f.last) {
		f.last, f.repeats = sizes, 1
	}
	if f.repeats > repeatsToFix {
		return nil, nil, false
	}
	for _, known := range slices.Backward(f.variants) {
		if values := known.bind(sizes); values != nil {
			return known, values, false
		}
	}
	if f.tracing != nil && slices.Equal(sizes, f.tracing.sizes) {
		return f.tracing, nil, false
	}
	// Axes that are equal now share a variable. If they come to differ, that makes another variant.
	v = &variant{sizes: sizes, variable: slices.Repeat([]int{-1}, len(sizes))}
	for axis, size := range sizes {
		f.varies[axis] = f.varies[axis] || size != f.first[axis]
		if !f.varies[axis] || size < symbolic.Least {
			continue
		}
		if !slices.Contains(values, size) {
			values = append(values, size)
		}
		v.variable[axis] = slices.Index(values, size)
	}
	// To wait for a trace of other sizes could be to wait for oneself, since a function may call itself.
	if values == nil || f.tracing != nil {
		return nil, nil, false
	}
	f.unshared++
	if f.unshared > fruitlessTraces && f.unshared%retryEvery != 0 {
		return nil, nil, false
	}
	v.traced = make(chan struct{})
	f.tracing = v
	return v, values, true
}

// finish ends the tracing of a new variant, which has a key if it serves other sizes too.
func (f *family) finish(v *variant) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tracing = nil
	close(v.traced)
	if v.key != nil {
		f.unshared = 0
		f.variants = append(f.variants[max(len(f.variants)+1-mostVariants, 0):], v)
	}
}

func (f *family) forget(v *variant) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.variants = slices.DeleteFunc(f.variants, func(known *variant) bool { return known == v })
}

// bind returns the values of the variables for a call, or nil if the variant does not serve it.
func (v *variant) bind(sizes []int) (values []int) {
	for axis, size := range sizes {
		switch variable := v.variable[axis]; {
		case variable == len(values) && size >= symbolic.Least:
			values = append(values, size)
		case variable < 0 && size == v.sizes[axis]:
		case variable < 0 || variable == len(values) || values[variable] != size:
			return nil
		}
	}
	if !symbolic.Hold(v.guards, values) {
		return nil
	}
	return values
}
