// Package symbolic has the sizes of a trace that serves many calls. Each is a number, as in the call that is being
// traced, and a formula in the sizes of the arguments. Whatever depends on the number leaves a guard,
// which another call must pass to use the trace.
package symbolic

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/ints"
)

// Size is an integer that may vary from call to call. Sizes with equal formulas are ==.
type Size struct {
	Value   int      // in the call that is being traced
	Formula *Formula // nil for a constant
}

// Of returns a constant.
func Of(value int) Size { return Size{Value: value} }

// Constants returns a constant for each of values.
func Constants(values []int) []Size {
	sizes := make([]Size, len(values))
	for i, value := range values {
		sizes[i] = Of(value)
	}
	return sizes
}

// Values returns the Value of each size. It leaves no guard.
func Values(sizes []Size) []int {
	values := make([]int, len(sizes))
	for i, size := range sizes {
		values[i] = size.Value
	}
	return values
}

// Product multiplies sizes.
func Product(sizes []Size) Size {
	product := Of(1)
	for _, size := range sizes {
		product = product.Mul(size)
	}
	return product
}

// Table returns the table of the size's variables, or nil for a constant.
func (s Size) Table() *Table {
	if s.Formula == nil {
		return nil
	}
	return s.Formula.table
}

// Resolved returns s without the variables that guards have fixed, or tied to others.
func (s Size) Resolved() Size {
	if s.Formula == nil {
		return s
	}
	return s.Formula.table.resolve(s)
}

// Varies reports whether the guards so far leave s free to change.
func (s Size) Varies() bool { return s.Resolved().Formula != nil }

// At returns the size for other values of its table's variables.
func (s Size) At(variables []int) int {
	if s.Formula == nil {
		return s.Value
	}
	return s.Formula.terms.at(variables)
}

func (s Size) String() string {
	if s.Formula == nil {
		return strconv.Itoa(s.Value)
	}
	return s.Formula.terms.String()
}

// largestFactor keeps the arithmetic on formulas from overflowing. A size that meets a larger number is fixed.
const largestFactor = math.MaxInt >> (bits.UintSize * 3 / 8)

// together returns a and b as sizes of one table, and that table if either varies.
func together(a, b Size) (_, _ Size, t *Table) {
	a, b = a.Resolved(), b.Resolved()
	switch {
	case a.Formula == nil:
		return a, b, b.Table()
	case b.Formula != nil && a.Table() != b.Table():
		b = Of(b.Int())
	}
	return a, b, a.Table()
}

func isLarge(s Size) bool { return s.Value > largestFactor || s.Value < -largestFactor }

// Add returns s + other.
func (s Size) Add(other Size) Size {
	s, other, t := together(s, other)
	if t == nil || isLarge(s) || isLarge(other) {
		return Of(s.Int() + other.Int())
	}
	return t.sizeOf(s.polynomial().plus(other.polynomial()))
}

// Plus returns s + n.
func (s Size) Plus(n int) Size { return s.Add(Of(n)) }

// Sub returns s - other.
func (s Size) Sub(other Size) Size { return s.Add(other.Times(-1)) }

// Mul returns s * other.
func (s Size) Mul(other Size) Size {
	s, other, t := together(s, other)
	if t == nil || math.Abs(float64(s.Value)*float64(other.Value)) > largestFactor {
		return Of(s.Int() * other.Int())
	}
	return t.sizeOf(s.polynomial().times(other.polynomial()))
}

// Times returns s * n.
func (s Size) Times(n int) Size { return s.Mul(Of(n)) }

// Div returns s / divisor, rounded down. The divisor is not 0. It is fixed unless it is a factor of s.
func (s Size) Div(divisor Size) Size {
	s, divisor, t := together(s, divisor)
	if divisor.Formula != nil {
		if quotient, ok := s.polynomial().over(divisor.polynomial()); ok {
			divisor.Equal(Of(0))
			return t.sizeOf(quotient)
		}
	}
	by := divisor.Int()
	s = s.Resolved()
	switch {
	case s.Formula == nil || isLarge(divisor):
		return Of(ints.FloorDiv(s.Int(), by))
	case by < 0:
		return s.Times(-1).Div(Of(-by))
	}
	return t.sizeOf(t.quotient(s.polynomial(), by))
}

// Mod returns the remainder that pairs with Div.
func (s Size) Mod(divisor int) Size { return s.Sub(s.Div(Of(divisor)).Times(divisor)) }

// Int returns the number, and guards it.
func (s Size) Int() int {
	if s = s.Resolved(); s.Formula != nil {
		s.Table().guard(s, Of(s.Value), equal)
	}
	return s.Value
}

// Equal reports whether s is other, and guards the answer.
func (s Size) Equal(other Size) bool {
	if s == other {
		return true
	}
	if s.Value == other.Value {
		compare(s, other, equal)
		return true
	}
	compare(s, other, unequal)
	return false
}

// Less reports whether s is below other, and guards the answer.
func (s Size) Less(other Size) bool {
	if s.Value < other.Value {
		compare(s, other, below)
		return true
	}
	compare(other, s, atMost)
	return false
}

// AtMost is Less or Equal.
func (s Size) AtMost(other Size) bool { return !other.Less(s) }

func compare(a, b Size, r relation) {
	if a, b, t := together(a, b); t != nil {
		t.guard(a, b, r)
	}
}

// Min returns the lesser of two sizes, and guards which it is.
func Min(a, b Size) Size {
	if a.AtMost(b) {
		return a
	}
	return b
}

// Max returns the greater of two sizes, and guards which it is.
func Max(a, b Size) Size {
	if b.AtMost(a) {
		return a
	}
	return b
}
