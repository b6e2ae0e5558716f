package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// tolerance allows for F32 sums in another order, and not for BF16.
func (w workload) tolerance() float64 {
	switch {
	case w.program == "perplexity":
		return 0.005 // which for a single number is 1%
	case w.doubles:
		return 1e-10
	case w.gguf != "":
		return 0.15 // each contender rounds the activations in its own way; perplexity is the close check
	case w.model != "":
		return 1e-3 // errors grow from layer to layer
	}
	return 1e-4
}

// leastRoundedCosine is how near each token's state must stay to the F32 one at a lower precision.
const leastRoundedCosine = 0.995

// leastQuantizedCosine is for a model that rounds its activations to 8 bits in every layer, where one tie
// changes all that follows. ONNX Runtime agrees with itself, unoptimised, to only 0.967.
const leastQuantizedCosine = 0.98

// check compares a contender's results with the first one's.
func (r *row) check(got, want []wire.Array) error {
	if r.leastCosine == 0 {
		return agree(comparableResults(r.program, got), comparableResults(r.program, want), r.tolerance())
	}
	if err := agree(got, want, math.Inf(1)); err != nil {
		return err
	}
	r.cosine = worstCosine(got[0], want[0])
	if r.cosine < r.leastCosine || math.IsNaN(r.cosine) {
		return fmt.Errorf("a vector's cosine is %.5f", r.cosine)
	}
	return nil
}

// worstCosine compares the vectors along the last axis.
func worstCosine(a, b wire.Array) float64 {
	worst, width := 1.0, a.Sizes[len(a.Sizes)-1]
	for start := 0; start < len(a.Floats); start += width {
		var ab, aa, bb float64
		for i := start; i < start+width; i++ {
			x, y := float64(a.Floats[i]), float64(b.Floats[i])
			ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
		}
		worst = min(worst, ab/math.Sqrt(aa*bb))
	}
	return worst
}

// agree reports a difference between two contenders' results.
func agree(got, want []wire.Array, tolerance float64) error {
	if len(got) != len(want) {
		return fmt.Errorf("%d results against %d", len(got), len(want))
	}
	for i := range got {
		if err := agreeOn(got[i], want[i], tolerance); err != nil {
			return fmt.Errorf("result %d: %w", i, err)
		}
	}
	return nil
}

func agreeOn(got, want wire.Array, tolerance float64) error {
	if !slices.Equal(got.Sizes, want.Sizes) || len(got.Ints) != len(want.Ints) || len(got.Floats) != len(want.Floats) {
		return fmt.Errorf("%T of sizes %v against %T of %v", got.Values(), got.Sizes, want.Values(), want.Sizes)
	}
	for i, w := range want.Ints {
		if got.Ints[i] != w {
			return fmt.Errorf("element %d is %d against %d", i, got.Ints[i], w)
		}
	}
	// A sum that cancels to nearly zero keeps the rounding error of a typical element.
	var squares float64
	ofGot, ofWant := got.Widened(), want.Widened()
	for _, w := range ofWant {
		squares += w * w
	}
	typical := math.Sqrt(squares / float64(len(ofWant)))
	worst, at := 0.0, 0
	for i, w := range ofWant {
		g := ofGot[i]
		if relative := math.Abs(g-w) / (typical + math.Abs(w)); g != w && (relative > worst || math.IsNaN(relative)) {
			worst, at = relative, i
		}
	}
	if worst > tolerance || math.IsNaN(worst) {
		return fmt.Errorf("element %d is %.7g against %.7g, a relative error of %.2g",
			at, ofGot[at], ofWant[at], worst)
	}
	return nil
}
