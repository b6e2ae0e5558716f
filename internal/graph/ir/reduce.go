package ir

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// ReduceAttrs belongs to a Reduce.
type ReduceAttrs struct {
	Combine Op
	Axes    []int // of the argument, in rising order
}

func (a ReduceAttrs) appendKey(key []byte) []byte {
	return AppendInts(append(key, byte(a.Combine)), a.Axes)
}

func (a ReduceAttrs) mapAxes(to func(int) int) Attrs {
	a.Axes = mapEach(a.Axes, to)
	slices.Sort(a.Axes)
	return a
}

// NewReduce combines x along axes, in any order, by Add, Mul, Max, MaxLoose or Min, and drops them.
func NewReduce(combine Op, x *Node, axes ...int) *Node {
	require(slices.Contains([]Op{Add, Mul, Max, MaxLoose, Min}, combine), Reduce, "cannot combine that way")
	require(x.DType.Is(combine.Accepts()) && x.DType == x.DType.Accumulator(), Reduce, "wrong type")
	if len(axes) == 0 {
		return x
	}
	kept := OtherAxes(x.Rank(), axes...)
	require(len(kept)+len(axes) == x.Rank(), Reduce, "bad axes")
	attrs := ReduceAttrs{combine, lists.Clone(axes)}
	slices.Sort(attrs.Axes)
	return New(Def{Op: Reduce, DType: x.DType, Dims: Pick(x.Dims, kept), Attrs: attrs}, x)
}

// Reduction returns the arguments of NewReduce.
//
//go:noinline
func (d *Def) Reduction() (combine Op, axes []int) {
	a := d.Attrs.(ReduceAttrs)
	return a.Combine, a.Axes
}

// Identity returns the value that a reduction starts from.
func Identity(combine Op, dt dtype.DType) dtype.Literal {
	switch combine {
	case Mul:
		return dt.Literal(1)
	case Max, MaxLoose:
		if dt == dtype.Bool {
			return dtype.Int(0)
		}
		return dt.Literal(math.Inf(-1))
	case Min:
		return dt.Literal(math.Inf(1))
	}
	return dt.Literal(0)
}

// Mean returns the mean of x along axes.
func Mean(x *Node, axes ...int) *Node {
	sums := NewReduce(Add, x, axes...)
	return Apply(Div, sums, SizeLike(sums, CountAlong(x, axes...)))
}

// DotAttrs belongs to a Dot.
type DotAttrs struct {
	BatchAxes int
	Depth     Length // see NewDotOver
}

func (a DotAttrs) appendKey(key []byte) []byte { return appendNumbers(key, a.BatchAxes, int(a.Depth)) }

// BatchAxes returns how many first axes the arguments of a Dot share.
//
//go:noinline
func (d *Def) BatchAxes() int { return d.Attrs.(DotAttrs).BatchAxes }

// NewDot contracts the last axes of a [batch..., m..., k] and b [batch..., n..., k]
// into [batch..., m..., n...].
func NewDot(a, b *Node, batch int) *Node {
	require(a.DType == b.DType && a.DType.Is(dtype.Number) && a.DType == a.DType.Accumulator(), Dot, "wrong types")
	require(a.Rank() > batch && b.Rank() > batch && slices.Equal(a.Dims[:batch], b.Dims[:batch]), Dot, "batches differ")
	require(a.Dims[a.Rank()-1] == b.Dims[b.Rank()-1], Dot, "contracted sizes differ")
	dims := lists.Concat(a.Dims[:a.Rank()-1], b.Dims[batch:b.Rank()-1])
	return sized(Def{Op: Dot, DType: a.DType, Dims: dims, Attrs: DotAttrs{BatchAxes: batch}}, a, b)
}

// DotAxes returns, for each axis but the last of a Dot's two arguments, the result axis that it becomes.
func (n *Node) DotAxes() (ofA, ofB []int) {
	rows := n.Arg(0).Rank() - 1
	return Span(0, rows), append(Span(0, n.BatchAxes()), Span(rows, n.Rank())...)
}

// SwapLast exchanges the last two axes.
func SwapLast(x *Node) *Node {
	return Permute(x, append(Span(0, x.Rank()-2), x.Rank()-1, x.Rank()-2))
}
