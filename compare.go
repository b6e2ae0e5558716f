package tenon

import (
	"cmp"
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// relation is the set of outcomes for which a comparison is true.
type relation uint8

const (
	below relation = 1 << iota
	equal
	above
	unordered
)

func (r relation) apply(a, b *ir.Node) *ir.Node {
	switch r {
	case equal:
		return ir.Apply(ir.Equal, a, b)
	case below:
		return ir.Apply(ir.Less, a, b)
	case below | equal:
		return ir.Apply(ir.LessEqual, a, b)
	case above:
		return ir.Apply(ir.Less, b, a)
	case above | equal:
		return ir.Apply(ir.LessEqual, b, a)
	}
	return ir.Apply(ir.NotEqual, a, b)
}

func (t Tensor) compare(name string, r relation, u Tensor) Tensor {
	return recordSymbolic(name, func() Tensor {
		requireSameDType(t, u)
		s, nodes := broadcast(t, u)
		return newTensor(r.apply(nodes[0], nodes[1]), s)
	}, t, u)
}

// compareScalar compares with the nearest value of t's type. No integer lies
// between that and v, so only the answer for an equal element needs correcting.
func (t Tensor) compareScalar(name string, r relation, v float64) Tensor {
	return recordSymbolic(name, func() Tensor {
		x := ir.Widen(t.node)
		nearest, side := nearestValue(x.DType, comparand(t.node.DType, v))
		if side != equal {
			if r == equal || r&unordered != 0 || side == unordered {
				return t.with(ir.NewConst(dtype.Bool, x.Dims, dtype.Bool.Literal(float64(r&unordered))))
			}
			r &^= equal
			if r&side != 0 {
				r |= equal
			}
		}
		return t.with(r.apply(x, ir.NewScalar(x.DType, x.Dims, nearest)))
	}, t)
}

// comparand rounds v to a float or complex type. An 8-bit float with no infinity would
// turn a large number into NaN, so that one stays as it is, beyond every element.
func comparand(dt dtype.DType, v float64) float64 {
	if !dt.Is(dtype.Inexact) {
		return v
	}
	rounded := dt.Part().Round(v)
	if math.IsNaN(rounded) {
		return v
	}
	return rounded
}

// nearestValue returns a neighbour of v in type dt, and on which side of v it lies.
func nearestValue(dt dtype.DType, v float64) (dtype.Literal, relation) {
	nearest := dt.Literal(v)
	value := nearest.Float()
	switch {
	case v != v:
		return nearest, unordered
	case dt.Is(dtype.Inexact):
	case v >= float64(dt.Highest())+1: // the highest 64-bit integers round up to this
		return nearest, below
	case dt.Is(dtype.Signed):
		value = float64(nearest.Int())
	default:
		nearest = dtype.Int(dt.Saturate(math.Trunc(v)))
		value = float64(nearest.Bits)
	}
	return nearest, [...]relation{below, equal, above}[cmp.Compare(value, v)+1]
}

// Equal returns t == u as Bool.
func (t Tensor) Equal(u Tensor) Tensor { return t.compare("Equal", equal, u) }

// EqualScalar returns t == v as Bool. In all comparisons with a number, a float tensor
// rounds v to its own type, as [Full] does. Integers are compared with v as it is.
func (t Tensor) EqualScalar(v float64) Tensor { return t.compareScalar("EqualScalar", equal, v) }

// NotEqual returns t != u as Bool.
func (t Tensor) NotEqual(u Tensor) Tensor { return t.compare("NotEqual", below|above|unordered, u) }

// NotEqualScalar returns t != v as Bool.
func (t Tensor) NotEqualScalar(v float64) Tensor {
	return t.compareScalar("NotEqualScalar", below|above|unordered, v)
}

// Less returns t < u as Bool.
func (t Tensor) Less(u Tensor) Tensor { return t.compare("Less", below, u) }

// LessScalar returns t < v as Bool.
func (t Tensor) LessScalar(v float64) Tensor { return t.compareScalar("LessScalar", below, v) }

// LessEqual returns t <= u as Bool.
func (t Tensor) LessEqual(u Tensor) Tensor { return t.compare("LessEqual", below|equal, u) }

// LessEqualScalar returns t <= v as Bool.
func (t Tensor) LessEqualScalar(v float64) Tensor {
	return t.compareScalar("LessEqualScalar", below|equal, v)
}

// Greater returns t > u as Bool.
func (t Tensor) Greater(u Tensor) Tensor { return t.compare("Greater", above, u) }

// GreaterScalar returns t > v as Bool.
func (t Tensor) GreaterScalar(v float64) Tensor { return t.compareScalar("GreaterScalar", above, v) }

// GreaterEqual returns t >= u as Bool.
func (t Tensor) GreaterEqual(u Tensor) Tensor { return t.compare("GreaterEqual", above|equal, u) }

// GreaterEqualScalar returns t >= v as Bool.
func (t Tensor) GreaterEqualScalar(v float64) Tensor {
	return t.compareScalar("GreaterEqualScalar", above|equal, v)
}

// And is logical on Bool and bitwise on integers.
func (t Tensor) And(u Tensor) Tensor { return t.binary("And", ir.And, u) }

// Or is logical on Bool and bitwise on integers.
func (t Tensor) Or(u Tensor) Tensor { return t.binary("Or", ir.Or, u) }

// Xor is logical on Bool and bitwise on integers.
func (t Tensor) Xor(u Tensor) Tensor { return t.binary("Xor", ir.Xor, u) }

// Not is logical on Bool and bitwise on integers.
func (t Tensor) Not() Tensor { return t.unary("Not", ir.Not) }

// Where picks from ifTrue where cond holds and from ifFalse elsewhere. All three broadcast together.
func Where(cond, ifTrue, ifFalse Tensor) Tensor {
	return recordSymbolic("Where", func() Tensor {
		if cond.DType() != Bool {
			fault.Raise(ErrDType, "the condition must be bool, not %v", *cond.shape)
		}
		requireSameDType(ifTrue, ifFalse)
		s, nodes := broadcast(cond, ifTrue, ifFalse)
		return newTensor(ir.NewSelect(nodes[0], nodes[1], nodes[2]), s)
	}, cond, ifTrue, ifFalse)
}
