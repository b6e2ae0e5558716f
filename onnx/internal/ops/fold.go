package ops

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon"
)

// folder does an operator's work on the host, where exporters' arithmetic on shapes costs nanoseconds
// and no kernel. It is only a short cut: it returns nil for any case that it leaves to the operator.
type folder func(in []*host) *host

// folders holds those that need no attribute. The others are part of their operators.
var folders = map[string]folder{
	"Add":            foldArithmetic(addIntegers),
	"Sub":            foldArithmetic(subIntegers),
	"Mul":            foldArithmetic(mulIntegers),
	"Max":            foldArithmetic(maxIntegers),
	"Min":            foldArithmetic(minIntegers),
	"Div":            foldDivision(divIntegers),
	"Mod":            foldDivision(modulus), // which the operator replaces if it has fmod
	"Neg":            foldUnary(func(n integer) integer { return subIntegers(integer{}, n) }),
	"Abs":            foldUnary(func(n integer) integer { return maxIntegers(n, subIntegers(integer{}, n)) }),
	"Equal":          foldComparison(integer.equal),
	"Less":           foldComparison(integer.less),
	"Greater":        foldComparison(func(a, b integer) bool { return b.less(a) }),
	"LessOrEqual":    foldComparison(func(a, b integer) bool { return !b.less(a) }),
	"GreaterOrEqual": foldComparison(func(a, b integer) bool { return !a.less(b) }),
	"Not":            foldLogic(func(a, _ bool) bool { return !a }),
	"And":            foldLogic(func(a, b bool) bool { return a && b }),
	"Or":             foldLogic(func(a, b bool) bool { return a || b }),
	"Xor":            foldLogic(func(a, b bool) bool { return a != b }),
	"Where":          foldWhere,
}

// hosts returns the first n inputs, if there are so many and all are on the host.
func (c *call) hosts(n int) []*host {
	notOnHost := func(v *value) bool { return v == nil || v.host == nil }
	if n > len(c.inputs) || slices.ContainsFunc(c.inputs[:n], notOnHost) {
		return nil
	}
	return mapped(c.inputs[:n], func(v *value) *host { return v.host })
}

func (c *call) folded() *host {
	if c.node.fold == nil {
		return nil
	}
	if in := c.hosts(len(c.inputs)); in != nil {
		return c.node.fold(in)
	}
	return nil
}

// setHost makes the first output of elements that are known.
func (c *call) setHost(dt tenon.DType, scalar bool, ints []integer) tensor {
	v := &value{host: &host{dt, scalar, ints}}
	if len(ints) > mostOnHost {
		return v.asTensor()
	}
	return c.setValue(0, v)
}

// reshaped gives input 0 other sizes, and keeps it on the host if it can.
func (c *call) reshaped(sizes []tenon.Size) tensor {
	h := c.value(0).host
	if m := c.value(0).matrix; m != nil {
		h = &host{dtype: m.dtype, ints: m.ints}
	}
	if h != nil && len(sizes) <= 1 {
		if count := countOf(sizes).Int(); count == len(h.ints) || count == tenon.Auto {
			return c.setHost(h.dtype, len(sizes) == 0, h.ints)
		}
	}
	if h != nil && h.varies() && len(sizes) == 2 {
		t := reshapedTo(c.in(0), sizes...)
		check(t.Err())
		return c.setMatrix(t, &matrix{h.dtype, t.Size(0), t.Size(1), h.ints})
	}
	return c.setReshaped(cmp.Or(c.value(0).unreshaped, c.in(0)), sizes)
}

// setReshaped makes the first output of x with other sizes. To merge axes that vary moves the
// elements, so the output keeps x for a later Reshape to start from.
func (c *call) setReshaped(x tensor, sizes []tenon.Size) tensor {
	t := reshapedTo(x, sizes...)
	if !anyVaries(symbolicSizes(t)...) {
		return t
	}
	return c.setValue(0, &value{tensor: t, unreshaped: x})
}

// at broadcasts.
func (h *host) at(i int) integer { return h.ints[min(i, len(h.ints)-1)] }

// zipped computes each element of operands that broadcast together.
func zipped(in []*host, dt tenon.DType, element func(i int) integer) *host {
	count, scalar := 1, true
	for _, h := range in {
		scalar = scalar && h.scalar
		if len(h.ints) != 1 {
			if count != 1 && count != len(h.ints) {
				return nil
			}
			count = len(h.ints)
		}
	}
	result := &host{dt, scalar, make([]integer, count)}
	for i := range count {
		result.ints[i] = element(i).narrowed(dt)
	}
	return result
}

func foldUnary(f func(n integer) integer) folder {
	return func(in []*host) *host {
		if in[0].dtype == tenon.Bool {
			return nil
		}
		return zipped(in, in[0].dtype, func(i int) integer { return f(in[0].at(i)) })
	}
}

func foldArithmetic(f func(a, b integer) integer) folder {
	return func(in []*host) *host {
		if len(in) != 2 || in[0].dtype != in[1].dtype || in[0].dtype == tenon.Bool {
			return nil
		}
		return zipped(in, in[0].dtype, func(i int) integer { return f(in[0].at(i), in[1].at(i)) })
	}
}

func foldDivision(f func(a, b integer) integer) folder {
	return func(in []*host) *host {
		if slices.ContainsFunc(in[1].ints, integer.isZero) {
			return nil
		}
		return foldArithmetic(f)(in)
	}
}

// remainder has the sign of a.
func remainder(a, b integer) integer { return subIntegers(a, mulIntegers(divIntegers(a, b), b)) }

// modulus has the sign of b.
func modulus(a, b integer) integer {
	if areSizes(a, b) {
		return subIntegers(a, mulIntegers(integerOfSize(a.asSize().Div(b.asSize())), b))
	}
	left := remainder(a, b)
	if !left.isZero() && left.isNegative() != b.isNegative() {
		return addIntegers(left, b)
	}
	return left
}

func foldComparison(f func(a, b integer) bool) folder {
	return func(in []*host) *host {
		if in[0].dtype != in[1].dtype {
			return nil
		}
		return zipped(in, tenon.Bool, func(i int) integer { return integerOfBool(f(in[0].at(i), in[1].at(i))) })
	}
}

// foldLogic gives f its first and last inputs.
func foldLogic(f func(a, b bool) bool) folder {
	return func(in []*host) *host {
		a, b := in[0], last(in)
		if a.dtype != tenon.Bool || b.dtype != tenon.Bool {
			return nil
		}
		element := func(i int) integer { return integerOfBool(f(!a.at(i).isZero(), !b.at(i).isZero())) }
		return zipped(in, tenon.Bool, element)
	}
}

func foldWhere(in []*host) *host {
	if in[0].dtype != tenon.Bool || in[1].dtype != in[2].dtype {
		return nil
	}
	return zipped(in, in[1].dtype, func(i int) integer { return in[2-in[0].at(i).fixed()].at(i) })
}
