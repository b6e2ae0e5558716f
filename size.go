package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Size is an integer that may vary between the calls that share one trace of a compiled function: the size of an
// axis, or arithmetic on such sizes. Everywhere else it is a plain number. The zero Size is 0.
//
// Int, Equal and Less answer for the call that is being traced, and leave a guard on the trace: a call for which the
// answer would differ is traced again. After its trace, a Size is the number that it was then.
type Size struct{ size symbolic.Size }

// FixedSize returns a [Size] that is n in every call.
func FixedSize(n int) Size { return Size{symbolic.Of(n)} }

// current keeps the variables of a finished trace out of later ones.
func (s Size) current() symbolic.Size {
	if table := s.size.Table(); table != nil && table.IsClosed() {
		return symbolic.Of(s.size.Value)
	}
	return s.size
}

// Add returns s + other.
func (s Size) Add(other Size) Size { return Size{s.current().Add(other.current())} }

// Sub returns s - other.
func (s Size) Sub(other Size) Size { return Size{s.current().Sub(other.current())} }

// Mul returns s * other.
func (s Size) Mul(other Size) Size { return Size{s.current().Mul(other.current())} }

// Div returns s / divisor, rounded down. A divisor that varies is fixed, unless it is a factor of s.
// It panics with an [*Error] if the divisor is 0, as [Tensor.Size] does for a missing axis.
func (s Size) Div(divisor Size) Size {
	if divisor.Equal(Size{}) {
		panic(newError("Div", fault.New(ErrValue, "cannot divide the size %v by 0", s)))
	}
	return Size{s.current().Div(divisor.current())}
}

// Equal reports whether s is other.
func (s Size) Equal(other Size) bool { return s.current().Equal(other.current()) }

// Less reports whether s is below other.
func (s Size) Less(other Size) bool { return s.current().Less(other.current()) }

// Int returns the number, and so fixes it: the trace then serves only calls in which s has this value.
func (s Size) Int() int { return s.current().Int() }

// Varies reports whether the trace still serves other values of s. If not, Int costs nothing.
func (s Size) Varies() bool { return s.current().Varies() }

// Tensor returns s as an I64 of rank 0, without fixing it.
func (s Size) Tensor() Tensor {
	return recordSymbolic("Tensor", func() Tensor { return newTensor(sizeNode(s.current()), Shape{}) })
}

// String gives the number, or a formula such as "2*seq + 1".
func (s Size) String() string { return s.current().Resolved().String() }

// sizeNode is ir.NewSize, except that lazy graphs which differ only in the number share a plan.
func sizeNode(size symbolic.Size) *ir.Node {
	n := ir.NewSize(size)
	if n.Op == ir.Const {
		n.Op = ir.Scalar
	}
	return n
}

// Sized is [Axis.Of] for a size that may vary.
func (a Axis) Sized(size Size) Dim { return Dim{name: a}.withSize(size.current()) }

// SymbolicSize is [Tensor.Size] without fixing the size.
func (t Tensor) SymbolicSize(a Axis) Size {
	if t.absent() {
		panic(attempt("Size", func() { usable(t) }))
	}
	return t.shape.SymbolicSize(a)
}

// SymbolicSize is [Shape.Size] without fixing the size.
func (s Shape) SymbolicSize(a Axis) Size {
	if position, ok := s.Lookup(a); ok {
		return Size{s.sizeAt(position)}
	}
	panic(attempt("Size", func() { s.usable(); s.axis(a) }))
}

// SymbolicShape is [Tensor.Shape] without fixing the sizes. [Full], [Iota], [Tensor.BroadcastTo], [Tensor.ReshapeTo]
// and the draws of an [RNG] take such a shape as it is, and so do the methods that make other shapes of it.
// Those that give numbers fix them. Compare it by [Shape.SameSizes], since == cannot leave a guard.
func (t Tensor) SymbolicShape() Shape {
	if t.absent() {
		return Shape{}
	}
	return *t.shape
}

func (d Dim) symbolic() symbolic.Size { return symbolic.Size{Value: d.size, Formula: d.formula} }

func (d Dim) withSize(size symbolic.Size) Dim {
	d.size, d.formula = size.Value, size.Formula
	return d
}

func (s *Shape) sizeAt(position int) symbolic.Size { return s.axes[position].symbolic() }

func (s *Shape) setSize(position int, size symbolic.Size) {
	s.axes[position] = s.axes[position].withSize(size)
}

// takeSizes gives s the sizes of n.
func (s *Shape) takeSizes(n *ir.Node) {
	for position := range n.Dims {
		s.setSize(position, ir.SizeOf(n, position))
	}
}

func (s *Shape) symbolicSizes() []symbolic.Size {
	sizes := make([]symbolic.Size, s.rank)
	for position := range sizes {
		sizes[position] = s.sizeAt(position)
	}
	return sizes
}

func (s *Shape) symbolicCount() symbolic.Size {
	count := symbolic.Of(1)
	for _, d := range s.dims() {
		count = count.Mul(d.symbolic())
	}
	return count
}

func (s *Shape) hasFormula() bool {
	for position := range s.rank {
		if s.axes[position].formula != nil {
			return true
		}
	}
	return false
}

// fix guards every size, and leaves s with plain numbers.
func (s *Shape) fix() {
	for position := range s.Rank() {
		if s.axes[position].formula != nil {
			s.setSize(position, symbolic.Of(s.sizeAt(position).Int()))
		}
	}
}

// fixSizes guards every size of tensors.
func fixSizes(tensors []Tensor) {
	for _, t := range tensors {
		if t.node != nil && t.node.Varying != nil {
			t.Shape()
		}
	}
}
