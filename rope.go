package tenon

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// RopeOptions are the choices of [Tensor.Rope]. The zero value is that of Llama's first models.
type RopeOptions struct {
	// Base gives pair i the frequency Base^(-2i/Width). By default it is 10000.
	Base float64
	// Frequencies, if present, replaces Base: a vector of floats, in radians per position, one for each pair.
	Frequencies Tensor
	// Interleaved pairs neighbours, 2i with 2i+1, rather than halves, i with i+Width/2.
	Interleaved bool
	// Width is how many of the leading features turn; the rest stay. It is even, and by default all of them.
	Width int
}

const usualRopeBase = 10000

// Rope applies the rotary position embedding: it turns each pair of elements along the feature
// axis by its position times its frequency. The positions, integers or floats, broadcast
// against t's other axes. The angles are F32, or F64 if t, the positions or the frequencies are.
func (t Tensor) Rope(feature Axis, positions Tensor, o RopeOptions) Tensor {
	return recordSymbolic("Rope", func() Tensor {
		t.requireKind(dtype.Float)
		positions.requireKind(dtype.Real)
		axis, x := t.shape.axis(feature), ir.Widen(t.node)
		size, width := t.shape.sizeAt(axis).Int(), o.Width
		if width == 0 {
			width = size
		}
		if width < 0 || width > size || width%2 != 0 {
			fault.Raise(ErrShape, "cannot turn %d elements of %v in pairs", width, indexedAxis{t.shape, axis})
		}
		pairs, others := width/2, t.shape.without(axis)
		to := fit(positions.shape, &others, placement(positions.shape, &others, byName(positions.shape, &others)))
		to = append(ir.Pick(ir.OtherAxes(x.Rank(), axis), to), axis)

		angles := o.angles(positions.node, pairs, x.DType)
		table := func(op ir.Op) *ir.Node {
			return ir.NewBroadcast(ir.NewCast(ir.Apply(op, angles), x.DType), ir.Resized(x.Dims, axis, pairs), to)
		}
		cos, sin := table(ir.Cos), table(ir.Sin)
		gap, step := pairs, 1
		if o.Interleaved {
			gap, step = 1, 2
		}
		a, b := ir.SliceAt(x, axis, 0, pairs, step), ir.SliceAt(x, axis, gap, pairs, step)
		parts := []*ir.Node{
			ir.NewCast(ir.Apply(ir.Sub, ir.Apply(ir.Mul, a, cos), ir.Apply(ir.Mul, b, sin)), t.node.DType),
			ir.NewCast(ir.Apply(ir.Add, ir.Apply(ir.Mul, b, cos), ir.Apply(ir.Mul, a, sin)), t.node.DType),
		}
		if o.Interleaved {
			parts = []*ir.Node{ir.NewReshape(stacked(axis+1, parts...), ir.Resized(x.Dims, axis, width))}
		}
		return t.with(ir.NewConcat(axis, append(parts, ir.SliceAt(t.node, axis, width, size-width, 1))...))
	}, t, positions)
}

// angles returns [positions..., pairs], in type dt or a wider one.
func (o RopeOptions) angles(positions *ir.Node, pairs int, dt dtype.DType) *ir.Node {
	if positions.DType == dtype.F64 || o.Frequencies.DType() == F64 {
		dt = dtype.F64
	}
	dims, rank := append(lists.Clone(positions.Dims), pairs), positions.Rank()
	return ir.Apply(ir.Mul,
		ir.NewBroadcast(ir.NewCast(positions, dt), dims, ir.Span(0, rank)),
		ir.NewBroadcast(ir.NewCast(o.frequencies(pairs), dt), dims, []int{rank}))
}

func (o RopeOptions) frequencies(pairs int) *ir.Node {
	if given := o.Frequencies; !given.absent() {
		usable(given)
		given.requireKind(dtype.Float)
		if o.Base != 0 {
			fault.Raise(ErrValue, "give Base or Frequencies, not both")
		}
		if given.Rank() != 1 || given.node.Dims[0] != pairs {
			fault.Raise(ErrShape, "%d pairs need as many frequencies, not %v", pairs, *given.shape)
		}
		return given.node
	}
	if o.Base == 0 {
		o.Base = usualRopeBase
	}
	if !(o.Base > 0) || math.IsInf(o.Base, 0) {
		fault.Raise(ErrValue, "the base must be positive and finite, not %v", o.Base)
	}
	// Built of constants, the tables of a model's layers are equal, and so are computed once.
	exponents := ir.ApplyConst(ir.Div, ir.NewCast(positionsAlong([]int{pairs}, 0), dtype.F64), -float64(pairs))
	return ir.Apply(ir.Pow, ir.Like(exponents, o.Base), exponents)
}
