package autodiff

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Short names, so that the rules read as formulas.

func add(a, b *ir.Node) *ir.Node { return ir.Apply(ir.Add, a, b) }
func sub(a, b *ir.Node) *ir.Node { return ir.Apply(ir.Sub, a, b) }

//go:noinline
func mul(a, b *ir.Node) *ir.Node           { return ir.Apply(ir.Mul, a, b) }
func div(a, b *ir.Node) *ir.Node           { return ir.Apply(ir.Div, a, b) }
func equal(a, b *ir.Node) *ir.Node         { return ir.Apply(ir.Equal, a, b) }
func neg(x *ir.Node) *ir.Node              { return ir.Apply(ir.Neg, x) }
func square(x *ir.Node) *ir.Node           { return mul(x, x) }
func oneMinus(x *ir.Node) *ir.Node         { return sub(ir.Like(x, 1), x) }
func onePlus(x *ir.Node) *ir.Node          { return ir.ApplyConst(ir.Add, x, 1) }
func times(x *ir.Node, v float64) *ir.Node { return ir.ApplyConst(ir.Mul, x, v) }
func is(x *ir.Node, v float64) *ir.Node    { return ir.ApplyConst(ir.Equal, x, v) }
func where(cond, x *ir.Node) *ir.Node      { return ir.NewSelect(cond, x, ir.Like(x, 0)) }
func unless(cond, x *ir.Node) *ir.Node     { return ir.NewSelect(cond, ir.Like(x, 0), x) }
func oneWhere(cond, x *ir.Node) *ir.Node   { return ir.NewSelect(cond, ir.Like(x, 1), x) }
func isComplex(x *ir.Node) bool            { return x.DType.Is(dtype.Complex) }
func one(n *ir.Node) []*ir.Node            { return []*ir.Node{n} }
func zeros(like *ir.Node, dims []int) *ir.Node {
	return ir.NewConst(like.DType, dims, like.DType.Literal(0))
}

// plus adds derivatives, where nil stands for zero.
func plus(a, b *ir.Node) *ir.Node {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return add(a, b)
}

// orZeros returns derivatives, with zeros shaped like the values in place of nil.
func orZeros(derivatives, values []*ir.Node) []*ir.Node {
	filled := make([]*ir.Node, len(values))
	for i, value := range values {
		filled[i] = derivatives[i]
		if filled[i] == nil {
			filled[i] = ir.Like(value, 0)
		}
	}
	return filled
}

func conj(x *ir.Node) *ir.Node {
	if isComplex(x) {
		return formula.Conj(x)
	}
	return x
}

// pad is ir.Pad with zeros.
func pad(x *ir.Node, axis, before, after, between int) *ir.Node {
	return ir.Pad(x, zeros(x, nil), axis, before, after, between)
}

// padTo puts so many zeros before x along an axis, and pads or cuts its end to the given length.
func padTo(x *ir.Node, axis, before int, length symbolic.Size) *ir.Node {
	return ir.PadBy(x, zeros(x, nil), axis, before, length.Plus(-before).Sub(ir.SizeOf(x, axis)), 0)
}

func reverse(x *ir.Node, axis int) *ir.Node {
	if x.Dims[axis] <= 1 {
		return x
	}
	size := ir.SizeOf(x, axis)
	return ir.SliceFrom(x, axis, size.Plus(-1), size, -1)
}

// moveAxis moves one axis, and keeps the others in order.
func moveAxis(x *ir.Node, from, to int) *ir.Node {
	others := ir.OtherAxes(x.Rank(), from)
	return ir.Permute(x, append(append(others[:to:to], from), others[to:]...))
}

// sumAlong adds x up along axes, and repeats the sums there.
func sumAlong(x *ir.Node, axes ...int) *ir.Node {
	return ir.Restore(ir.NewReduce(ir.Add, x, axes...), x.Dims, axes...)
}
