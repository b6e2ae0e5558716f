package bounded

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// division keeps an integer operation from failing on its padding.
func (l *lowering) division(n *ir.Node) *ir.Node {
	divisor := l.beneathBroadcasts(n.Arg(1), func(source *ir.Node) *ir.Node {
		if source.Op == ir.Const || source.Op == ir.Scalar {
			return l.lowered[source]
		}
		return l.filled(source, dtype.Int(1), ir.Span(0, source.Rank())...)
	})
	return l.resized(n, l.lowered[n.Arg(0)], divisor)
}

// fewestReducedFirst is the number of elements that are worth a reduction of their own.
const fewestReducedFirst = 4

// reduce takes the axes without padding first, since that step can skip the padding of the others.
func (l *lowering) reduce(n *ir.Node) *ir.Node {
	source := n.Arg(0)
	combine, axes := n.Reduction()
	padded := l.varyingAmong(source, axes)
	if len(padded) == 0 {
		return nil
	}
	identity := ir.Identity(combine, n.DType)
	whole := slices.DeleteFunc(lists.Clone(axes), func(axis int) bool { return slices.Contains(padded, axis) })
	if ir.Product(ir.Pick(source.Dims, whole)) < fewestReducedFirst {
		return ir.NewReduce(combine, l.filled(source, identity, padded...), axes...)
	}
	x := ir.NewReduce(combine, l.lowered[source], whole...)
	if !l.inBody {
		x = ir.NewCopy(x)
	}
	kept := ir.OtherAxes(source.Rank(), whole...)
	for i, axis := range padded {
		padded[i] = slices.Index(kept, axis)
		x = l.masked(x, padded[i], l.length(source, axis), ir.NewConst(x.DType, x.Dims, identity))
	}
	return ir.NewReduce(combine, x, padded...)
}

func (l *lowering) dot(n *ir.Node) *ir.Node {
	a, b := n.Arg(0), n.Arg(1)
	return l.resized(n, l.filled(a, zero(a), a.Rank()-1), l.filled(b, zero(b), b.Rank()-1))
}

// conv clears the padding that a real result's window reaches. Winograd's method reads whole
// tiles, so it does that for every kernel of several taps.
func (l *lowering) conv(n *ir.Node) *ir.Node {
	x, w, last := n.Arg(0), n.Arg(1), n.Rank()-1
	for i, a := range n.ConvAxes() {
		if w.Dims[i+1] > 1 || a.After > 0 {
			l.zeroPadding(x, i+1)
		}
		l.zeroPadding(w, i+1)
	}
	l.zeroPadding(x, last)
	l.zeroPadding(w, last-1)
	return nil
}

// zeroPadding gives n a new stand-in, with zeros for its padding along an axis. It does so
// beneath views, and for later readers too, so that one step computes and masks the value.
func (l *lowering) zeroPadding(n *ir.Node, axis int) {
	if !l.varies(n, axis) || l.zeroed[paddedAxis{n, axis}] {
		return
	}
	l.zeroed[paddedAxis{n, axis}] = true
	masked := []int{axis}
	if from := l.sourceAxis(n, axis); from >= 0 {
		l.zeroPadding(n.Arg(0), from)
		l.add(n, n.Args())
		// The view is new, and has lost the masks that were its own.
		masked = slices.DeleteFunc(ir.Span(0, n.Rank()), func(other int) bool {
			return !l.zeroed[paddedAxis{n, other}] || l.sourceAxis(n, other) >= 0
		})
	}
	x := l.filled(n, zero(n), masked...)
	if n.Source != nil {
		ir.Stamp(x, n.Source)
	}
	l.lowered[n] = x
}

// sourceAxis returns the axis of a view's argument that becomes one of its own unchanged, or -1.
// Integers that are widened count as a view, so that a kernel can still read them narrow.
func (l *lowering) sourceAxis(n *ir.Node, axis int) int {
	switch {
	case n.Widens() && n.DType.Is(dtype.Integer):
		return axis
	case n.Op == ir.Broadcast && n.IsPermutation():
		return slices.Index(n.BroadcastTo(), axis)
	case n.Op == ir.Reshape:
		for _, run := range runsOf(l.sizes(n.Arg(0)), l.sizes(n)) {
			if run.to == (span{axis, axis + 1}) && run.from.end == run.from.start+1 {
				return run.from.start
			}
		}
	}
	return -1
}

func (l *lowering) softmax(n *ir.Node) *ir.Node {
	return l.resized(n, l.filled(n.Arg(0), n.DType.Literal(math.Inf(-1)), n.Axis()))
}

func (l *lowering) cumulative(n *ir.Node) *ir.Node {
	combine, axis, reverse := n.Cumulation()
	x := l.realPart(n.Arg(0))
	if length := l.length(n, axis); reverse && length != 0 {
		x = l.masked(x, axis, length, ir.NewConst(x.DType, x.Dims, ir.Identity(combine, x.DType)))
	}
	return l.resized(n, x)
}

// sort fills the padding with the last value in the order. The sort is stable, so that stays last.
func (l *lowering) sort(n *ir.Node) *ir.Node {
	source := n.Arg(0)
	axis, descending := n.Ordering()
	x := l.realPart(source)
	length := l.length(source, axis)
	if length == 0 {
		return l.resized(n, x)
	}
	x = ir.Widen(x) // where there is an infinity
	last := ir.Identity(ir.Min, x.DType)
	if descending {
		last = ir.Identity(ir.Max, x.DType)
	} else if x.DType.Is(dtype.Float) {
		last = x.DType.Literal(math.NaN())
	}
	x = l.masked(x, axis, length, ir.NewConst(x.DType, x.Dims, last))
	if n.Op == ir.ArgSort {
		return l.resized(n, x)
	}
	return ir.NewCast(ir.NewSort(x, axis, descending), n.DType)
}

// fft clears the lines of padding, since a transform may take two real lines as one complex one.
func (l *lowering) fft(n *ir.Node) *ir.Node {
	x := l.realPart(n.Arg(0))
	for _, axis := range l.varyingAxes(n) {
		x = l.masked(x, axis, l.length(n, axis), ir.Like(x, 0))
	}
	return l.resized(n, x)
}

// attention hides the keys of the padding. For a gradient, its queries must add nothing either.
func (l *lowering) attention(n *ir.Node) *ir.Node {
	original := ir.UnpackAttention(&n.Def, n.Args())
	a := ir.UnpackAttention(&n.Def, l.standIns(n.Args()))
	row := a.Q.Rank() - 2
	var keys ir.Length
	count := l.size(original.K, row)
	if a.Pages != nil {
		count = l.size(original.Pages, row).Times(a.K.Dims[row+1])
		a.Pages = l.validIndices(original.Pages)
	} else {
		keys = l.length(original.K, row)
	}
	switch {
	case a.KeyTo != nil:
		a.KeyTo = l.beneathBroadcasts(original.KeyTo, func(source *ir.Node) *ir.Node {
			to := l.cleared(source)
			return ir.Apply(ir.Min, to, l.numberLike(to, count))
		})
	case a.KeyLength == nil && count.Formula != nil:
		a.KeyLength = ir.NewBroadcast(l.number(count), a.Q.Dims[:row], nil)
	}
	queries := l.length(original.Q, row)
	if n.Op == ir.Attention {
		attention := ir.NewAttention(a, n.AttentionForm())
		attention.NoteLengths(queries, keys)
		return attention
	}
	ofQueries := func(n *ir.Node) *ir.Node { return l.filled(n, zero(n), row) }
	a.Q = ofQueries(original.Q)
	if a.Bias != nil {
		a.Bias = ofQueries(original.Bias)
	}
	attention, last := ir.NewAttention(a, n.AttentionForm()), len(n.Args())-1
	attention.NoteLengths(queries, keys)
	return ir.NewAttentionGrad(&attention.Def, attention.Args(), ofQueries(n.Arg(last-1)), ofQueries(n.Arg(last)))[0].Arg(0)
}
