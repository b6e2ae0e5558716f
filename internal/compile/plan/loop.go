package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Loop computes an expression at every index of Dims. Reductions inside it run over
// the last Reduced axes, and what follows them may use both their results and their
// operands: so a softmax is one loop of three passes over each row.
type Loop struct {
	Dims    []int
	Reduced int
	Across  bool // vectors run along the last axis that is not reduced, rather than the last of all
	Tiles   bool // a transposed access of any type is read a few columns at a time, as one of 32 bits always is

	// Needed is nil, or has for each axis 0 or how many of its first indices a run needs. It may do more.
	Needed []Extent

	Exprs    []Expr // each after its arguments
	Accesses []Access
	Stores   []Store

	Prefetches []int // accesses that are only brought into the cache, along with the stores
}

// Expr is one value in a loop. Beyond the elementwise operations, Op may be
// ir.Const, ir.Reduce, ir.Param (a load), ir.Iota, or ir.Dot (a Product's sums).
type Expr struct {
	Op      ir.Op
	DType   dtype.DType
	Args    []int
	Access  int           // of a load or an iota
	Combine ir.Op         // of a reduction
	Value   dtype.Literal // of a constant
}

// Store writes an expression through an access.
type Store struct{ Expr, Access int }

// VectorAxis returns the axis that vectors run along.
func (l *Loop) VectorAxis() int {
	if l.Across {
		return len(l.Dims) - l.Reduced - 1
	}
	return len(l.Dims) - 1
}

//go:noinline
func (l *Loop) accesses() []*Access {
	all := make([]*Access, len(l.Accesses))
	for i := range all {
		all[i] = &l.Accesses[i]
	}
	return all
}

// longestSerialSum keeps a float sum that adds one row at a time accurate.
const longestSerialSum = 2048

// worthMoving is the share of the cost below which vectors leave the axis that the result's layout favours.
const worthMoving = 0.8

// arrange joins the loop's axes, and moves the one that suits vectors best to the end of its kind.
func (l *Loop) arrange(lanes int) {
	accesses := withIndices(l.accesses())
	strides := stridesOf(accesses)
	var kept int
	l.Dims, kept = coalesce(l.Dims, len(l.Dims)-l.Reduced, strides)
	l.Reduced = len(l.Dims) - kept
	order := ir.Span(0, len(l.Dims))
	if len(order) > 0 {
		best := len(order) - 1
		for axis := best - 1; axis >= 0; axis-- {
			accurate := axis >= kept || ir.Product(l.Dims[kept:]) <= longestSerialSum
			if accurate && l.vectorCost(axis, kept, lanes) < worthMoving*l.vectorCost(best, kept, lanes) {
				best = axis
			}
		}
		l.Across = best < kept && l.Reduced > 0
		order = lists.Insert(slices.Delete(order, best, best+1), l.VectorAxis(), best)
	}
	if kept == 0 {
		order = lists.Insert(order, 0, -1)
	}
	l.Dims = reorderDims(l.Dims, order, strides)
	if l.Reduced == 0 {
		l.pairTransposedAxes(strides)
	}
}

// pairTransposedAxes puts the axis along which a strided load is contiguous last but one, so that a kernel
// can read tiles.
func (l *Loop) pairTransposedAxes(strides []*[]int) {
	last := len(l.Dims) - 1
	for i := range l.Accesses {
		if axis := slices.Index(l.Accesses[i].Strides[:last], 1); axis >= 0 && l.Accesses[i].Transposed(axis, last) {
			l.Dims = reorderDims(l.Dims, append(ir.OtherAxes(last, axis), axis, last), strides)
			return
		}
	}
}

// vectorCost estimates the time for each element if vectors run along axis.
func (l *Loop) vectorCost(axis, kept, lanes int) float64 {
	const (
		perLane       = 1.5 // of an access that is not contiguous
		perHorizontal = 8   // to combine the lanes of a reduction
		perMask       = 4   // of a vector that is partly empty
	)
	size := float64(l.Dims[axis])
	vectors := float64(tiling.CeilDiv(l.Dims[axis], lanes))
	cost := vectors * float64(len(l.Exprs))
	for i := range l.Accesses {
		a := &l.Accesses[i]
		gathered := slices.ContainsFunc(a.Indirect, func(i Indirect) bool { return i.Index.Moves(axis) })
		if !gathered && (a.Strides[axis] == 0 || a.Strides[axis] == 1) {
			continue
		}
		share := 1.0 // an access that stands still along a reduced axis happens less often
		for reduced := kept; reduced < len(l.Dims); reduced++ {
			if !a.Moves(reduced) {
				share /= float64(l.Dims[reduced])
			}
		}
		cost += share * size * perLane
	}
	if axis >= kept {
		cost += perHorizontal * size / float64(ir.Product(l.Dims[kept:]))
		if l.Dims[axis] < lanes { // as in a pool's window, whose every vector is partly empty
			cost += perMask
		}
	}
	return cost / size
}

// Cost returns roughly how many instructions the loop takes for each vector.
func (l *Loop) Cost() int {
	cost := len(l.Stores)
	for _, e := range l.Exprs {
		cost += vecmath.Cost(e.Op)
	}
	for i := range l.Accesses {
		if a, axis := &l.Accesses[i], l.VectorAxis(); a.Moves(axis) && a.Strides[axis] != 1 {
			cost += 8
		}
	}
	return cost
}
