package autodiff

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

func pullReduce(s *step, g *ir.Node, _ int) *ir.Node {
	x := s.args[0]
	combine, axes := s.Reduction()
	spread := func(reduced *ir.Node) *ir.Node { return ir.Restore(reduced, x.Dims, axes...) }
	switch combine {
	case ir.Add:
		return spread(g)
	case ir.Mul:
		return mul(spread(g), conj(productOfOthers(x, axes)))
	}
	wins := attains(x, spread(s.Node))
	return where(wins, spread(div(g, ir.NewReduce(ir.Add, where(wins, ir.Like(x, 1)), axes...))))
}

// attains marks the elements of x that are NaN or equal to their maximum or minimum.
func attains(x, extreme *ir.Node) *ir.Node {
	return ir.Apply(ir.Or, equal(x, extreme), ir.Apply(ir.NotEqual, x, x))
}

// productOfOthers multiplies, for each element, all the others along axes, without dividing.
func productOfOthers(x *ir.Node, axes []int) *ir.Node {
	kept := ir.OtherAxes(x.Rank(), axes...)
	order, last := lists.Concat(kept, axes), len(kept)
	rows := ir.NewReshape(ir.Permute(x, order), append(ir.Pick(x.Dims, kept), ir.Product(ir.Pick(x.Dims, axes))))
	before := previous(ir.NewCumulative(ir.Mul, rows, last, false), last, false, 1)
	after := previous(ir.NewCumulative(ir.Mul, rows, last, true), last, true, 1)
	return ir.NewBroadcast(ir.NewReshape(mul(before, after), ir.Pick(x.Dims, order)), x.Dims, order)
}

// previous gives each element the value of the one that a scan along axis meets before it, and the first a constant.
func previous(x *ir.Node, axis int, backwards bool, first float64) *ir.Node {
	fill := ir.NewConst(x.DType, nil, x.DType.Literal(first))
	if backwards {
		return ir.Pad(x, fill, axis, -1, 1, 0)
	}
	return ir.Pad(x, fill, axis, 1, -1, 0)
}

func pullCumulative(s *step, g *ir.Node, _ int) *ir.Node {
	x := s.args[0]
	combine, axis, backwards := s.Cumulation()
	switch combine {
	case ir.Add:
		return ir.NewCumulative(ir.Add, g, axis, !backwards)
	case ir.Mul:
		later := recurrence(conj(previous(x, axis, !backwards, 0)), g, axis, !backwards)
		return mul(conj(previous(s.Node, axis, backwards, 1)), later)
	}
	return pullRunningExtreme(x, s.Node, g, axis, backwards)
}

// recurrence solves r[i] = b[i] + a[i] r[i-1] along an axis, or with r[i+1] if backwards. It
// solves for every second element first, so its work is linear and its depth logarithmic.
func recurrence(a, b *ir.Node, axis int, backwards bool) *ir.Node {
	length := ir.SizeOf(b, axis).Int()
	switch {
	case length == 1:
		return b
	case backwards:
		return reverse(recurrence(reverse(a, axis), reverse(b, axis), axis, false), axis)
	}
	pairs := (length + 1) / 2
	split := func(x *ir.Node) (even, odd *ir.Node) {
		x = padTo(x, axis, 0, symbolic.Of(2*pairs))
		return ir.SliceAt(x, axis, 0, pairs, 2), ir.SliceAt(x, axis, 1, pairs, 2)
	}
	aEven, aOdd := split(a)
	bEven, bOdd := split(b)
	odd := recurrence(mul(aOdd, aEven), add(bOdd, mul(aOdd, bEven)), axis, false)
	even := add(bEven, mul(aEven, previous(odd, axis, false, 0)))
	column := lists.Insert(lists.Clone(odd.Dims), axis+1, 1)
	both := ir.NewConcat(axis+1, ir.NewReshape(even, column), ir.NewReshape(odd, column))
	return padTo(ir.NewReshape(both, ir.Resized(b.Dims, axis, 2*pairs)), axis, 0, symbolic.Of(length))
}
