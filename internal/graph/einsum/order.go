package einsum

import (
	"math"
	"math/bits"
)

// Set is a set of labels.
type Set uint64

// SetOf returns the set of the given labels.
func SetOf(labels []Label) (s Set) {
	for _, label := range labels {
		s |= 1 << label
	}
	return s
}

// Has reports whether label is in s.
func (s Set) Has(label Label) bool { return s>>label&1 != 0 }

func (s Set) count(sizes *[LabelCount]int) float64 {
	count := 1.0
	for ; s != 0; s &= s - 1 {
		count *= float64(sizes[bits.TrailingZeros64(uint64(s))])
	}
	return count
}

// Needed returns the labels that the result or an operand other than i and j has.
func Needed(operands []Set, result Set, i, j int) Set {
	for k, operand := range operands {
		if k != i && k != j {
			result |= operand
		}
	}
	return result
}

// NextPair chooses two operands to multiply, i before j: those whose product is smallest
// beside what it replaces, and among such the pair that takes the least arithmetic.
func NextPair(operands []Set, result Set, sizes *[LabelCount]int) (i, j int) {
	i, j = 0, 1
	leastGrowth, leastWork := math.Inf(1), math.Inf(1)
	for b, right := range operands {
		for a, left := range operands[:b] {
			kept := (left | right) & Needed(operands, result, a, b)
			growth, work := kept.count(sizes)-left.count(sizes)-right.count(sizes), (left | right).count(sizes)
			if growth < leastGrowth || growth == leastGrowth && work < leastWork {
				i, j, leastGrowth, leastWork = a, b, growth, work
			}
		}
	}
	return i, j
}
