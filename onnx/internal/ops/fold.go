package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// folder does an operator's work on the host, where exporters' arithmetic on shapes costs nanoseconds
// and no kernel. It is only a short cut: it returns nil for any case that it leaves to the operator.
type folder func(in []*host) *host

// folders holds those that need no attribute. The others are part of their operators.
var folders = map[string]folder{
	"Add":            foldArithmetic(func(a, b int64) int64 { return a + b }),
	"Sub":            foldArithmetic(func(a, b int64) int64 { return a - b }),
	"Mul":            foldArithmetic(func(a, b int64) int64 { return a * b }),
	"Max":            foldArithmetic(func(a, b int64) int64 { return max(a, b) }),
	"Min":            foldArithmetic(func(a, b int64) int64 { return min(a, b) }),
	"Div":            foldDiv,
	"Equal":          foldComparison(func(a, b int64) bool { return a == b }),
	"Less":           foldComparison(func(a, b int64) bool { return a < b }),
	"Greater":        foldComparison(func(a, b int64) bool { return a > b }),
	"LessOrEqual":    foldComparison(func(a, b int64) bool { return a <= b }),
	"GreaterOrEqual": foldComparison(func(a, b int64) bool { return a >= b }),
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
func (c *call) setHost(dt tenon.DType, scalar bool, ints []int64) tensor {
	v := &value{host: &host{dt, scalar, ints}}
	if len(ints) > mostOnHost {
		return v.asTensor()
	}
	return c.setValue(0, v)
}

// reshaped gives input 0 other sizes, and keeps it on the host if it can.
func (c *call) reshaped(sizes []int) tensor {
	if in := c.hosts(1); in != nil && len(sizes) <= 1 {
		if n := len(in[0].ints); product(sizes) == n || product(sizes) == tenon.Auto {
			return c.setHost(in[0].dtype, len(sizes) == 0, in[0].ints)
		}
	}
	return c.in(0).Reshape(sizes...)
}

// at broadcasts.
func (h *host) at(i int) int64 { return h.ints[min(i, len(h.ints)-1)] }

// zipped computes each element of operands that broadcast together.
func zipped(in []*host, dt tenon.DType, element func(i int) int64) *host {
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
	result := &host{dt, scalar, make([]int64, count)}
	for i := range count {
		result.ints[i] = narrowed(element(i), dt)
	}
	return result
}

func narrowed(v int64, dt tenon.DType) int64 {
	switch dt {
	case tenon.Bool:
		return intOf(v != 0)
	case tenon.I32:
		return int64(int32(v))
	}
	return v
}

func foldArithmetic(f func(a, b int64) int64) folder {
	return func(in []*host) *host {
		if len(in) != 2 || in[0].dtype != in[1].dtype || in[0].dtype == tenon.Bool {
			return nil
		}
		return zipped(in, in[0].dtype, func(i int) int64 { return f(in[0].at(i), in[1].at(i)) })
	}
}

func foldDiv(in []*host) *host {
	if slices.Contains(in[1].ints, 0) {
		return nil
	}
	return foldArithmetic(func(a, b int64) int64 { return a / b })(in)
}

func foldComparison(f func(a, b int64) bool) folder {
	return func(in []*host) *host {
		if in[0].dtype != in[1].dtype {
			return nil
		}
		return zipped(in, tenon.Bool, func(i int) int64 { return intOf(f(in[0].at(i), in[1].at(i))) })
	}
}

func foldWhere(in []*host) *host {
	if in[0].dtype != tenon.Bool || in[1].dtype != in[2].dtype {
		return nil
	}
	return zipped(in, in[1].dtype, func(i int) int64 { return in[2-in[0].at(i)].at(i) })
}
