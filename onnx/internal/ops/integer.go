package ops

import (
	"math"
	"strconv"

	"github.com/tenon-ml/tenon"
)

// integer is an element of a host value: a constant, or a size that varies between the runs that share a trace.
// Arithmetic keeps such a size open. Comparing it guards the answer, and reading it fixes it.
type integer struct {
	constant int64 // which may be too large for a Size
	size     tenon.Size
	isSize   bool
}

func integerOf(n int64) integer { return integer{constant: n} }

func integerOfBool(b bool) integer { return integerOf(intOf(b)) }

func integerOfSize(s tenon.Size) integer {
	if s.Varies() {
		return integer{size: s, isSize: true}
	}
	return integerOf(int64(s.Int()))
}

// integerThatMayVary returns n as a size, if it could be that of an axis.
func integerThatMayVary(n int64) integer {
	if n < 0 || n > math.MaxInt32 {
		return integerOf(n)
	}
	return integer{size: tenon.FixedSize(int(n)), isSize: true}
}

// fixed returns the number, and so makes the trace serve no other.
func (n integer) fixed() int64 {
	if n.isSize {
		return int64(n.size.Int())
	}
	return n.constant
}

func (n integer) asSize() tenon.Size {
	if n.isSize {
		return n.size
	}
	return tenon.FixedSize(saturated(n.constant))
}

func (n integer) asTensor() tensor {
	if n.varies() {
		return n.size.Tensor()
	}
	return tenon.Scalar(n.fixed())
}

func (n integer) varies() bool { return n.isSize && n.size.Varies() }

func (n integer) String() string {
	if n.isSize {
		return n.size.String()
	}
	return strconv.FormatInt(n.constant, 10)
}

// areSizes reports whether an operation on a and b must, and can, be done on sizes.
func areSizes(a, b integer) bool {
	fits := func(n integer) bool { return int64(saturated(n.constant)) == n.constant }
	return (a.isSize || b.isSize) && fits(a) && fits(b)
}

// arithmetic makes an operation on integers of its two forms.
func arithmetic(onSizes func(a, b tenon.Size) tenon.Size, onNumbers func(a, b int64) int64) func(a, b integer) integer {
	return func(a, b integer) integer {
		if areSizes(a, b) {
			return integer{size: onSizes(a.asSize(), b.asSize()), isSize: true}
		}
		return integerOf(onNumbers(a.fixed(), b.fixed()))
	}
}

var (
	addIntegers = arithmetic(tenon.Size.Add, func(a, b int64) int64 { return a + b })
	subIntegers = arithmetic(tenon.Size.Sub, func(a, b int64) int64 { return a - b })
	mulIntegers = arithmetic(tenon.Size.Mul, func(a, b int64) int64 { return a * b })
	divIntegers = arithmetic(truncatedQuotient, func(a, b int64) int64 { return a / b })
	minIntegers = arithmetic(lesser, func(a, b int64) int64 { return min(a, b) })
	maxIntegers = arithmetic(greater, func(a, b int64) int64 { return max(a, b) })
)

func (n integer) equal(other integer) bool {
	if areSizes(n, other) {
		return n.asSize().Equal(other.asSize())
	}
	return n.fixed() == other.fixed()
}

func (n integer) less(other integer) bool {
	if areSizes(n, other) {
		return n.asSize().Less(other.asSize())
	}
	return n.fixed() < other.fixed()
}

func (n integer) isZero() bool { return n.equal(integer{}) }

func (n integer) isNegative() bool { return n.less(integer{}) }

// narrowed casts to a type of host values.
func (n integer) narrowed(dt tenon.DType) integer {
	switch {
	case dt == tenon.Bool:
		return integerOfBool(!n.isZero())
	case dt == tenon.I32 && (n.less(integerOf(math.MinInt32)) || integerOf(math.MaxInt32).less(n)):
		return integerOf(int64(int32(n.fixed())))
	}
	return n
}
