package tenon

import (
	"slices"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Tensor is an immutable, lazy value, safe to share between goroutines. The
// garbage collector frees it. The zero Tensor stands for an absent one, and t ==
// Tensor{} tests for it.
type Tensor struct {
	node  *ir.Node // nil if the tensor failed
	shape *Shape
}

func newTensor(node *ir.Node, s Shape) Tensor {
	s.dtype = DType(node.DType)
	return Tensor{node, s.interned()}
}

const recentShapeBits = 8

// recentShapes lets tensors share their shapes, each of which is larger than a node.
var recentShapes [1 << recentShapeBits]atomic.Pointer[Shape]

// interned returns a copy of s that nobody may change.
func (s *Shape) interned() *Shape {
	const goldenRatio = 0x9E3779B97F4A7C15
	hash := uint64(s.dtype) * goldenRatio
	for _, d := range s.dims() {
		if d.formula != nil { // which would keep its trace alive
			return new(*s)
		}
		hash = (hash + uint64(d.size) + uint64(d.name)<<32) * goldenRatio
	}
	slot := &recentShapes[hash>>(64-recentShapeBits)]
	found := slot.Load()
	if found == nil || found.dtype != s.dtype || found.err != s.err || !slices.Equal(found.dims(), s.dims()) {
		found = new(*s)
		slot.Store(found)
	}
	return found
}

func failed(err *Error) Tensor { return Tensor{shape: &Shape{err: err}} }

// with returns a tensor that has t's axes and another value.
func (t Tensor) with(node *ir.Node) Tensor {
	if DType(node.DType) == t.shape.dtype {
		return Tensor{node, t.shape}
	}
	return newTensor(node, *t.shape)
}

// record is the frame of every operation. It passes on the operands' first
// error, turns build's failure into a failed tensor, and notes the caller's line.
// It fixes the operands' sizes, so build may use them as numbers.
func record(op string, build func() Tensor, operands ...Tensor) Tensor {
	fixSizes(operands)
	return recordSymbolic(op, build, operands...)
}

// recordSymbolic is record for an operation that lets sizes vary. It must take from ir.SizeOf any size that
// it uses as a number: in a constant, a start, a count, or a choice that the shape rules would not notice.
func recordSymbolic(op string, build func() Tensor, operands ...Tensor) (result Tensor) {
	if err := attempt(op, func() { usable(operands...); result = build() }); err != nil {
		fixSizes(operands) // other sizes might not fail
		return failed(err)
	}
	return result.stamped(here(op))
}

// recordAll is record for an operation with count results.
func recordAll(op string, count int, build func() []Tensor, operands ...Tensor) []Tensor {
	fixSizes(operands)
	return recordAllSymbolic(op, count, build, operands...)
}

// recordAllSymbolic is recordSymbolic for an operation with count results.
func recordAllSymbolic(op string, count int, build func() []Tensor, operands ...Tensor) (results []Tensor) {
	if err := attempt(op, func() { usable(operands...); results = build() }); err != nil {
		fixSizes(operands)
		return slices.Repeat([]Tensor{failed(err)}, count)
	}
	source := here(op)
	for i := range results {
		results[i] = results[i].stamped(source)
	}
	return results
}

func (t Tensor) stamped(source *fault.Source) Tensor {
	if t.node == nil {
		return t // an operation built from others passes their failure on
	}
	// Even a result that changes nothing gets its own node, so that releasing it spares the operand.
	if t.node.Source != nil {
		t.node = ir.Alias(t.node)
	}
	if place := t.node.Place(); place.Remote() {
		t.node.Put(place, t.shape.splitOn(place))
	}
	if t.node.Varying != nil || t.shape.hasFormula() {
		ir.SettleAs(t.node, t.shape.symbolicSizes())
	}
	ir.Stamp(t.node, source)
	return t
}

// usable passes on the first error among operands, and refuses a zero or released Tensor.
func usable(operands ...Tensor) {
	for _, t := range operands {
		if t.shape != nil && t.shape.err != nil {
			panic(t.shape.err)
		}
	}
	for _, t := range operands {
		if t.absent() {
			fault.Raise(ErrValue, "an operand is the zero Tensor")
		}
		if err := t.node.Cell().Ended(); err != nil {
			panic(err)
		}
	}
}

func (t Tensor) absent() bool { return t.shape == nil }

// requireKind refuses a tensor whose element type is not of the given kind.
func (t Tensor) requireKind(kind dtype.Kind) {
	if !t.node.DType.Is(kind) {
		fault.Raise(ErrDType, "needs %v, not %v; use Cast", kind, *t.shape)
	}
}

func requireSameDType(ts ...Tensor) {
	for _, t := range ts[1:] {
		if t.shape.dtype != ts[0].shape.dtype {
			fault.Raise(ErrDType, "the types of %v and %v differ; use Cast", *ts[0].shape, *t.shape)
		}
	}
}

// Shape returns the tensor's axes and type. A failed tensor's shape carries its error.
// Inside [Compile] it fixes the sizes, which [Tensor.SymbolicShape] does not.
func (t Tensor) Shape() Shape {
	s := t.SymbolicShape()
	s.fix()
	return s
}

// DType returns the element type, or 0 for a failed tensor.
func (t Tensor) DType() DType {
	if t.absent() {
		return 0
	}
	return t.shape.dtype
}

// Rank returns the number of axes, or 0 for a failed tensor.
func (t Tensor) Rank() int {
	if t.absent() {
		return 0
	}
	return int(t.shape.rank)
}

// Size returns the size of one axis. Having no tensor to carry an error, it panics
// with an [*Error] as indexing a slice does; [Compile] recovers that and returns it.
// Inside Compile it fixes the size, which [Tensor.SymbolicSize] does not.
func (t Tensor) Size(a Axis) int { return t.SymbolicSize(a).Int() }

// Err returns the error of the first operation that failed on the way to t, or
// [ErrDonated] if t was released. It never evaluates.
func (t Tensor) Err() error { return attempt("Err", func() { usable(t) }).orNil() }
