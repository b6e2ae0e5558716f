// Package ir is the graph of operations. Axes are positions here: names stay in package tenon.
//
// The functions that build nodes hold the shape rules. They panic with a
// *fault.Fault, which the public API recovers.
package ir

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/device"
)

// Def is all that defines a node but its arguments. Its slices are shared and never written.
type Def struct {
	Op    Op
	DType dtype.DType
	// Precision is how far a product may round its operands. If it is 0, the program's option says.
	Precision dtype.DType

	Dims    []int
	Results []Type // of a tuple, in place of DType and Dims

	Attrs  Attrs         // nil for an operation that has none
	Value  dtype.Literal // of a Const or a Scalar
	Bodies []*Func       // the functions that the operation applies; each Op says which

	Varying *Varying // nil outside a trace that serves many sizes
}

// Node is one operation. What it computes never changes.
type Node struct {
	Def
	Source *fault.Source
	ID     int // the position in a Graph, for nodes that belong to one

	args []*Node // unless it has a cell, which holds them
	cell *Cell

	// These matter only while operations are being recorded.
	scope *Scope // see Watched
	born  Moment
	split device.Split
	place device.ID
	drawn atomic.Bool

	settled bool // see Settle
}

// New returns a node without checking its shape rule: it is for copying nodes that have passed it.
func New(def Def, args ...*Node) *Node {
	traced := def.Op == Param || def.Op == Derived
	var scope *Scope
	for _, arg := range args {
		traced = traced || arg.Traced()
		scope = outermost(scope, arg.scope)
	}
	def.inheritVarying(args)
	var n *Node
	if traced || def.Varying != nil {
		n = &Node{Def: def, args: copyOf(args), born: Moment(clock.Load())}
	} else {
		n = newLazy(&def, args)
	}
	n.scope = scope
	if def.Op == Transfer {
		n.Put(def.Destination())
	} else {
		n.placeAmong(args)
	}
	return n
}

// copyOf lets the lists that callers give New stay on their stacks.
func copyOf(args []*Node) []*Node {
	if len(args) == 0 {
		return nil
	}
	copied := make([]*Node, len(args))
	copy(copied, args)
	return copied
}

// maxCount leaves room for a count to become bytes, and for sums of sizes.
const maxCount = math.MaxInt >> (bits.UintSize / 16)

// CountOf returns the number of elements in dims, and whether they are valid and few enough to address.
func CountOf(dims []int) (count int, ok bool) {
	count, empty := 1, false
	for _, size := range dims {
		if size < 0 || size > 0 && count > maxCount/size {
			return 0, false
		}
		count *= max(size, 1)
		empty = empty || size == 0
	}
	if empty {
		return 0, true
	}
	return count, true
}

// sized is New for a node that may be larger than its arguments.
func sized(def Def, args ...*Node) *Node {
	RequireAddressable(def.Dims)
	return New(def, args...)
}

// RequireAddressable refuses the dimensions that CountOf does.
func RequireAddressable(dims []int) {
	if _, ok := CountOf(dims); !ok {
		fault.Raise(fault.ErrShape, "sizes %v hold too many elements", dims)
	}
}

func require(ok bool, op Op, problem string) {
	if !ok {
		refuse(op, problem)
	}
}

//go:noinline
func refuse(op Op, problem string) { fault.Raise(fault.ErrShape, "%v: %s", op, problem) }

// Product multiplies sizes that are known not to overflow.
func Product(sizes []int) int {
	product := 1
	for _, size := range sizes {
		product *= size
	}
	return product
}

// Strides returns the row-major strides of dims, in elements.
//
//go:noinline
func Strides(dims []int) []int {
	strides := make([]int, len(dims))
	for axis, stride := len(dims)-1, 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= dims[axis]
	}
	return strides
}

// Rank returns the number of axes.
func (d *Def) Rank() int { return len(d.Dims) }

// Count returns the number of elements.
func (d *Def) Count() int { return Product(d.Dims) }

// Bytes returns the storage that the result needs.
//
//go:noinline
func (d *Def) Bytes() int { return d.DType.Bytes(d.Count()) }

// AppendKey appends bytes that are equal exactly when two definitions are.
func (d *Def) AppendKey(key []byte) []byte {
	key = append(key, byte(d.Op), byte(d.DType), byte(d.Precision), byte(flag(d.Attrs != nil)))
	key = AppendInts(key, d.Dims)
	if d.Attrs != nil {
		key = d.Attrs.appendKey(key)
	}
	if d.Op == Const || d.Op == Scalar {
		key = binary.AppendUvarint(key, d.Value.Bits)
		key = binary.AppendUvarint(key, d.Value.ImagBits)
	}
	if d.IsTuple() {
		key = appendNumbers(key, len(d.Results))
		for _, result := range d.Results {
			key = AppendInts(append(key, byte(result.DType)), result.Dims)
		}
	}
	for _, body := range d.Bodies {
		key = body.AppendKey(key)
	}
	return key
}

// Args returns the node's arguments: none, once it is evaluated and no longer watched.
func (n *Node) Args() []*Node {
	if n.cell != nil {
		return n.cell.state.Load().args
	}
	return n.args
}

// Arg returns one argument of a node that nobody else can evaluate.
//
//go:noinline
func (n *Node) Arg(i int) *Node { return n.Args()[i] }

// Traced reports whether the node depends on a Param or belongs to a Graph, and so has no values.
func (n *Node) Traced() bool { return n.cell == nil }

// MarkDrawn notes that random numbers were drawn with the node as the generator's state.
func (n *Node) MarkDrawn() { n.drawn.Store(true) }

// Drawn reports whether MarkDrawn was called.
func (n *Node) Drawn() bool { return n.drawn.Load() }

// Stamp gives source to n and to the nodes under it that have none, which one operation has just built.
func Stamp(n *Node, source *fault.Source) { StampDerived(n, source, 0) }

// StampDerived is Stamp for nodes that were derived from one with the given precision, which they inherit.
func StampDerived(n *Node, source *fault.Source, precision dtype.DType) {
	if n.Source != nil {
		return
	}
	Settle(n)
	n.Source = source
	n.Inherit(precision)
	for _, arg := range n.Args() {
		StampDerived(arg, source, precision)
	}
}
